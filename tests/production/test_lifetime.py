"""A module-level Store in scripts, threads, test suites and forked workers."""

import asyncio
import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from devkit.build import user
from devkit.writers import Audit, exit_codes, start, until
from sessions import StorageError, Store
from sessions.storage.sqlite.driver import SQLite
from tests.production.tools import python, sql
from tests.support.chat import texts

NEVER_CLOSED = """
import asyncio, sys
from sessions import Store

store = Store(sys.argv[1])

async def main(store):
    session = await store.session("chat", create=True)
    await asyncio.gather(session.append({"role": "user", "content": "hi"}), session.history())
    print(len(await session.history()))

asyncio.run(main(store))
asyncio.run(main(Store(sys.argv[1])))
closed = asyncio.new_event_loop()
closed.run_until_complete(main(store))
closed.close()
loop = asyncio.new_event_loop()
loop.run_until_complete(main(store))
"""

FORKING = """
import asyncio, os, sys
from sessions import Store

store = Store(sys.argv[1])

async def say(text):
    await (await store.session("chat", create=True)).append({"role": "user", "content": text})

async def child(to_parent, from_parent):
    await say("child")
    os.write(to_parent, b".")
    os.read(from_parent, 1)
    await say("child, once the parent has closed")
    os._exit(0)

async def main():
    await say("parent")
    up, down = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        try:
            asyncio.run(child(up[1], down[0]))
        finally:
            os._exit(1)
    os.close(up[1])
    os.read(up[0], 1)
    await say("parent again")
    await store.close()
    os.write(down[1], b".")
    assert os.waitpid(pid, 0)[1] == 0

asyncio.run(main())
"""


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_store_and_its_handles_serve_one_event_loop_after_another(target, in_memory):
    store = Store(":memory:" if in_memory else target)
    session = asyncio.run(store.new_session())

    assert [asyncio.run(session.append(user("hi"))) for _ in range(3)] == [1, 2, 3]


def test_threads_share_a_store_from_its_first_open(target, ledger):
    store, ready = Store(target), threading.Barrier(6)

    async def write(name):
        ready.wait()
        await ledger.write(await store.session("chat", create=True), name, 15)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(asyncio.run, [write(f"t{n}") for n in range(6)]))

    assert len(ledger) == 90
    assert asyncio.run(ledger.audit(target)) == Audit()


def test_a_script_that_never_closes_its_store_exits_quietly(target):
    done = python("-c", NEVER_CLOSED, target)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["1", "2", "3", "4"], "")


async def test_a_forked_child_and_its_parent_both_keep_what_they_write(target):
    done = python("-W", "ignore::DeprecationWarning", "-c", FORKING, target)
    assert (done.returncode, done.stderr) == (0, "")

    async with Store(target) as store:
        said = await texts(await store.session("chat"))
    assert said == ["parent", "child", "parent again", "child, once the parent has closed"]


async def fork_inside_a_transaction(path):
    async def child():
        with pytest.raises(StorageError, match="spawn"):
            await Store(path).new_session()

    def fork_and_wait():
        if not (pid := os.fork()):
            try:
                asyncio.run(child())
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(pid, 0)[1] == 0

    async with Store(path) as store:
        session = await store.new_session()
        append = SQLite.append

        async def interrupted(self, claims):
            won = await append(self, claims)
            fork_and_wait()
            return won

        SQLite.append = interrupted
        await session.append(*[user("kept")] * 300)  # so many are stored under the lock
        assert len(await session.history()) == 300


async def test_a_child_forked_inside_a_transaction_is_refused_and_harms_nothing(tmp_path):
    assert await exit_codes([start(fork_inside_a_transaction, tmp_path / "chat.db")]) == [0]


async def test_closing_finishes_the_appends_under_way_and_a_later_call_reopens(store, session):
    appends = [asyncio.create_task(session.append(user(str(n)))) for n in range(20)]
    await asyncio.sleep(0)
    await store.close()

    assert await asyncio.gather(*appends) == list(range(1, 21))
    assert await session.append(user("later")) == 21


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
def test_a_new_loop_for_each_request_does_not_pile_up_connections(target, cluster):
    store = Store(f"{target}?application_name=piled")
    for _ in range(5):
        with closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(store.new_session())

    assert len(asyncio.run(store.list_sessions())) == 5
    held = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'piled'"
    asyncio.run(until(lambda: cluster.sql(held) == "0"))


async def test_a_dropped_store_gives_up_its_connections(tmp_path, caplog):
    store = Store(tmp_path / "chat.db")
    store.itself = store
    await store.new_session()
    assert (tmp_path / "chat.db-wal").exists()

    del store
    gc.collect()

    await until(lambda: not (tmp_path / "chat.db-wal").exists())
    assert not caplog.records


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
async def test_pool_size_bounds_the_connections(target, engine):
    async with Store(f"{target}?application_name=counted", pool_size=3) as store:
        session = await store.new_session()
        await asyncio.gather(*(session.history() for _ in range(50)))
        held = await sql(engine, "SELECT 1 FROM pg_stat_activity WHERE application_name='counted'")
    assert len(held) == 3
