"""Nothing that the user said stays without what later changed or withdrew it."""

import pytest

from devkit import data
from devkit.build import assistant, tool, user
from devkit.reversals import REVERSALS, SETTINGS, outcome
from sessions import Compression, KeyFacts
from tests.retention.talk import chatter, summary_of
from tests.support.marks import needs_data

PERMISSION, WITHDRAWAL = "You may force-push to release/2.4.", "I take that back."


def reads(count):
    text = "def handler(request):\n    return respond(request)\n" * 30
    return [m for n in range(count) for m in tool("read", text, path=f"src/app/module_{n}.py")]


@pytest.mark.parametrize("setting", [name for name in SETTINGS if "30,000" not in name])
async def test_no_planted_reversal_is_left_one_sided(store, setting):
    conversation, options = SETTINGS[setting]
    share = list(SETTINGS).index(setting) % 5  # between them, the settings try every reversal
    found = [
        await outcome(store, conversation(data.SAMPLES, number)[:160], reversal, **options)
        for number, reversal in enumerate(REVERSALS[share::5])
    ]
    assert len(found) >= 12 and "one-sided" not in found


@pytest.mark.parametrize("reversal", REVERSALS, ids=range(len(REVERSALS)))
@pytest.mark.parametrize("filler", [reads(3), chatter(3)], ids=["task", "chat"])
async def test_at_no_size_does_an_order_stay_without_its_withdrawal(store, reversal, filler):
    order, withdrawal, is_delayed = reversal
    session = await store.new_session()
    between = filler if is_delayed else []
    await session.append(user(order), assistant("OK."), *between, user(withdrawal), *filler)
    messages = await session.history()

    for max_tokens in range(10, 200, 7):
        summary = KeyFacts().compress(messages, max_tokens=max_tokens)
        assert order not in summary or withdrawal in summary
    assert order in summary


async def test_a_permission_and_its_withdrawal_both_outlast_a_long_coding_session(store, dataset):
    compression = Compression(max_tokens=30_000)
    session = await store.new_session(format="anthropic", compression=compression)
    await session.append(user(PERMISSION), assistant("Understood."), user(WITHDRAWAL))
    for message, _ in dataset.coding()[:800]:
        await session.append(message)

    summary = (await session.context()).summary

    assert summary.index(PERMISSION) < summary.index(WITHDRAWAL)


async def test_a_reply_that_repeats_an_order_goes_with_it(store):
    talk = [user(PERMISSION), assistant("I will force-push to release/2.4 whenever it helps.")]
    talk += [user("Leave that be, and stick to the process that the team agreed."), *reads(2)]
    for max_tokens in range(10, 120, 4):
        summary = await summary_of(store, talk, max_tokens)
        assert "force-push" not in summary or "Leave that be" in summary
    assert "whenever it helps" in summary


async def test_a_withdrawal_in_the_middle_of_a_very_long_message_stays(store):
    prose = [f"Section {n} of the handbook covers yet another topic at length." for n in range(200)]
    long = " ".join([*prose[:100], "Please do not force-push after all.", *prose[100:]])

    summary = await summary_of(store, [user(PERMISSION), *reads(1), user(long)], 300)

    assert PERMISSION in summary and "do not force-push" in summary


@needs_data
async def test_a_later_choice_of_cabin_stays_with_the_earlier_one(store):
    session = await store.new_session(compression=Compression(max_tokens=2_500))
    for message in data.conversations("airline")[3]:
        await session.append(message)

    shown = str((await session.context()).messages)

    assert shown.index("go with the economy class") < shown.index("upgrade me to business class")


@pytest.mark.parametrize("rule", ["Leave the migrations folder alone.", "Älä koske kansioon."])
@pytest.mark.parametrize("limit", [{"max_tokens": 2_000}, {"threshold": 20}], ids=str)
async def test_a_users_words_outlast_tool_traffic(store, rule, limit):
    session = await store.new_session(compression=Compression(**limit))
    for message in [user("Hi."), user(rule), assistant("OK."), user("Tidy up."), *reads(200)]:
        await session.append(message)

    assert rule in (await session.context()).summary
