"""prepare() when a reply's usage, and not the counted window, is what passes the budget."""

import pytest

from sessions import ContextTooLarge

QUESTION = {"role": "user", "content": "And the next day?"}


async def billed(session, turns, prompt_tokens):
    for day in range(turns):
        await session.append(
            {"role": "user", "content": f"Please find me a quiet hotel for day {day}."},
            {"role": "assistant", "content": f"Done: booking HB-{4100 + day}, by the river."},
        )
    reply = {"role": "assistant", "content": "It is free."}
    await session.append(QUESTION, reply, usage={"prompt_tokens": prompt_tokens})
    await session.append(QUESTION)


@pytest.mark.parametrize("prompt_tokens", [5_100, 5_900])
async def test_a_bill_past_the_budget_compresses_a_window_that_counts_as_small(
    session, prompt_tokens
):
    await billed(session, 30, prompt_tokens)

    context = await session.prepare(budget=5_000)

    [checkpoint] = await session.checkpoints()
    assert context.fits and context.omitted == 0 and "HB-41" in context.summary
    assert checkpoint.tokens_after > checkpoint.tokens_before / 3


async def test_a_bill_within_the_budget_compresses_nothing(session):
    await billed(session, 30, 4_900)

    context = await session.prepare(budget=5_000)

    assert (context.fits, context.omitted, await session.checkpoints()) == (True, 0, [])


async def test_a_context_that_a_bill_made_too_large_says_so(session):
    await billed(session, 0, 9_000)

    with pytest.raises(ContextTooLarge, match=r"8,9\d\d are what the last usage="):
        (await session.context(budget=5_000)).request()
