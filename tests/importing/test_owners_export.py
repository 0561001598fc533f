"""`export_user()`, and importing what it wrote."""

import io
import json
import re
import tracemalloc
from base64 import b64encode

import pytest
from google.adk.events import Event, EventActions
from sqlalchemy.ext.asyncio import create_async_engine

from devkit.build import assistant, system, user
from devkit.pictures import image
from sessions import Busy, InvalidArgument, InvalidMessage, Memory, SessionExists, Summary
from sessions.integrations.adk import SessionService
from sessions.integrations.langgraph import SessionSaver
from sessions.storage.live import drafts
from tests.production.tools import every_row, with_driver
from tests.saver.graphs import chain, config, history_of
from tests.support.chat import small_talk

USAGE = {"model": "gpt-5", "prompt_tokens": 100, "completion_tokens": 7}
PICTURE = b64encode(b"zq-picture " * 600).decode()


async def lines_of(store, user_id="ann"):
    await store.export_user(user_id, file := io.StringIO())
    return file.getvalue().splitlines()


async def imported(store, lines, tmp_path, **options):
    (path := tmp_path / "ann.jsonl").write_text("\n".join(lines))
    return await store.import_history(path, **options)


async def fill(store):
    """Each word that begins with zq is stored in another way."""
    about = {"metadata": {"title": "zq-title"}, "state": {"first": "zq-state"}}
    chat = await store.new_session("chat", user_id="ann", agent_id="one", **about)
    said = user("My parrot is called zq-said, and it lives in Lisbon. \ud800")
    await chat.append(system("zq-system"), said, metadata={"note": "zq-appended"}, key="zq-key")
    await chat.update_metadata({"note": "zq-updated"}, seq=2)
    context = await chat.prepare(system_prompt="zq-prompt")
    await chat.append(assistant("zq-reply"), usage=USAGE, context=context)
    await chat.append({"role": "user", "content": [image(PICTURE)]}, assistant("zq-rewound"))
    await chat.rewind(4)
    await chat.update_state({"later": "zq-changed"})
    await chat.append(*small_talk(12))
    await chat.compress(Summary())
    await chat.pin(3)
    await chat.label("zq-label")
    await chat.put_entries({"#a": {"b": b"\0", "c": "zq-entry"}}, sources={"#a": range(3, 4)})
    middle = await chat.fork(id="middle")
    await middle.append(assistant("zq-hidden"), usage=USAGE)
    fork, early = await middle.fork(id="fork"), await middle.fork(3, id="early")
    await middle.rollover(id="rolled")
    await fork.update_metadata({"note": "zq-forks"}, seq=2)
    await early.append(user("zq-early"))
    await store.delete_session("middle", forks="keep")
    other = await store.new_session(
        "other", user_id="ann", agent_id="one", memory=Memory(scope="user")
    )
    await other.append(user("What is my parrot in Lisbon called?"))
    context = await other.prepare()
    assert context.recalled
    await other.append(assistant("As you said."), context=context)
    await (await store.new_session("bobs", user_id="bob")).append(user("zq-bob"))


async def view(store):
    found = {}
    for info in await store.list_sessions(user_id="ann"):
        session = await store.session(info.id)
        family = info.forked_from, info.rolled_over_from, info.source_seq, info.updated_at
        context = await session.context()
        found[info.id] = [family, await session.export(), await session.state(), context.messages]
    return found, await store.usage(user_id="ann")


async def test_it_has_all_that_is_stored_of_the_owner_and_nothing_of_others(store, target):
    await fill(store)
    async with (await store.session("other")).draft(key="zq-draftkey") as draft:
        await draft.write("zq-draft")
        follower = (await store.session("other")).follow(after=2)
        await anext(follower), await follower.aclose()
        text = "\n".join(await lines_of(store))
    engine = create_async_engine(with_driver(target))
    stored = set(re.findall(r"zq-[a-z]+", await every_row(engine)))
    await engine.dispose()

    found = set(re.findall(r"zq-[a-z]+", text))
    assert len(found) == 18 and stored - found <= {"zq-bob", "zq-picture"}
    assert "zq-bob" not in found and text.count(PICTURE) == 1 + text.count('"source":4')


async def test_it_reads_back_whole_with_forks_quotations_and_deleted_ancestors(store, tmp_path):
    await fill(store)
    lines, copy = await lines_of(store), store.scoped("copy")
    done = await imported(copy, lines, tmp_path)

    assert sorted(each.id for each in done.sessions) == ["chat", "early", "fork", "other", "rolled"]
    assert await lines_of(copy) == lines
    assert await view(copy) == await view(store)
    await store.delete_user("ann")
    assert "zq-said" in str((await (await copy.session("other")).sent(2)).messages)
    with pytest.raises(SessionExists):
        await imported(copy, lines, tmp_path)

    await (await copy.session("fork")).redact(2)
    await (await copy.session("fork")).redact(3)
    assert not re.search("zq-(said|reply|entry|forks|prompt)", "".join(await lines_of(copy)))
    assert await copy.delete_user("ann") == 5 and len(await lines_of(copy)) == 2


async def test_an_imported_draft_is_stored_as_interrupted(store, tmp_path):
    session = await store.new_session("chat", user_id="ann")
    async with session.draft() as draft:
        await draft.write("Half of")
        await anext(follower := session.follow(after=0)), await follower.aclose()
        lines = await lines_of(store)
    await imported(store, lines, tmp_path, id="copy", user_id="bea")

    await (copy := await store.session("copy", user_id="bea")).append(user("Go on"))
    assert [each.text for each in await copy.history()] == ["Half of", "Go on"]


async def test_frameworks_go_on_from_it(store, tmp_path):
    graph, where = chain(SessionSaver(store)), config(user_id="ann")
    await graph.ainvoke({"messages": ["Hi"]}, where)
    names = {"app_name": "app", "user_id": "ann", "session_id": "one"}
    session = await (service := SessionService(store)).create_session(**names)
    change = EventActions(state_delta={"user:town": "Lisbon", "own": 1})
    await service.append_event(session, Event(author="user", actions=change))
    await imported(copy := store.scoped("copy"), await lines_of(store), tmp_path)

    assert await history_of(chain(SessionSaver(copy)), where) == await history_of(graph, where)
    assert (await SessionService(copy).get_session(**names)).state == change.state_delta


async def test_a_file_that_lost_a_line_or_whose_ties_are_wrong_is_refused(store, tmp_path):
    await fill(store)
    lines, copy = await lines_of(store), store.scoped("copy")
    first_of_kind = {json.loads(line).get("kind"): at for at, line in [*enumerate(lines)][::-1]}
    damaged = [lines[:at] + lines[at + 1 :] for at in first_of_kind.values()]
    for old, new in [
        ('"forked_from":1', '"forked_from":9'),
        ('"number":2', '"number":1'),
        ('"source_seq":3,', '"source_seq":999,'),
        ('"kind":"source","session":2', '"kind":"source","session":9'),
    ]:
        damaged.append([line.replace(old, new) for line in lines])
    for each in [*damaged, lines * 2]:
        assert each != lines
        with pytest.raises(InvalidMessage, match="Nothing was stored"):
            await imported(copy, each, tmp_path)
    assert await copy.list_sessions() == []


async def test_an_export_that_an_erasure_overtakes_leaves_the_earlier_file(
    store, tmp_path, monkeypatch
):
    await (session := await store.new_session(user_id="ann")).append(user("Hi"))
    (folder := tmp_path / "out").mkdir()
    path = folder / "ann.jsonl"
    assert await store.export_user("ann", path) == 1
    before, read = path.read_bytes(), drafts.of_sessions

    async def erasing(*args):
        await session.redact(1)
        return await read(*args)

    monkeypatch.setattr(drafts, "of_sessions", erasing)
    with pytest.raises(Busy, match="erasure"):
        await store.export_user("ann", path)
    assert [*folder.iterdir()] == [path] and path.read_bytes() == before
    assert path.stat().st_mode & 0o777 == 0o600


async def test_it_does_not_write_over_a_database(store, tmp_path):
    (path := tmp_path / "other.db").write_bytes(b"SQLite format 3\0...")
    with pytest.raises(InvalidArgument, match="is a database"):
        await store.export_user("ann", path)


async def test_a_long_session_is_not_held_in_memory(store, tmp_path):
    session = await store.new_session(user_id="ann")
    await session.append(*(user(f"{n} " + "word " * 2_000) for n in range(1_000)))
    await store.export_user("nobody", path := tmp_path / "ann.jsonl")
    tracemalloc.start()
    await store.export_user("ann", path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3
