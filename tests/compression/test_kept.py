"""What no compression removes."""

import json
import subprocess
import sys

import pytest

from devkit.build import assistant, system, user
from sessions import Compression, CompressionError, Store
from tests.compression.support import Recorder, compressed, one_by_one, text_of, tool_turn
from tests.support.chat import shown, small_talk
from tests.support.rules import assert_valid

REOPEN = """
import asyncio, json, sys
from sessions import Store

async def main():
    async with Store(sys.argv[1]) as store:
        session = await store.session("chat")
        print(json.dumps([(await session.message(17)).pinned, (await session.context()).messages]))

asyncio.run(main())
"""


async def test_a_pin_outlives_compression_and_the_process(target):
    messages = small_talk(30)
    async with Store(target, compression=Compression(threshold=30)) as store:
        session = await store.new_session("chat")
        for seq, message in enumerate(messages, 1):
            await session.append(message, pin=seq == 17)
        before = await shown(session)

    printed = subprocess.check_output([sys.executable, "-c", REOPEN, target])

    assert json.loads(printed) == [True, before]
    assert before.count(messages[16]) == 1
    assert messages[15] not in before
    assert messages[17] not in before


async def test_each_round_gets_the_previous_summary_and_no_message_falls_in_a_gap(store):
    session = await compressed(store, compressor=(recorder := Recorder()))
    for round in range(5):
        await session.append(*small_talk(8, start=8 * round))
        await session.compress()

    for round, (first, *others) in enumerate(recorder.given[1:], 1):
        assert (first.is_summary, first.text) == (True, f"- Summary {round}")
        assert not any(message.is_summary for message in others)
    in_view = [item.seq for item in (await session.context()).items[1:]]
    assert recorder.seqs + in_view == [message.seq for message in await session.history()]


async def test_an_order_number_outlives_five_rounds_of_key_facts(session):
    await session.append(user("My order number is 48213."), assistant("Thank you, I have it."))
    for round in range(5):
        await session.append(*small_talk(8, start=8 * round))
        assert "48213" in (await session.compress()).summary
    assert "48213" in text_of(await session.context())


async def test_keep_recent_turns_stay_even_past_the_limit(store):
    session = await compressed(store, threshold=6, keep_recent=5)
    messages = small_talk(20)
    for turn in range(20):
        await session.append(*messages[2 * turn : 2 * turn + 2])
        recent = messages[: 2 * turn + 2][-10:]
        assert (await shown(session))[-len(recent) :] == recent
    assert len(await shown(session)) <= 15


@pytest.mark.parametrize(
    ("rule", "places"),
    [
        ("first_user_message", [0]),
        ("user_messages", [0, 4, 8, 12]),
        ("tool_results", [1, 2, 5, 6, 9, 10, 13, 14]),
        (lambda message: "tail1" in message.text, [5, 6]),
    ],
)
async def test_preserve_rules_keep_their_steps_whole_through_every_round(store, rule, places):
    session = await compressed(store, threshold=12, preserve=[rule])
    messages = [message for n in range(4) for message in tool_turn(n)]
    await one_by_one(session, messages + small_talk(12))

    context = await session.context()
    assert len(await session.checkpoints()) >= 3
    assert [at for at, message in enumerate(messages) if message in context.messages] == places
    assert_valid("openai", context.request(), strict=True)


async def test_a_summary_stands_as_the_user_where_the_first_message_that_it_replaces_stood(store):
    session = await compressed(store, threshold=12, compressor=Recorder())
    prompt, rule, later = system("Be brief."), user("Never book nights."), system("Prices rose.")
    await session.append(prompt)
    await session.append(rule, pin=True)
    await one_by_one(session, [*small_talk(3), later, *small_talk(12, start=3)])

    first, second, summary, fourth, *_ = await shown(session)

    assert [first, second, fourth] == [prompt, rule, later]
    assert summary["role"] == "user"
    assert summary["content"].startswith("[Summary of the earlier conversation]")


async def test_a_predicate_that_raises_loses_no_append_and_is_reported(store, caplog):
    session = await compressed(store, threshold=4, preserve=[lambda message: 1 / 0])
    await session.append(*small_talk(5))
    assert await shown(session) == small_talk(5)
    assert "preserve" in caplog.text
    assert (await session.prepare(budget=200)).fits
    with pytest.raises(CompressionError, match=r"preserve.*ZeroDivisionError"):
        await session.compress()
