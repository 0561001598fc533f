import asyncio
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from devkit.build import user
from devkit.writers import Audit, exit_codes, processes, start
from sessions import Busy, Conflict, SessionNotFound, StorageError, Store
from sessions.storage.database import Database
from sessions.storage.tables import REVISION, VERSION_TABLE
from sessions.storage.writer.queue import MAX_WAITING
from tests.production.tools import as_logged, sql, with_driver
from tests.support.chat import texts
from tests.support.marks import needs_pgbouncer


async def write(target, ledger, name, appends, ready):
    ready.wait()
    async with Store(target) as store:
        await ledger.write(await store.session("chat", create=True), name, appends)


async def test_eight_processes_append_to_one_session(session, target, ledger):
    ready = processes.Barrier(8)
    started = [start(write, target, ledger, f"p{n}", 100, ready) for n in range(8)]

    assert await exit_codes(started) == [0] * 8
    assert len(ledger) == 800
    assert await ledger.audit(target) == Audit()
    assert [message.seq for message in await session.history()] == list(range(1, 1601))


async def test_eight_processes_open_an_empty_database_at_once(target, engine, ledger):
    ready = processes.Barrier(8)
    started = [start(write, target, ledger, f"p{n}", 1, ready) for n in range(8)]

    assert await exit_codes(started) == [0] * 8
    assert await sql(engine, f"SELECT * FROM {VERSION_TABLE}") == [(REVISION,)]
    assert await sql(engine, "SELECT name, head FROM sessions_sessions") == [("chat", 16)]
    assert await ledger.audit(target) == Audit()


async def read_until(path, is_reading, is_over):
    async with Store(path) as store:
        session = await store.session("chat")
        while not is_over.is_set():
            await session.history()
            is_reading.set()


async def hold_write_lock(path, is_held):
    with closing(sqlite3.connect(path)) as db:
        db.execute("BEGIN IMMEDIATE")
        is_held.set()
        await asyncio.sleep(1)


async def test_an_append_waits_for_another_processes_write_lock(tmp_path):
    path = tmp_path / "chat.db"
    is_reading, is_held, is_over = (processes.Event() for _ in range(3))
    async with Store(path) as store:
        session = await store.new_session("chat")
        reader = start(read_until, path, is_reading, is_over)
        assert is_reading.wait(120)
        holder = start(hold_write_lock, path, is_held)
        assert is_held.wait(120)

        assert await session.append(user("patient")) == 1

        is_over.set()
        assert await exit_codes([reader, holder]) == [0, 0]


async def test_a_flood_behind_a_lock_times_out_with_nothing_saved(session, target, engine):
    async with Store(f"{target}?connect_timeout=60", timeout=0.5) as store:
        hasty = await store.session("chat")
        async with engine.begin() as connection:
            await (await store.using(connection).session("chat")).append(user("holder"))
            flood = [hasty.append(user("flood")) for _ in range(3 * MAX_WAITING)]
            outcomes = await asyncio.gather(*flood, return_exceptions=True)

    assert {type(outcome) for outcome in outcomes} == {Busy}
    assert any("room in the write queue" in str(outcome) for outcome in outcomes)
    assert await session.append(user("after")) == 2


async def test_a_flood_is_copied_only_as_the_queue_makes_room(store, session, engine):
    copied = []

    class Reply:
        def model_dump(self, **_):
            copied.append(self)
            return user("flood")

    async with engine.begin() as connection:
        await (await store.using(connection).session("chat")).append(user("holder"))
        flood = asyncio.gather(*(session.append(Reply()) for _ in range(3 * MAX_WAITING)))
        await asyncio.sleep(0.1)
        assert len(copied) == MAX_WAITING

    assert sorted(await flood) == list(range(2, 3 * MAX_WAITING + 2))


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
async def test_a_locked_session_holds_up_no_other(store, session, engine):
    other = await store.new_session()
    async with engine.begin() as connection:
        await (await store.using(connection).session("chat")).append(user("holder"))
        waiting = asyncio.create_task(session.append(user("waiting")))

        assert await other.append(user("free")) == 1
        assert not waiting.done()
    assert await waiting == 2


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
@pytest.mark.parametrize("locked", [1, 12], ids=["one session", "many"])
async def test_calls_that_wait_for_a_lock_leave_connections_for_others(store, engine, locked):
    sessions = [await store.new_session() for _ in range(locked)]
    other = await store.new_session()
    async with engine.begin() as connection:
        for each in sessions:
            await (await store.using(connection).session(each.id)).append(user("holder"))
        calls = [
            call
            for n in range(12)
            for each in [sessions[n % locked]]
            for call in (each.update_metadata({str(n): n}), each.fork(), each.redact(1))
        ]
        waiting = asyncio.gather(*calls, return_exceptions=True)
        await asyncio.sleep(0.3)

        async with asyncio.timeout(10):
            await other.append(user("free"))
            assert await texts(other) == ["free"]
            assert locked > 1 or await other.update_metadata({"free": True})
        assert not waiting.done()
    await waiting
    assert "0" in (await sessions[0].info()).metadata


async def test_a_repeated_key_takes_only_its_own_session_out_of_a_shared_commit(store, monkeypatch):
    sessions = [await store.new_session() for _ in range(64)]
    await sessions[7].append(user("first"), key="k")
    locked = []

    async def noted(self, work, subject, transaction=Database.transaction):
        locked.append(subject)
        return await transaction(self, work, subject)

    monkeypatch.setattr(Database, "transaction", noted)
    twice = sessions[9].append(user("again"), key="k")
    seqs = await asyncio.gather(*(each.append(user("again"), key="k") for each in sessions), twice)

    assert seqs == [1] * 65
    assert sorted(locked) == sorted(sessions[n]._record.key for n in (7, 9))
    assert [await texts(sessions[n]) for n in (7, 8, 9)] == [["first"], ["again"], ["again"]]


@pytest.mark.one_server
async def test_one_callers_failure_in_a_shared_commit_stays_its_own(store, session, engine):
    refusal = "ALTER TABLE sessions_events ADD CHECK (body NOT LIKE '%poison%')"
    if engine.dialect.name == "sqlite":
        refusal = (
            "CREATE TRIGGER refuse BEFORE INSERT ON sessions_events WHEN NEW.body LIKE '%poison%' "
            "BEGIN SELECT RAISE(ABORT, 'refused'); END"
        )
    await sql(engine, refusal)
    other, gone = await store.new_session(), await store.new_session("gone")
    await session.append(user("first"), key="used")
    await store.delete_session("gone")
    outcomes = await asyncio.gather(
        session.append(user("a")),
        session.append(user("half"), user("poison")),
        session.append(user("stale"), expect=0),
        session.append(user("again"), key="used"),
        gone.append(user("nowhere")),
        other.append(user("b")),
        session.append(user("c")),
        return_exceptions=True,
    )

    kinds = [each if isinstance(each, int) else type(each) for each in outcomes]
    assert kinds == [2, StorageError, Conflict, 1, SessionNotFound, 1, 3]
    assert "poison" not in as_logged(outcomes[1])
    assert await texts(session) == ["first", "a", "c"]


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
async def test_a_server_that_defaults_to_serializable_refuses_no_call(target, cluster, ledger):
    name = target.rpartition("/")[2]
    cluster.sql(f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")

    async def crowd(number):
        async with Store(target) as store:
            for turn in range(30):
                session = await store.session(f"s{number % 2}", create=True)
                await ledger.append(session, number, turn)
                await asyncio.gather(session.prepare(budget=500), store.list_sessions())

    await asyncio.gather(*map(crowd, range(6)))
    assert await ledger.audit(target) == Audit()


@needs_pgbouncer
@pytest.mark.parametrize("own_engine", [True, False])
async def test_clients_work_through_pgbouncer(cluster, postgres_url, ledger, own_engine):
    async def client(url, number):
        async with Store(url, pool_size=3) as store:
            shared, own = await store.session("chat", create=True), await store.new_session()
            await asyncio.gather(ledger.write(shared, number, 20), ledger.write(own, number, 20))
            await own.compress()
            await own.rewind(10)
            fork = await own.fork(6)
            assert len((await fork.context()).messages) == 6
            await store.delete_session(fork.id)
            await own.rewind(41)
            bulk = await store.new_session()
            assert await bulk.append(*[{"role": "user", "content": "Hi"}] * 300) == 300
            await store.delete_session(bulk.id)
            await asyncio.gather(own.search("order"), own.events(), shared.history())

    with cluster.pgbouncer(server_connections=2) as port:
        url = postgres_url.replace(f":{cluster.port}/", f":{port}/")
        names = {"statement_cache_size": 0, "prepared_statement_name_func": lambda: f"s{uuid4()}"}
        engine = create_async_engine(with_driver(url), connect_args=names)
        await asyncio.gather(*(client(url if own_engine else engine, n) for n in range(5)))
        await engine.dispose()

    assert len(ledger) == 200
    assert await ledger.audit(postgres_url) == Audit()
