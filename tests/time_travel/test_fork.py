"""Forks and rollovers."""

import asyncio
import re

import pytest

from devkit.build import calls, result, system, user
from devkit.sql import scalar
from sessions import ClipToolResults, Compression, SessionExists, Store
from tests.support.chat import payloads, shown, small_talk, texts


async def test_forks_from_one_point_are_distinct_and_a_taken_id_is_refused(store, session):
    await session.append(user("Shared"))

    left, right = await asyncio.gather(session.fork(), session.fork())
    await left.append(user("Left"))
    await right.append(user("Right"))
    with pytest.raises(SessionExists):
        await session.fork(id=left.id)

    histories = [await texts(each) for each in (session, left, right)]
    assert histories == [["Shared"], ["Shared", "Left"], ["Shared", "Right"]]
    assert len(await store.list_sessions()) == 3


async def test_a_fork_keeps_the_context_of_its_point_as_the_parent_goes_on(session, target):
    await session.append(*small_talk(20))
    checkpoint = await session.compress()
    await session.append(user("After"))
    then = await session.context()

    fork = await session.fork(id="fork")
    await session.append(*small_talk(20))
    await session.compress()

    async with Store(target) as other:
        for handle in (fork, await other.session("fork")):
            assert await handle.context() == then
            assert await handle.checkpoints() == [checkpoint]
    assert (await fork.rewind(checkpoint)).to == checkpoint.seq


async def test_forks_copy_no_events(session, target):
    await session.append(*small_talk(5_000))

    for n in range(50):
        await session.fork(10_000 - n)

    assert await scalar(target, "SELECT count(*) FROM sessions_events") == 10_000
    assert await scalar(target, "SELECT count(*) FROM sessions_sessions") == 51


async def test_a_fork_inherits_owner_agent_format_labels_and_state_but_not_keys(store):
    tenant = store.scoped("acme")
    parent = await tenant.new_session(user_id="ana", agent_id="a", format="gemini", state={"n": 0})
    await parent.append(user("One", "gemini"), key="k")
    await parent.label("start")
    await parent.update_state({"n": 1})

    await parent.fork("start", id="fork")

    fork = await tenant.session("fork", user_id="ana")
    info = await fork.info()
    assert (fork.agent_id, fork.format, info.forked_from, info.source_seq) == (
        "a",
        "gemini",
        parent.id,
        2,
    )
    assert await fork.state() == {"n": 0}
    assert await fork.append(user("Two", "gemini"), key="k") == 3
    assert (await fork.rewind("start")).to == 2


async def test_a_fork_hundreds_of_generations_deep_reads_whole(session, target):
    for n in range(300):
        await session.append(user(str(n)))
        await session.append(user("Left behind"))
        session = await session.fork(n + 1)

    async with Store(target) as other:
        deep = await other.session(session.id)
        assert await texts(deep) == [str(n) for n in range(300)]
        assert await shown(deep) == await payloads(deep)
        assert await texts(await deep.fork(7)) == [str(n) for n in range(7)]


async def test_a_rollover_opens_with_the_prompt_a_summary_and_the_recent_turns(store):
    old = await store.new_session("old", user_id="ana", agent_id="travel", state={"n": 1})
    messages = [system("Be brief."), user("My order is 48213."), *small_talk(30)]
    await old.append(*messages)

    new = await old.rollover(id="new")

    context, info = await new.context(), await new.info()
    assert context.system_prompt == "Be brief."
    assert "48213" in context.summary
    assert context.messages[-10:] == messages[-10:]
    assert len(await new.history()) < len(messages) * 0.6
    assert (new.user_id, new.agent_id, await new.state()) == ("ana", "travel", {"n": 1})
    assert (info.rolled_over_from, info.source_seq) == ("old", len(messages))
    assert len(await old.events()) == len(messages)


async def test_a_rollover_of_a_compressed_session_shows_what_it_showed(store, target):
    old = await store.new_session(compression=Compression(threshold=20))
    await old.append(user("My locker is 4821."), pin=True)
    await old.append(*small_talk(30))

    new = await old.rollover()

    pinned, summary, *rest = await shown(old)
    summary["content"] = re.sub(r"#\d+ | #n is the seq\.", "", summary["content"])
    async with Store(target) as other:
        assert await shown(await other.session(new.id)) == [pinned, summary, *rest]
    assert (await new.history())[0].pinned


async def test_a_rollovers_clipped_result_names_its_new_seq(session):
    await session.append(*small_talk(20))
    await session.compress()
    await session.append(*calls("a"), result("a", "row " * 3_000), user("Thanks"))
    await session.compress(ClipToolResults(100))

    new = await session.rollover()

    [item] = [item for item in (await new.context()).items if item.clipped]
    assert f"seq {item.seq} " in (await shown(new))[-2]["content"]
    assert (await new.message(item.seq)).text == "row " * 3_000


async def test_an_empty_session_rolls_over_to_an_empty_one(session):
    assert await (await session.rollover()).events() == []


async def test_a_rollover_keeps_a_later_system_message_once_and_in_its_place(session):
    await session.append(system("A"), *small_talk(5), system("B"), *small_talk(30, start=5))

    messages = await shown(await session.rollover())

    assert [at for at, message in enumerate(messages) if message["role"] == "system"] == [0, 2]


async def test_a_note_on_a_later_message_of_the_source_stays_out_of_the_fork(session):
    await session.append(user("Shared"))
    fork = await session.fork()
    await session.update_metadata({"rating": "good"}, seq=1)
    await session.update_metadata({"rating": "bad"}, seq=await session.append(user("Source")))
    await fork.append(user("Fork"))

    assert [each.metadata for each in await fork.history()] == [{"rating": "good"}, {}]


async def test_a_forks_note_on_what_it_inherited_passes_to_its_own_forks(store, session):
    await session.append(user("One"), user("Two"))
    fork = await session.fork()
    await fork.update_metadata({"rating": "good"}, seq=1)
    heir = await fork.fork(1)
    await heir.append(user("Other"))

    for handle in (heir, await store.session(heir.id)):
        seen = [(each.text, each.metadata) for each in await handle.history()]
        assert seen == [("One", {"rating": "good"}), ("Other", {})]
    assert (await session.message(1)).metadata == {}
