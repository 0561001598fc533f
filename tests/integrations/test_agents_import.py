"""Importing the files that SQLiteSession writes."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from agents import SQLiteSession
from agents.extensions.memory import AdvancedSQLiteSession

from sessions import Compression, StorageError, Store
from sessions.integrations.openai_agents import (
    AgentsSession,
    Imported,
    ImportIncomplete,
    import_sqlite_sessions,
)
from tests.integrations.agents_script import user
from tests.integrations.test_agents_runner import ask_about


@pytest.fixture
def file(tmp_path):
    return tmp_path / "old chats #1?.db"


async def add(file, id, *items, **options):
    with closing(SQLiteSession(id, file, **options)) as session:
        await session.add_items(list(items))


def edit(file, statement, *values):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(statement, values)


async def items_of(store, id):
    return await AgentsSession(id, store).get_items(limit=1_000)


async def test_an_agent_goes_on_from_what_was_imported(target, file):
    with closing(SQLiteSession("ada:1", file)) as old:
        for order in range(48213, 48218):
            await ask_about(str(order), old)
        original = await old.get_items()
    await add(file, "bob:1", user("Hi \ud83d\x00"))
    edit(file, "UPDATE agent_messages SET created_at = '2024-05-01 09:30:00' WHERE id < 3")
    before = file.read_bytes()

    async with Store(target, compression=Compression(threshold=10)) as store:
        result = await import_sqlite_sessions(file, store, owner=lambda id: id.split(":")[0])

        assert result == Imported(sessions=2, items=21) and file.read_bytes() == before
        assert await items_of(store, "ada:1") == original
        assert await items_of(store, "bob:1") == [user("Hi \ud83d\x00")]
        session = AgentsSession("ada:1", store, user_id="ada")
        oldest = await (await session.open()).message(1)
        assert oldest.created_at == datetime(2024, 5, 1, 9, 30, tzinfo=UTC)
        first, _ = await ask_about("1", session)
        assert len(first) <= 11 and "48213" in first[0]["content"]


async def test_running_it_again_adds_only_what_is_new(store, file):
    await add(file, "chat", user("Same"), user("Same"))
    await import_sqlite_sessions(file, store)
    assert await import_sqlite_sessions(file, store) == Imported()

    await add(file, "chat", user("Same"))
    assert await import_sqlite_sessions(file, store) == Imported(sessions=1, items=1)
    assert await items_of(store, "chat") == [user("Same")] * 3


async def test_running_it_again_brings_back_nothing_that_was_popped_or_redacted(store, file):
    await add(file, "chat", user("My PIN is 4821"), user("Oops"))
    await import_sqlite_sessions(file, store)
    session = AgentsSession("chat", store)
    await session.pop_item()
    await (await session.open()).redact(1)
    await session.add_items([user("New")])

    assert await import_sqlite_sessions(file, store) == Imported()
    assert await items_of(store, "chat") == [user("[erased]"), user("New")]


async def test_running_it_again_brings_back_no_session_that_was_deleted(store, file):
    for id in "ada", "bob":
        await add(file, id, user("My PIN is 4821"))
    await import_sqlite_sessions(file, store, owner=str)
    await store.delete_user("ada")

    assert await import_sqlite_sessions(file, store, owner=str) == Imported(erased=1)
    await add(file, "ada", user("More"))
    with pytest.raises(ImportIncomplete, match="erased from the store"):
        await import_sqlite_sessions(file, store, owner=str)
    assert [info.id for info in await store.list_sessions()] == ["bob"]

    assert await import_sqlite_sessions(file, store, restore_erased=True) == Imported(1, 2)
    assert await import_sqlite_sessions(file, store.scoped("other")) == Imported(2, 3)


async def test_sessions_that_clash_are_left_alone_and_named(store, file):
    for id in "differs", "taken", "fine", "":
        await add(file, id, user("Secret"))
    await add(file, "invalid", {"role": "robot", "content": "Secret"})
    await AgentsSession("differs", store, user_id="ada").add_items([user("Other")])
    await store.new_session("taken", user_id="bob")

    with pytest.raises(ImportIncomplete, match="'differs': The store and the file") as raised:
        await import_sqlite_sessions(file, store, owner=lambda id: "ada")

    assert set(raised.value.result.refused) == {"differs", "taken", "invalid", ""}
    assert "Secret" not in str(raised.value)
    assert await items_of(store, "differs") == [user("Other")]
    assert await items_of(store, "taken") == []
    assert await items_of(store, "fine") == [user("Secret")]


async def test_corrupt_rows_are_skipped_and_counted(store, file):
    await add(file, "chat", *map(user, "abcd"), messages_table="chats")
    for id, data in (1, '{"role": '), (2, "null"), (3, b"\xff\xfe\xfd"):
        edit(file, "UPDATE chats SET message_data = ?, created_at = NULL WHERE id = ?", data, id)

    result = await import_sqlite_sessions(file, store, messages_table="chats")

    assert result == Imported(sessions=1, items=1, corrupt_rows=3)
    assert await items_of(store, "chat") == [user("d")]


async def test_an_advanced_session_that_is_still_open_gives_its_main_branch(store, file):
    old = AdvancedSQLiteSession(session_id="chat", db_path=file, create_tables=True)
    with closing(old):
        await old.add_items([user("One"), user("Two")])
        await old.create_branch_from_turn(2)
        await old.add_items([user("Aside")])
        await import_sqlite_sessions(file, store)
    assert await items_of(store, "chat") == [user("One"), user("Two")]


@pytest.mark.parametrize("content", [None, b"", b"id,text\n" * 50])
async def test_a_file_of_another_kind_is_refused(tmp_path, file, content):
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(StorageError, match="can't be read as a SQLiteSession file"):
        await import_sqlite_sessions(file, Store(tmp_path / "new.db"))
    assert file.exists() is (content is not None)
