"""Crashes, broken connections and cancellation. The stress run adds them under load."""

import asyncio
import os
import random
import signal
import types
from contextlib import asynccontextmanager, suppress
from itertools import count

import pytest
from sqlalchemy import make_url

from devkit import stress
from devkit.build import assistant, user
from devkit.writers import Audit, exit_codes, start
from sessions import Compression, StorageError, Store
from sessions.storage.postgres.driver import Postgres
from sessions.storage.sqlite.driver import SQLite
from tests.production.tools import sql
from tests.support.chat import payloads, small_talk, texts
from tests.support.rules import assert_valid

on_postgresql = pytest.mark.parametrize("target", ["postgresql"], indirect=True)


async def test_the_short_stress_run_loses_nothing(cluster):
    results = [result async for result in stress.run_all(scale=1)]
    assert [result for result in results if result.audit != Audit()] == []
    assert len(results) == 11


async def compress_until_killed(target, id, trips):
    """Dies just after that many trips to the database, or in the compressor."""
    left = count(trips, -1)

    def step(*_):
        if next(left) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return "They talked about the trip."

    def counted(trip):
        async def method(self, work, **options):
            result = await trip(self, work, **options)
            step()
            return result

        return method

    async with Store(target, compression=Compression(compressor=step)) as store:
        session = await store.session(id)
        SQLite.in_thread, Postgres._guarded = (
            counted(SQLite.in_thread),
            counted(Postgres._guarded),
        )
        await session.compress()


async def test_a_kill_at_each_step_leaves_a_whole_checkpoint_or_none(store, target):
    messages, outcomes = small_talk(15), set()
    for trips in count():
        await (await store.new_session(str(trips))).append(*messages)
        [code] = await exit_codes([start(compress_until_killed, target, str(trips), trips)])

        session = await store.session(str(trips))
        await session.label("no lock is left")
        context, checkpoints = await session.context(), await session.checkpoints()
        assert await payloads(session) == messages
        assert_valid("openai", context.request(), strict=True)
        assert context.summary == ("They talked about the trip." if checkpoints else None)
        outcomes.add((code, len(checkpoints)))
        if code != -signal.SIGKILL:
            break
    assert outcomes == {(-signal.SIGKILL, 0), (-signal.SIGKILL, 1), (0, 1)}


@pytest.mark.parametrize("action", ["UPDATE ON sessions_sessions", "INSERT ON sessions_events"])
@pytest.mark.one_server
async def test_a_failed_write_leaves_no_part_of_a_checkpoint(session, engine, action):
    await session.append(*small_talk(15))
    before = await session.context()
    trigger = f"CREATE TRIGGER fail AFTER {action} FOR EACH ROW"
    if engine.dialect.name == "sqlite":
        await sql(engine, f"{trigger} BEGIN SELECT RAISE(FAIL, 'no'); END")
        mend = "DROP TRIGGER fail"
    else:
        function = "fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END'"
        await sql(engine, f"CREATE FUNCTION {function}", f"{trigger} EXECUTE FUNCTION fail()")
        mend = "DROP FUNCTION fail CASCADE"

    with pytest.raises(StorageError):
        await session.compress()

    assert (await session.context()).messages == before.messages
    await sql(engine, mend)
    assert (await session.compress()).seq == 31


async def check_nothing_is_held(engine):
    if engine.dialect.name == "sqlite":
        await sql(engine, "UPDATE sessions_sessions SET head = head")
        return
    locks = (
        "SELECT mode FROM pg_locks JOIN pg_stat_activity USING (pid) "
        "WHERE application_name = 'ours' AND datname = current_database()"
    )
    async with asyncio.timeout(20):
        while await sql(engine, locks):
            await asyncio.sleep(0.02)


def named(target):
    return f"{target}?application_name=ours"


async def test_cancelled_calls_leave_no_connection_or_lock_held(target, engine, ledger):
    chance = random.Random(3)
    async with Store(named(target), pool_size=2) as store:
        session = await store.new_session()
        for round in range(25):
            calls = [ledger.append(session, f"w{n}", round) for n in range(4)]
            calls += [session.context(), session.history(), session.events(), session.state()]
            tasks = [asyncio.create_task(call) for call in calls]
            for task in chance.sample(tasks, len(tasks)):
                await asyncio.sleep(chance.choice([0, 0, 0.001]))
                task.cancel()
            outcomes = await asyncio.gather(*tasks, return_exceptions=True)
            assert not [each for each in outcomes if isinstance(each, Exception)]

        await check_nothing_is_held(engine)
        await asyncio.gather(ledger.append(session, "next", 0), session.history())
    assert await ledger.audit(target) == Audit()


async def test_a_cancelled_append_is_never_stored_after_a_later_one(target, engine):
    async with Store(target) as store:
        session = await store.new_session("chat")
        async with engine.begin() as connection:
            await (await store.using(connection).session("chat")).append(user("holder"))
            with pytest.raises(TimeoutError):
                # By then SQLite tries for the lock so rarely that a second connection would win.
                await asyncio.wait_for(session.append(user("cancelled")), 0.35)
            later = asyncio.create_task(session.append(user("later")))
            await asyncio.sleep(0.01)
        await later
    async with Store(target) as store:
        assert (await texts(await store.session("chat")))[-1] == "later"


async def test_appends_that_time_out_behind_a_lock_leave_connections_for_reads(target, engine):
    async with Store(target, pool_size=3) as store:
        session = await store.new_session("chat")
        async with engine.begin() as connection:
            await (await store.using(connection).session("chat")).append(user("holder"))
            for _ in range(6):
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(session.append(user("hasty")), 0.02)
            assert await asyncio.wait_for(texts(session), 10) == []


async def test_closing_waits_for_the_appends_under_way(target):
    store = Store(target)
    session = await store.new_session("chat")
    appends = [asyncio.create_task(session.append(user(text))) for text in "abc"]
    await asyncio.sleep(0)
    await store.close()

    assert all(each.done() for each in appends)
    async with Store(target) as reopened:
        assert await texts(await reopened.session("chat")) == ["a", "b", "c"]


@types.coroutine
def cancelled_at(call, awaits):
    """Run a call, with its task cancelled as it suspends after that many other times."""
    advance = call.send, None
    for passed in count():
        try:
            waited_for = advance[0](advance[1])
        except StopIteration:
            return
        if passed == awaits:
            asyncio.current_task().cancel()
        try:
            advance = call.send, (yield waited_for)
        except BaseException as error:
            advance = call.throw, error


CALLS = {
    "append": lambda store, session: session.append(user("a"), assistant("b"), key="k"),
    "prepare": lambda store, session: session.prepare(budget=300),
    "rewind": lambda store, session: session.rewind(4, summarize=True),
    "fork": lambda store, session: session.fork(4),
    "rollover": lambda store, session: session.rollover(),
    "search": lambda store, session: session.search("tram"),
    "redact": lambda store, session: session.redact(3),
    "state": lambda store, session: session.update_state({"a": 1}),
}


async def test_every_call_can_be_cancelled_at_every_await(store, target, engine, caplog):
    async def attempt(call, cold, id):
        await call(cold, await cold.session(id))

    for name, call in CALLS.items():
        for awaits in count():
            id = f"{name} {awaits}"
            await (await store.new_session(id)).append(*small_talk(10))
            # With one connection, a call that kept it would stop the next.
            cold = Store(named(target), pool_size=1, compression=Compression(threshold=21))
            task = asyncio.ensure_future(awaited(cancelled_at(attempt(call, cold, id), awaits)))
            await asyncio.wait([task])

            session = await cold.session(id)
            await session.append(user("next"), assistant("reply"))
            assert_valid("openai", (await session.context()).request(), strict=True)
            assert len(await session.history()) in (6, 22, 24)
            await check_nothing_is_held(engine)
            await cold.close()
            if not task.cancelled():
                task.result()
                break
        assert awaits > 2
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def awaited(call):
    await call


@on_postgresql
async def test_connections_dropped_while_idle_are_replaced_unnoticed(target, engine, caplog):
    async with Store(named(target)) as store:
        session = await store.new_session()
        for call in (session.history, lambda: session.append(user("hi")), session.fork):
            await asyncio.gather(*(session.history() for _ in range(20)))
            dropped = await sql(
                engine,
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE application_name = 'ours' AND datname = current_database()",
            )
            assert dropped
            await call()
        assert await texts(session) == ["hi"]
    assert not caplog.records


@asynccontextmanager
async def relay(target):
    """A URL that leads to the server, and `cut`, for breaking the line at a write."""
    url = make_url(target)
    cut = types.SimpleNamespace(at=None, after=b"marked", stays_down=False, is_down=False)

    async def serve(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(url.host, url.port)
        is_sent = False

        def passes(direction, data):
            nonlocal is_sent
            is_sent |= cut.after in data
            if is_sent and cut.at == direction:
                cut.at, cut.is_down = None, cut.stays_down
                return False
            return not cut.is_down

        async def pump(direction, reader, writer):
            with suppress(OSError):
                while (data := await reader.read(2**16)) and passes(direction, data):
                    writer.write(data)
            to_client.close()
            to_server.close()

        await asyncio.gather(
            pump("request", from_client, to_server), pump("reply", from_server, to_client)
        )

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield url.set(port=server.sockets[0].getsockname()[1]), cut


@on_postgresql
@pytest.mark.parametrize("direction", ["request", "reply"])
async def test_an_append_whose_connection_breaks_is_stored_once(target, direction):
    async with relay(target) as (url, cut), Store(url) as store:
        session = await store.new_session()
        await session.append(user("first"))
        cut.at = direction

        assert await session.append(user("marked")) == 2

        assert cut.at is None
        assert await texts(session) == ["first", "marked"]


@on_postgresql
@pytest.mark.parametrize("direction", ["request", "reply"])
async def test_an_append_of_unknown_fate_says_so_and_is_retried_by_key(target, direction):
    async with relay(target) as (url, cut), Store(url) as store:
        session = await store.new_session()
        await session.append(user("first"))
        cut.at, cut.stays_down = direction, True

        with pytest.raises(StorageError, match=r"may have been committed.*same key"):
            await session.append(user("marked"), key="k")

        cut.is_down = False
        assert await session.append(user("marked"), key="k") == 2
        assert await texts(session) == ["first", "marked"]


@on_postgresql
@pytest.mark.parametrize("direction", ["request", "reply"])
async def test_an_undo_whose_connection_breaks_takes_back_one_turn(target, direction):
    async with relay(target) as (url, cut), Store(url) as store:
        session = await store.new_session()
        for message in small_talk(3):
            await session.append(message)
        cut.at, cut.after = direction, b'"rewound"'

        rewind = await session.rewind(undo=1)

        assert cut.at is None
        assert (rewind.seq, rewind.to) == (7, 4)
        assert await payloads(session) == small_talk(2)
