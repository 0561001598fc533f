"""Namespaces and owners, against every public call."""

import io
from datetime import timedelta

import pytest

from devkit.build import user
from sessions import (
    Archive,
    EventNotFound,
    History,
    InvalidArgument,
    Session,
    SessionExists,
    SessionNotFound,
    Store,
    parse_message,
)
from tests.support.chat import small_talk, texts

READ_FIRST = {
    "id": "c",
    "type": "function",
    "function": {"name": "read_message", "arguments": '{"seq": 1}'},
}


async def drafted(session):
    async with session.draft(key="reply") as draft:
        await draft.write("Hello.")


SESSION_CALLS = {
    "info": lambda session: session.info(),
    "append": lambda session: session.append(user("new"), key="key"),
    "context": lambda session: session.context(),
    "prepare": lambda session: session.prepare(budget=400),
    "sent": lambda session: session.sent(1),
    "recover": lambda session: session.recover(ValueError("prompt is too long")),
    "history": lambda session: session.history(),
    "message": lambda session: session.message(1),
    "events": lambda session: session.events(),
    "compress": lambda session: session.compress(),
    "checkpoints": lambda session: session.checkpoints(),
    "metrics": lambda session: session.metrics(),
    "search": lambda session: session.search("password"),
    "recall": lambda session: session.recall("password"),
    "run_tool": lambda session: session.run_tool(READ_FIRST),
    "alternatives": lambda session: session.alternatives(1),
    "fork": lambda session: session.fork(id="fork"),
    "rollover": lambda session: session.rollover(id="rolled"),
    "state": lambda session: session.state(),
    "update_state": lambda session: session.update_state({"a": 1}),
    "update_metadata": lambda session: session.update_metadata({"a": 1}, seq=1),
    "rewind": lambda session: session.rewind("mark"),
    "draft": drafted,
    "follow": lambda session: anext(session.follow(after=0)),
    "pin": lambda session: session.pin(1),
    "usage": lambda session: session.usage(),
    "label": lambda session: session.label("mark"),
    "redact": lambda session: session.redact(1),
    "find": lambda session: session.find("password"),
    "still_holds": lambda session: session.still_holds("0-0"),
    "entries": lambda session: session.entries(),
    "put_entries": lambda session: session.put_entries({"a": {"content": "new"}}),
    "export": lambda session: session.export(),
    "timeline": lambda session: session.timeline(),
    "clear": lambda session: session.clear(),
}
STORE_CALLS = {
    "new_session": lambda store: store.new_session("theirs only"),
    "session": lambda store: store.session("chat"),
    "import_history": lambda store: store.import_history(
        History(io.BytesIO(b'{"role": "user", "content": "Hi"}')), id="read", user_id="ann"
    ),
    "list_sessions": lambda store: store.list_sessions(
        user_id="ann", agent_id="agent", preview=True
    ),
    "export_user": lambda store: store.export_user("ann", io.BytesIO()),
    "stats": lambda store: store.stats(),
    "usage": lambda store: store.usage(user_id="ann"),
    "import_sessions": lambda store: store.import_sessions(
        [
            Archive.of_messages("imported", [parse_message(user("Hi"))]).renamed(
                "imported", user_id="ann"
            )
        ]
    ),
    "search": lambda store: store.search("password", user_id="ann"),
    "index": lambda store: store.index(),
    "delete_session": lambda store: store.delete_session("chat", forks=True),
    "delete_user": lambda store: store.delete_user("ann"),
    "prune": lambda store: store.prune(older_than=timedelta(0)),
    "check": lambda store: store.check(),
    "namespaces": lambda store: store.namespaces(),
    "scrub": lambda store: store.scrub(),
    "close": lambda store: store.close(),
}


def calls_of(kind):
    return {name for name in dir(kind) if name[0] != "_" and callable(getattr(kind, name))}


def test_the_tables_above_hold_every_public_call():
    assert set(SESSION_CALLS) == calls_of(Session)
    with_a_key = "encrypt", "rotate_keys"  # tests/encryption keeps these to their tenant
    assert {*STORE_CALLS, "scoped", "using", "distribute", *with_a_key} == calls_of(Store)


async def fill(store, word):
    about = {"word": word}
    session = await store.new_session(
        "chat", user_id="ann", agent_id="agent", metadata=about, state=about
    )
    await session.append(user(f"The password is {word}."), *small_talk(15), key="key")
    await session.label("mark")
    await session.compress()
    return session


async def everything(store):
    found = []
    for info in await store.list_sessions():
        session = await store.session(info.id)
        context = await session.context()
        found += [info, await session.events(), await session.state(), context.messages]
    return found


def contents(value):
    """With the text that reprs leave out."""
    if isinstance(value, list | tuple):
        return " ".join(map(contents, value))
    names = ("message", "messages", "text", "summary", "metadata", "preview")
    return repr(value) + contents([getattr(value, name) for name in names if hasattr(value, name)])


@pytest.mark.parametrize(("ours", "theirs"), [("a", "b"), ("", "a"), ("a", ""), ("a", "a b")])
async def test_no_call_reads_or_changes_another_namespace(store, ours, theirs):
    def view(names):
        scoped = store
        for name in names.split():
            scoped = scoped.scoped(name)
        return scoped

    await fill(view(theirs), "xylophone")
    await view(theirs).new_session("theirs only", user_id="ann")
    before = await everything(view(theirs))
    session = await fill(view(ours), "trombone")

    for call in (view(ours).session, view(ours).delete_session):
        with pytest.raises(SessionNotFound):
            await call("theirs only")
    results = [await call(session) for call in SESSION_CALLS.values()]
    results += [await call(view(ours)) for call in STORE_CALLS.values()]

    assert "trombone" in contents(results)
    assert "xylophone" not in contents(results)
    assert await view(ours).list_sessions() == []
    assert await everything(view(theirs)) == before


async def test_namespaces_that_look_alike_are_distinct(store):
    names = ["a", "A", "a ", "a/b", "a\\002fb", "a%", "a_", "a\x00", "a\\0000", "\ud83d", "?", "/"]
    views = [store, store.scoped("a").scoped("b"), *map(store.scoped, names)]
    for view in views:
        await view.new_session("chat")
    assert [len(await view.list_sessions()) for view in views] == [1] * len(views)


@pytest.mark.parametrize("missing", [None, ""])
async def test_a_missing_tenant_or_user_never_means_everyone(store, missing):
    with pytest.raises(InvalidArgument):
        store.scoped(missing)
    with pytest.raises(InvalidArgument):
        await store.delete_user(missing)


async def test_a_namespace_holds_inside_the_applications_transaction(store, engine):
    await store.scoped("a").new_session("chat")
    async with engine.begin() as connection:
        for view in (store.scoped("a").using(connection), store.using(connection).scoped("a")):
            assert len(await view.list_sessions()) == 1
        assert await store.scoped("b").using(connection).list_sessions() == []


async def test_another_tenants_checkpoint_is_no_point_to_go_to(store):
    ours, theirs = await fill(store.scoped("a"), "one"), await fill(store.scoped("b"), "two")
    [checkpoint] = await theirs.checkpoints()
    for call in (ours.rewind, ours.fork, lambda at: ours.context(at=at)):
        with pytest.raises(EventNotFound):
            await call(checkpoint)


@pytest.mark.parametrize("create", [False, True])
async def test_only_its_owner_opens_a_session_or_its_forks_and_rollovers(store, create):
    session = await fill(store, "trombone")
    ids = [session.id, (await session.fork()).id, (await session.rollover()).id]
    await store.new_session("unowned")

    for id, stranger in [*((i, s) for i in ids for s in ("bob", "Ann", None)), ("unowned", "ann")]:
        with pytest.raises(SessionNotFound):
            await store.session(id, user_id=stranger, create=create)
    with pytest.raises(SessionExists):
        await store.new_session("chat", user_id="bob")

    assert await store.delete_user("bob") == 0
    assert await store.list_sessions(user_id="bob") == []
    assert [info.id for info in await store.list_sessions(user_id=None)] == ["unowned"]
    for id in ids:
        assert await texts(await store.session(id, user_id="ann", create=create))
