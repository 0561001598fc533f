"""Rewind, redo, undo and labels."""

import random
from copy import deepcopy
from dataclasses import asdict

import pytest

from devkit.build import assistant, calls, result, system, user
from sessions import Compression, Conflict, EventNotFound, InvalidArgument, Store, compile_budget
from tests.support.chat import payloads, shown, small_talk, texts


async def test_rewinding_past_a_checkpoint_brings_back_the_originals(session):
    messages = small_talk(20)
    await session.append(*messages)
    assert (await session.compress()).summary

    await session.rewind(12)

    context = await session.context()
    assert context.messages == await shown(session, at=12) == messages[:12]
    assert (context.summary, await session.checkpoints()) == (None, [])


async def test_a_rewound_turn_leaves_no_tokens_pins_or_trigger_behind(target):
    async with Store(target, compression=Compression(max_tokens=6_000)) as store:
        session = await store.new_session("chat")
        x = await session.append(*small_talk(3))
        then = await session.context()
        await session.append(user("word " * 4_500), pin=True)
        await session.rewind(x)
        assert (await session.context()).tokens == then.tokens

    async with Store(target, compression=Compression(max_tokens=6_000)) as store:
        session = await store.session("chat")
        now = await session.context()
        assert (now.tokens, now.messages) == (then.tokens, then.messages)
        assert not any(message.pinned for message in await session.history())
        await session.append(*small_talk(50))  # past the limit only with the rewound turn
        assert await session.checkpoints() == []


async def test_a_checkpoint_is_returned_to_or_undone(session):
    messages = small_talk(20)
    await session.append(*messages)
    checkpoint = await session.compress()
    compressed = await shown(session)
    await session.append(user("A wrong turn"))

    await session.rewind(checkpoint.before)
    assert await shown(session) == messages
    await session.rewind(checkpoint)
    assert await shown(session) == compressed


async def test_rewinding_to_previous_is_redo(session):
    messages = small_talk(3)
    await session.append(*messages)

    rewind = await session.rewind(2)
    assert [message.payload for message in await rewind.abandoned()] == messages[2:]
    await session.append(user("Another way"))

    redo = await session.rewind(rewind.previous)
    assert await payloads(session) == messages
    assert [message.text for message in await redo.abandoned()] == ["Another way"]


async def test_undo_counts_turns_and_a_tool_result_begins_none(store):
    session = await store.new_session(format="anthropic")
    turn = [*calls("a", format="anthropic"), result("a", "Sunny", "anthropic"), assistant("Sun")]
    await session.append(user("One"), assistant("1"), user("Two"), *turn, user("Three"), *turn)

    await session.rewind(undo=2)

    assert await texts(session) == ["One", "1"]
    with pytest.raises(EventNotFound, match="has 1 turn"):
        await session.rewind(undo=2)


async def test_a_label_is_found_from_any_branch_and_its_newest_use_wins(session):
    await session.append(user("One"))
    await session.label("safe")
    await session.append(user("Two"))
    await session.label("safe")
    await session.rewind(0)

    assert await texts(session, at="safe") == ["One", "Two"]
    await session.rewind("safe")
    assert await texts(session) == ["One", "Two"]


async def test_a_note_of_the_abandoned_attempt_is_shown_but_is_no_message(session):
    start = await session.append(user("Fix the build."))
    await session.append(assistant("I raised MAX_RETRIES to 9 in deploy.cfg, and it still fails."))

    rewind = await session.rewind(start, summarize=True)

    [_, note] = await shown(session)
    assert note["role"] == "user"
    assert "abandoned" in note["content"]
    assert "MAX_RETRIES" in rewind.summary
    assert rewind.summary in note["content"]
    assert await texts(session) == ["Fix the build."]


async def test_a_rewind_that_expects_an_older_seq_conflicts(session):
    await session.append(*small_talk(2))
    with pytest.raises(Conflict):
        await session.rewind(1, expect=3)
    assert len(await session.events()) == 4


async def test_a_point_that_is_not_this_sessions_is_refused_and_nothing_is_written(store, session):
    other = await store.new_session()
    for each in (session, other):
        await each.append(*small_talk(20))
    dry = await session.compress(dry_run=True)
    await session.compress()
    foreign = await other.compress()

    for point, cause in [
        ("nowhere", "no label 'nowhere'"),
        (42, "newest is 41"),
        (-1, "no event -1"),
        (foreign, "another session's"),
        (dry, "dry run"),
    ]:
        for call in (session.rewind, session.fork, lambda at: session.context(at=at)):
            with pytest.raises(EventNotFound, match=cause):
                await call(point)
    for options in ({}, {"to": 1, "undo": 1}, {"undo": 0}, {"to": 1.5}, {"to": True}):
        with pytest.raises(InvalidArgument):
            await session.rewind(**options)

    assert len(await session.events()) == 41
    assert len(await store.list_sessions()) == 2


async def test_a_window_that_is_read_only_in_part_rewinds_like_a_plain_list(session):
    chance, lists = random.Random(7), {0: []}
    tip = 0
    for n in range(500):
        if n > 150 and chance.random() < 0.3:
            to = max(0, tip - chance.choice([1, 2, 5, 20, 60]))
            tip = (await session.rewind(to)).seq
            lists[tip] = lists[to]
        else:
            choices = [
                user(f"U{n}"),
                system(f"S{n}"),
                assistant(f"A{n}"),
                *calls("a"),
                result("a", "R"),
            ]
            [message] = chance.choices(choices, weights=[1, 0.2, 6, 6, 7])
            tip = await session.append(message)
            lists[tip] = [*lists[tip - 1], message]
        if n > 150:
            budget = chance.choice([100, 600, 1_200])
            context, plain = (
                await session.context(budget=budget),
                await compile_budget(lists[tip], budget=budget),
            )
            assert (context.messages, context.omitted) == (plain.messages, plain.omitted)
            assert await payloads(session, limit=9) == lists[tip][-9:]


async def test_a_rewind_can_be_printed_and_copied(session):
    await session.append(*small_talk(2))
    rewind = await session.rewind(2)

    assert repr(rewind) == "Rewind(seq=5, to=2, previous=4)"
    assert asdict(rewind)["seq"] == 5
    assert deepcopy(await session.events())[-1] == rewind
    assert [each.seq for each in await deepcopy(rewind).abandoned()] == [3, 4]
