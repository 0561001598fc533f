"""A framework's own records, beside the log."""

import pytest

from devkit.build import user
from sessions import Archive, InvalidArgument, SessionNotFound


async def test_entries_are_set_deleted_and_read_by_prefix_from_the_last_name(session):
    await session.put_entries({name: {"n": name} for name in ("a/B", "a/a", "a/b", "a/~", "b")})
    version = await session.put_entries({"a/~": None, "a/a": {"n": b"\0"}})

    assert list(await session.entries("a/")) == ["a/b", "a/a", "a/B"]
    assert await session.entries("a/", before="a/b", limit=1) == {"a/a": {"n": b"\0"}}
    assert version == (await session.info()).version and await session.events() == []


@pytest.mark.parametrize("bad", [{"é": {}}, {"a": "text"}, {1: {}}, ["a"]])
async def test_a_bad_entry_saves_none(session, bad):
    with pytest.raises(InvalidArgument):
        await session.put_entries({"good": {}, **bad} if isinstance(bad, dict) else bad)
    assert await session.entries() == {}


async def test_entries_that_were_made_before_an_erasure_are_not_saved(session):
    await session.redact(await session.append(user("A secret")))
    assert await session.put_entries({"a": {"content": "A secret"}}, erasures=0) is None
    assert await session.entries() == {}


async def test_entries_go_with_their_session_even_if_a_fork_stays(store, session):
    await session.append(user("Hello"))
    await session.put_entries({"a": {}})
    fork = await session.fork()
    await session.clear()
    assert await session.entries() == await fork.entries() == {}

    await store.delete_session("chat")
    with pytest.raises(SessionNotFound):
        await session.entries()


async def test_an_entry_is_found_through_its_sources_and_erased_with_any_of_them(store, session):
    await session.append(user("One"), user("Two"), user("Three"))
    fork, made = await session.fork(), {"a": {"gist": "In other words"}, "b": {}, "c": {}}
    for each in (session, fork):
        await each.put_entries(made, sources={"a": range(2, 4), "b": range(1, 2)})
    [copy] = await store.import_sessions([Archive.of_records(await fork.export()).renamed("copy")])

    assert [message.seq for message in await session.find("other words")] == [2]
    await session.redact(3)
    await (copy := await store.session(copy.id)).redact(2)
    for each in (session, fork, copy):
        assert await each.entries() == {"b": {}, "c": {}}


@pytest.mark.parametrize(
    "sources", [{"a": [1]}, {"a": range(0)}, {"other": range(1, 2)}, range(1, 2)]
)
async def test_sources_that_are_no_range_or_name_no_entry_are_refused(session, sources):
    with pytest.raises(InvalidArgument, match="sources"):
        await session.put_entries({"a": {}}, sources=sources)
