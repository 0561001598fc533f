"""What a cluster does in other steps than one server does."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg
import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from devkit import citus
from devkit.build import assistant, system, user
from devkit.pictures import picture, showing
from sessions import SessionExists, SessionHasForks, SessionNotFound, StorageError, Store
from tests.production.tools import with_driver
from tests.support.chat import texts


@asynccontextmanager
async def half_visible(url, table, key, undo, redo):
    """For a moment, one shard shows a commit's `undo`, with its `redo` prepared as Citus would."""
    coordinator, shard = await asyncpg.connect(url), table
    if await coordinator.fetchval("SELECT to_regclass('pg_dist_shard')"):
        shard, node = await coordinator.fetchrow(
            "SELECT shard_name, nodename || ':' || nodeport FROM citus_shards "
            "WHERE shardid = get_shard_id_for_distribution_column($1, $2::int8)",
            *(table, key),
        )
        url = citus.on_node(url, node)
    await coordinator.close()
    settings = {
        "session_replication_role": "replica",
        "citus.enable_manual_changes_to_shards": "on",
    }
    worker = await asyncpg.connect(url, server_settings=settings)
    before = await worker.fetchval(f"SELECT json_agg(t) FROM {shard} t")
    await worker.execute(undo.format(shard))
    await worker.execute("BEGIN")
    await worker.execute(redo.format(shard, f"json_populate_recordset(NULL::{shard}, $1)"), before)
    await worker.execute("PREPARE TRANSACTION 'citus_test'")

    async def finish():
        await asyncio.sleep(0.5)
        await worker.execute("COMMIT PREPARED 'citus_test'")
        await worker.close()

    finishing = asyncio.create_task(finish())
    try:
        yield
    finally:
        await finishing


def not_yet_added(url, table, column, key):
    undo = f"DELETE FROM {{0}} WHERE {column} = {key}"
    redo = f"INSERT INTO {{0}} SELECT * FROM {{1}} WHERE {column} = {key}"
    return half_visible(url, table, key, undo, redo)


async def key_of(session):
    return (await session.info())._key


async def test_a_deletion_sees_a_fork_whose_commit_is_half_visible(store, session, target):
    await session.append(user("Shared."))
    fork = await session.fork()

    async with not_yet_added(target, "sessions_sessions", "id", await key_of(fork)):
        with pytest.raises(SessionHasForks):
            await store.delete_session("chat")

    assert await texts(fork) == ["Shared."]


async def test_a_fork_does_not_cache_text_whose_erasure_is_half_visible(session, target):
    await session.append(user("secret"))
    key, _ = await key_of(session), await session.fork(id="fork")
    await session.redact(1)
    undo = """UPDATE {0} SET body = '{{"role":"user","content":"secret"}}', extra = NULL"""
    redo = "UPDATE {0} e SET body = was.body, extra = was.extra FROM {1} was WHERE e.seq = was.seq"

    async with Store(target) as other:
        async with half_visible(target, "sessions_events", key, undo, redo):
            await (fork := await other.session("fork")).context()

        assert "secret" not in str((await fork.context()).messages)


async def test_a_session_whose_name_is_visible_before_its_row_is_found(session, target):
    key = await key_of(session)
    async with Store(target) as other, not_yet_added(target, "sessions_sessions", "id", key):
        assert (await other.session("chat")).id == "chat"


async def test_a_message_that_is_visible_before_its_attachment_has_its_bytes(session, target):
    await session.append(message := showing(picture(size=20_000)))
    shard = int(citus.sql(target, "SELECT shard FROM sessions_attachments"))

    async with not_yet_added(target, "sessions_attachments", "shard", shard):
        assert (await session.message(1)).payload == message


async def test_an_id_is_unique_in_its_namespace_until_it_is_deleted(store, target):
    async with Store(target) as other:
        attempts = [each.new_session("chat") for each in (store, other) * 4]
        made = await asyncio.gather(*attempts, return_exceptions=True)
        assert sum(isinstance(each, SessionExists) for each in made) == 7
        await store.scoped("acme").new_session("chat")

        await (session := await other.session("chat")).append(user("First."))
        await session.clear()
        assert await texts(await store.session("chat")) == []
        await store.delete_session("chat")
        with pytest.raises(SessionNotFound):
            await other.session("chat")

    assert citus.sql(target, "SELECT namespace, name FROM sessions_names") == "/acme|chat"


async def test_a_transaction_whose_workers_could_disagree_may_not_write(store, session, target):
    engine = create_async_engine(with_driver(target), isolation_level="REPEATABLE READ")
    async with engine.begin() as connection:
        with pytest.raises(StorageError, match="READ COMMITTED"):
            await store.using(connection).delete_session("chat")
        assert (await store.using(connection).session("chat")).id == "chat"
    await engine.dispose()


async def test_a_list_has_the_sources_and_previews_of_a_chain_of_forks(store, session):
    await session.append(user("Root."), assistant("Gone."), *[system("Rules.")] * 3)
    first = await session.fork(id="first")
    await first.rewind(1)
    for number in range(70):
        await first.update_state({"number": number})
    second = await first.fork(id="second")
    await (await second.fork(id="third")).append(user("Own."))
    await store.delete_session("first", forks="keep")
    await store.new_session("empty")

    found = {i.id: (i.forked_from, i.preview) for i in await store.list_sessions(preview=True)}

    assert found == {
        "chat": (None, "Gone."),
        "second": (None, "Root."),
        "third": ("second", "Own."),
        "empty": (None, ""),
    }


async def test_a_follower_is_notified_of_an_append(session, target):
    heard, listener = asyncio.Queue(), await asyncpg.connect(target)
    await listener.add_listener("sessions", lambda *notice: heard.put_nowait(notice[-1]))
    following = asyncio.ensure_future(anext(events := session.follow(after=0)))
    async with asyncio.timeout(20):
        while not await listener.fetchval("SELECT followed_until FROM sessions_sessions"):
            await asyncio.sleep(0.01)

        await session.append(user("Hello."))

        assert await heard.get() == str(await key_of(session))
        assert (await following).seq == 1
    await events.aclose()
    await listener.close()
