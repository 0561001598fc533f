"""A framework's own records, beside the log."""

import pytest

from devkit.build import user
from sessions import InvalidArgument, SessionNotFound, parse_message, without_copies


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


def test_copies_excerpts_and_quotations_are_erased_and_chance_matches_are_not():
    said = 'It is completed.\nMy "card" is 4111222233334444.'
    copies = [said, "is 4111222233334444", f"They said {said!r}", 4111222233334444]
    others = ["completed", 4, "Unrelated text"]

    assert without_copies([*copies, *others], [parse_message(user(said))]) == [
        *["[erased]", "[erased]", "They said '[erased]'", 0],
        *others,
    ]
