"""A sidebar: filters, previews, cursors, and what moves a chat up the list."""

from datetime import UTC, datetime, timedelta

import pytest

from devkit.build import assistant, system, user
from devkit.pictures import picture, showing
from sessions import Archive, Compression, InvalidArgument, Stats
from tests.support.chat import small_talk

MARCH = datetime(2024, 3, 1, tzinfo=UTC)


async def ids(store, **options):
    return [info.id for info in await store.list_sessions(**options)]


async def test_a_filter_matches_top_level_metadata_and_none_a_missing_key(store):
    given = {"a": {"archived": True}, "b": {"archived": 1}, "c": {"tags": ["x"]}, "d": {}}
    for id, metadata in given.items():
        await store.new_session(id, metadata=metadata)

    assert await ids(store, where={"archived": True}) == ["a"]
    assert await ids(store, where={"archived": None}) == ["d", "c"]
    assert await ids(store, where={"archived": None, "tags": ["x"]}) == ["c"]


@pytest.mark.one_server
async def test_cursors_page_through_a_filtered_list_in_four_queries_each(store, queries):
    for n in range(60):
        session = await store.new_session(str(n), user_id="ann", metadata={"rare": n % 12 == 0})
        await session.append(user(f"Chat {n}"), system("Be brief."))
    await store.new_session("bob's", user_id="bob", metadata={"rare": True})

    pages, after = [], None
    for _ in range(3):
        queries.reset()
        page = await store.list_sessions(
            user_id="ann", where={"rare": True}, preview=True, limit=2, after=after
        )
        assert queries.count <= 4
        pages.append([info.preview for info in page])
        after = page[-1].cursor
    assert pages == [["Chat 48", "Chat 36"], ["Chat 24", "Chat 12"], ["Chat 0"]]


async def test_a_preview_is_the_start_of_the_branchs_last_message(store, session):
    async def preview(id="chat"):
        return {i.id: i.preview for i in await store.list_sessions(preview=True)}[id]

    assert await preview() == ""
    await session.append(system("Secret rules."))
    assert await preview() == ""
    await session.append(user("Hello"), assistant("Long " * 500))
    await session.update_state({"a": 1})
    assert await preview() == ("Long " * 500)[:200]
    await session.rewind(2)
    await (await session.fork(id="fork")).fork(id="grandchild")
    await session.append(showing(picture(size=10_000)))
    assert (await preview(), await preview("grandchild")) == ("[image: image/png]", "Hello")
    await session.redact(2)
    assert await preview("fork") == "[erased]"
    assert (await store.list_sessions())[0].preview is None


async def test_switching_between_alternatives_does_not_move_a_chat(store, session):
    await session.append(user("Hi"), assistant("One"))
    await session.append(assistant("Two"), after=1)
    await store.new_session("newer")

    await session.rewind((await session.alternatives(2))[0].tip)
    await session.pin(1)
    assert await ids(store) == ["newer", "chat"]
    await session.append(user("More"))
    assert await ids(store) == ["chat", "newer"]


async def test_an_imported_chat_is_listed_and_pruned_by_its_last_message(store, session):
    old = await store.new_session("old", created_at=MARCH, compression=Compression(threshold=10))
    await old.append(*small_talk(20), created_at=MARCH + timedelta(days=2))
    assert await old.checkpoints()
    copy, chat = (
        Archive.of_records(await old.export()),
        Archive.of_messages("m", await old.history()),
    )
    await store.import_sessions([copy.renamed("copy"), chat])

    first, *rest = await store.list_sessions()
    assert first.id == "chat" and (await old.info()).created_at == MARCH
    assert [info.updated_at for info in rest] == [MARCH + timedelta(days=2)] * 3
    await old.append(user("I'm back."))
    assert await store.prune(older_than=timedelta(days=30)) == 2
    assert await ids(store) == ["old", "chat"]


@pytest.mark.parametrize(
    "options",
    [
        {"after": "nonsense"},
        {"after": ""},
        {"after": 3},
        {"after": "f" * 16 + "_1"},
        {"after": "1_" + "f" * 16},
        {"where": "archived"},
        {"where": {1: 2}},
        {"where": {"a": object()}},
        {"preview": "yes"},
    ],
)
async def test_a_bad_cursor_or_filter_is_refused_by_name(store, options):
    with pytest.raises(InvalidArgument, match=next(iter(options))):
        await store.list_sessions(**options)


async def test_stats_count_a_shared_event_once(store):
    session = await store.new_session(user_id="ann")
    await session.append(*small_talk(2))
    await (await session.fork()).append(user("More"))
    await store.new_session(user_id="ann", format="gemini")
    await store.scoped("other").new_session(user_id="bob")

    assert await store.stats() == Stats(3, 1, 1, 5, {"openai": 2, "gemini": 1})
