"""Pinning a message after it was appended."""

import random

import pytest

from devkit.build import assistant, calls, result, system, user
from sessions import (
    Archive,
    ClipToolResults,
    EventNotFound,
    InvalidArgument,
    Memory,
    Store,
    Summary,
    Truncate,
)
from tests.support.chat import small_talk

ALLERGY = user("I am allergic to sesame.")


async def test_a_pin_brings_a_compressed_message_back_and_follows_rewinds(session, other):
    await session.append(ALLERGY, *small_talk(30))
    await session.compress(Truncate())
    assert ALLERGY not in (await session.context()).messages

    pinned = await session.pin(1)
    await session.append(*small_talk(30))
    await session.compress(Truncate())
    for handle in (session, await other.session("chat"), await session.rollover()):
        assert ALLERGY in (await handle.context(budget=150)).messages
        assert (await handle.history())[0].pinned and (await handle.message(1)).pinned

    await session.rewind(pinned - 1)
    assert ALLERGY not in (await session.context()).messages
    assert not (await session.history())[0].pinned


async def test_an_unpinned_message_goes_with_the_next_compression(session):
    await session.append(ALLERGY, pin=True)
    await session.append(*small_talk(30))
    await session.pin(1, False)

    assert ALLERGY not in (await session.context(budget=150)).messages
    await session.compress(Truncate())
    assert ALLERGY not in (await session.context()).messages
    assert [(e.target, e.pinned) for e in await session.events() if e.kind == "pin"] == [(1, False)]


@pytest.mark.parametrize("strategy", [Truncate(), ClipToolResults(20)])
async def test_a_pinned_result_comes_back_whole_with_its_call(session, strategy):
    step = [*calls("a"), result("a", "A long manifest. " * 200)]
    seq = await session.append(user("Look."), *step)
    await session.append(*small_talk(30))
    await session.compress(strategy)
    before = (await session.context()).messages

    await session.pin(seq)
    context = await session.context()
    assert all(message in context.messages for message in step)
    assert (
        await session.sent(await session.append(assistant("Ok"), context=context))
    ).messages == context.messages
    await session.pin(seq, False)
    assert (await session.context()).messages[:-1] == before


async def test_only_a_message_of_the_branch_can_be_pinned(session):
    await session.append(*small_talk(1))
    await session.rewind(1)
    for seq in (0, 2, 3, 99):
        with pytest.raises(EventNotFound):
            await session.pin(seq)
    for arguments in (("1",), (1, "no")):
        with pytest.raises(InvalidArgument):
            await session.pin(*arguments)


@pytest.mark.parametrize("seed", range(6))
async def test_every_reader_sees_the_same_pins_whatever_came_between(tmp_path, seed):
    dice, path, off = random.Random(seed), tmp_path / "chat.db", Memory(enabled=False)
    async with Store(path, memory=off) as store:
        session = await store.new_session("chat")
        await session.append(system("Be kind."), *small_talk(20))
        for n in range(45):
            shown = await session.history()
            match dice.choice(
                ["talk", "tool", "pin", "pin", "pin", "fold", "fit", "back", "erase"]
            ):
                case "talk":
                    await session.append(*small_talk(dice.choice([1, 20]), 100 * n))
                case "tool":
                    await session.append(*calls(f"c{n}"), result(f"c{n}", "Rows. " * 99))
                case "pin":
                    pinned = [m for m in shown if m.pinned and dice.random() < 0.3]
                    await session.pin(dice.choice(pinned or shown).seq, not pinned)
                case "fold":
                    await session.compress(dice.choice([Summary(), Truncate(), ClipToolResults(9)]))
                case "fit":
                    await session.prepare(budget=dice.choice([700, 20_000]))
                case "back":
                    await session.rewind(max(9, (await session.info()).seq - dice.randint(0, 4)))
                case "erase":
                    await session.redact(dice.choice(shown).seq)
            pinned = {message.seq for message in await session.history() if message.pinned}
            async with Store(path, memory=off) as fresh:
                cold = await fresh.session("chat")
                for budget in (300, None) if n % 5 == 0 else (300,):
                    context = await session.context(budget=budget)
                    assert pinned <= {item.seq for item in context.items}
                    same = await cold.context(budget=budget)
                    assert (same.messages, same.omitted) == (context.messages, context.omitted)

        await store.import_sessions([Archive.of_records(await session.export()).renamed("copy")])
        copy = await store.session("copy")
        for moment in (await session.timeline())[::-7]:
            context = await session.context(at=moment.event.seq)
            assert (await copy.context(at=moment.event.seq)).messages == context.messages
            assert moment.tokens == context.tokens.total
