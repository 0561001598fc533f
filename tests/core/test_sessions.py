"""Creating, opening and listing sessions."""

import pytest

from devkit.build import user
from sessions import Archive, InvalidArgument, SessionExists, SessionNotFound, Store
from tests.support.chat import texts


async def test_a_session_opens_from_another_store_with_all_it_was_given(store, target):
    made = await store.new_session(
        user_id="ana",
        agent_id="travel",
        metadata={"title": "Oslo"},
        state={"step": 1},
        format="gemini",
    )
    await made.append(user("Hello", "gemini"))

    async with Store(target) as other:
        opened = await other.session(made.id)
        assert (opened.user_id, opened.agent_id, opened.format) == ("ana", "travel", "gemini")
        assert opened.metadata == {"title": "Oslo"}
        assert await opened.state() == {"step": 1}
        assert await texts(opened) == ["Hello"]


async def test_a_taken_id_is_refused_and_a_missing_one_is_not_found(store, session):
    with pytest.raises(SessionExists, match="'chat'"):
        await store.new_session("chat")
    with pytest.raises(SessionNotFound, match="'other'"):
        await store.session("other")


async def test_create_opens_an_existing_session_as_it_is(store):
    first = await store.session("chat", create=True, metadata={"n": 1})
    await first.append(user("Hello"))

    again = await store.session("chat", create=True, metadata={"n": 2})

    assert again.metadata == {"n": 1}
    assert await texts(again) == ["Hello"]


async def test_sessions_are_listed_last_active_first_in_pages(store):
    made = [await store.new_session(f"s{n}", user_id="ana", agent_id=f"a{n % 2}") for n in range(5)]
    await store.new_session("other", user_id="bo")
    await made[1].append(user("Hello"))

    first = await store.list_sessions(user_id="ana", limit=2)
    rest = await store.list_sessions(user_id="ana", after=first[-1])

    assert [info.id for info in first + rest] == ["s1", "s4", "s3", "s2", "s0"]
    assert [info.id for info in await store.list_sessions(agent_id="a1")] == ["s1", "s3"]
    assert (first[0].seq, first[0].user_id) == (1, "ana")


@pytest.mark.parametrize("name", ["a\x00b", "\ud83d", "\\0000", "会話 'x'; --", "n" * 255])
async def test_any_string_serves_as_a_name(store, name):
    session = await store.new_session(name, user_id=name, agent_id=name)
    seq = await session.append(user("Hello"), key=name)
    label = await session.label(name)

    opened = await store.session(name, user_id=name)

    assert (opened.id, opened.user_id, opened.agent_id) == (name, name, name)
    assert await opened.append(user("Hello"), key=name) == seq
    assert (await opened.rewind(name)).to == label
    assert (await opened.events())[1].name == name


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"id": ""}, "id must be"),
        ({"id": 7}, "id must be"),
        ({"user_id": 7}, "user_id must be"),
        ({"format": "claude"}, "openai, responses, anthropic, gemini"),
        ({"metadata": ["title"]}, "metadata must be a dict"),
        ({"state": {"at": object()}}, "type object"),
        ({"compression": {"threshold": 5}}, "must be a Compression"),
    ],
)
async def test_bad_options_name_their_cause_and_make_no_session(store, options, cause):
    with pytest.raises(InvalidArgument, match=cause):
        await store.new_session(**options)
    assert await store.list_sessions() == []


async def test_archives_are_imported_from_a_generator_too(store, session):
    archive = Archive.of_records(await session.export())

    made = await store.import_sessions(archive.renamed(id) for id in ("a", "b"))

    assert [info.id for info in made] == ["a", "b"]


async def test_an_archive_outside_a_list_is_refused(store, session):
    with pytest.raises(InvalidArgument, match="Pass a list"):
        await store.import_sessions(Archive.of_records(await session.export()).renamed("copy"))
