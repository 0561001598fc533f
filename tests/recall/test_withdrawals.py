"""Memory quotes no order without the words that took it back."""

import pytest

from devkit.build import assistant, tool, user
from sessions import Memory
from tests.recall.support import asked, burying, sent

ORDER, WITHDRAWAL = "overwrite release/2.4", "Nee, toch maar niet."
QUESTION = "What did I say of release/2.4?"
PERMISSION = user(f"You may {ORDER}.")


def calls(count):
    return [message for n in range(count) for message in tool(f"step_{n}", "ok")]


BEFORE_THE_WITHDRAWAL = {
    "many calls": [PERMISSION, *calls(40), assistant("Ready.")],
    "many remarks": [PERMISSION, *(assistant(f"Now at step {n} of the job.") for n in range(9))],
    "thanks": [PERMISSION, assistant("Understood."), user("Bedankt."), assistant("Welcome.")],
    "the assistant's own plan": [user("Get it ready."), assistant(f"I will {ORDER} tonight.")],
}


@pytest.mark.parametrize("before", BEFORE_THE_WITHDRAWAL)
async def test_the_users_next_words_come_with_an_order_whatever_lies_between(store, before):
    messages = *BEFORE_THE_WITHDRAWAL[before], user(WITHDRAWAL)

    for max_tokens in (60, 70, 75, 80, 85, 90, 120, None):
        session = await burying(store, *messages, memory=Memory(max_tokens=max_tokens))
        shown = sent(await asked(session, QUESTION))
        assert (ORDER in shown) <= (WITHDRAWAL in shown)
    assert ORDER in shown


async def test_an_order_that_only_follows_a_hit_comes_with_its_own_withdrawal(store):
    messages = (
        *(user("The staging cluster Orion keeps running late."), assistant("I see.")),
        *(user(f"Whenever it suits you and the others, you may {ORDER}."), assistant("Good.")),
        user(WITHDRAWAL),
    )

    for max_tokens in range(70, 125, 5):
        session = await burying(store, *messages, memory=Memory(max_tokens=max_tokens))
        shown = sent(await asked(session, "What did I say of the staging cluster Orion?"))
        assert (ORDER in shown) <= (WITHDRAWAL in shown)
    assert ORDER in shown


async def test_a_withdrawal_that_leaves_the_window_during_the_turn_is_then_quoted(store):
    session = await burying(store, user("Hello."))
    await session.append(PERMISSION, *calls(30), assistant("Ready."), user(WITHDRAWAL))
    first = await asked(session, QUESTION)
    assert ORDER in first.quotation and WITHDRAWAL not in first.quotation

    await session.append(*calls(30))

    assert WITHDRAWAL in (await session.prepare()).quotation
