"""Writing inside the application's transaction."""

import asyncio

import pytest
from sqlalchemy import event
from sqlalchemy.exc import PendingRollbackError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from devkit.build import user
from sessions import Busy, Compression, InvalidArgument, SessionExists, StorageError, Store
from tests.production.tools import sql
from tests.support.chat import shown, small_talk, texts


@pytest.fixture(autouse=True)
async def orders(engine):
    await sql(engine, "CREATE TABLE orders (id integer)")


async def order(connection):
    await connection.exec_driver_sql("INSERT INTO orders VALUES (1)")


@pytest.mark.parametrize("commits", [True, False])
@pytest.mark.parametrize("ours_first", [True, False])
async def test_a_message_shares_the_fate_of_the_applications_rows(
    store, session, engine, commits, ours_first
):
    async with engine.connect() as connection:
        inside = await store.using(connection).session("chat")
        steps = [lambda: inside.append(user("Ordered.")), lambda: order(connection)]
        for step in steps if ours_first else steps[::-1]:
            await step()
        assert await texts(inside) == ["Ordered."]
        assert await shown(session) == []
        await (connection.commit() if commits else connection.rollback())

    assert len(await sql(engine, "SELECT * FROM orders")) == len(await shown(session)) == commits


async def test_nothing_rolled_back_lingers_in_any_handle(store, session, engine):
    async with engine.connect() as connection:
        view = store.using(connection)
        inside = await view.session("chat", compression=Compression(threshold=10))
        await inside.append(*small_talk(10), key="k")
        assert await inside.checkpoints() and await inside.search("tram")
        await inside.fork()
        await inside.redact(1)
        await connection.rollback()

        assert await session.append(user("Real."), key="k") == 1
        assert await shown(inside) == await shown(session) == [user("Real.")]
        assert await inside.search("tram") == []
    assert len(await store.list_sessions()) == 1


async def test_a_refused_call_leaves_the_transaction_usable(store, session, engine):
    async with engine.begin() as connection:
        await order(connection)
        with pytest.raises(SessionExists):
            await store.using(connection).new_session("chat")
        await order(connection)
    assert len(await sql(engine, "SELECT * FROM orders")) == 2


async def test_an_orm_sessions_connection_and_its_savepoints_work(store, session, engine):
    async with AsyncSession(engine) as orm, orm.begin():
        with pytest.raises(InvalidArgument, match=r"session\.connection\(\)"):
            store.using(orm)
        connection = await orm.connection()
        inside = await store.using(connection).session("chat")
        await inside.append(user("kept"))
        nested = await connection.begin_nested()
        await inside.append(user("undone"))
        await nested.rollback()
    assert await texts(session) == ["kept"]


async def test_on_a_connection_in_autocommit_each_write_commits(store, session, engine):
    async with engine.connect() as connection:
        await connection.execution_options(isolation_level="AUTOCOMMIT")
        await (await store.using(connection).session("chat")).append(user("kept"))
    assert await texts(session) == ["kept"]


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
async def test_a_wait_for_a_lock_times_out_and_leaves_the_transaction_usable(
    store, session, target, engine
):
    async with engine.begin() as holder, engine.begin() as connection:
        await (await store.using(holder).session("chat")).append(user("first"))
        waiting = await Store(target, timeout=0.1).using(connection).session("chat")
        with pytest.raises(Busy):
            await waiting.append(user("second"))
        await order(connection)
    assert await sql(engine, "SELECT * FROM orders") == [(1,)]


async def test_tasks_and_views_take_turns_on_one_connection(store, session, engine):
    async with engine.begin() as connection:
        handles = [await store.using(connection).session("chat") for _ in range(3)]
        seqs = await asyncio.gather(*(each.append(user("hi")) for each in handles * 3))
    assert sorted(seqs) == list(range(1, 10))


async def test_a_cancelled_call_hands_the_connection_back_usable(store, session, engine):
    async with engine.begin() as connection:
        inside = await store.using(connection).session("chat")
        for call in (inside.history(), inside.append(user("hi"))):
            task = asyncio.create_task(call)
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            await order(connection)
    assert len(await sql(engine, "SELECT * FROM orders")) == 2


async def test_a_first_use_that_is_rolled_back_makes_the_tables_again(engine):
    async with engine.connect() as connection:
        view = Store(engine).using(connection)
        await (await view.new_session("chat")).append(user("undone"))
        await connection.rollback()
        await view.new_session("chat")
        await connection.commit()
    assert await sql(engine, "SELECT name, head FROM sessions_sessions") == [("chat", 0)]


async def test_a_handle_that_outlives_the_connection_says_what_to_do(store, session, engine):
    async with engine.begin() as connection:
        inside = await store.using(connection).session("chat")
    for call in (inside.history(), inside.append(user("late"))):
        with pytest.raises(StorageError, match="from the Store itself"):
            await call


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
async def test_the_applications_lock_timeout_is_put_back(store, engine):
    async with engine.begin() as connection:
        await connection.exec_driver_sql("SET LOCAL lock_timeout = '7s'")
        await store.using(connection).new_session()
        assert (await connection.exec_driver_sql("SHOW lock_timeout")).scalar() == "7s"


@pytest.mark.parametrize("target", ["sqlite"], indirect=True)
async def test_a_large_append_reads_nothing_before_it_is_checked(store, session, engine):
    """In a deferred transaction, a read followed by anyone's commit makes SQLite refuse a write."""
    event.listen(engine.sync_engine, "begin", lambda made: made.exec_driver_sql("BEGIN"))
    other, loop = await store.new_session(), asyncio.get_running_loop()

    class Overtaken:
        def model_dump(self, **_):
            asyncio.run_coroutine_threadsafe(other.append(user("Meanwhile")), loop).result()
            return user("Last")

    async with engine.connect() as connection:
        inside = await store.using(connection).session("chat")
        async with connection.begin():
            assert await inside.append(*small_talk(200), Overtaken()) == 401
    assert await texts(session, limit=1) == ["Last"]


async def test_a_transaction_that_a_full_disk_undid_is_not_committed_in_part(tmp_path):
    engine = create_async_engine(f"sqlite+aiosqlite:///{tmp_path / 'shop.db'}")
    await sql(engine, "CREATE TABLE orders (id integer)")
    async with Store(engine) as store, engine.connect() as connection:
        await store.new_session("chat")
        pages = (await connection.exec_driver_sql("PRAGMA page_count")).scalar()
        await connection.exec_driver_sql(f"PRAGMA max_page_count = {pages + 5}")
        await order(connection)
        session = await store.using(connection).session("chat")

        with pytest.raises(StorageError, match=r"disk is full.*whole transaction"):
            await session.append(user("x" * 100_000))
        with pytest.raises(PendingRollbackError):
            await order(connection)
    assert await sql(engine, "SELECT * FROM orders") == []
    await engine.dispose()


async def test_what_an_engines_only_connection_rolled_back_is_not_remembered():
    engine = create_async_engine("sqlite+aiosqlite://")
    async with Store(engine) as store:
        session = await store.new_session("chat")
        async with engine.connect() as connection:
            await (await store.using(connection).session("chat")).append(user("rolled back"))
            await session.context()
            await session.search("rolled")
        async with engine.begin() as connection:
            await (await store.using(connection).session("chat")).append(user("committed"))

        assert await shown(session) == [user("committed")]
        assert [hit.message.text for hit in await session.search("committed")] == ["committed"]
    await engine.dispose()
