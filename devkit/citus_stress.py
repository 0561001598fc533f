"""The stress run on a Citus cluster, and the faults that only a cluster has."""

import asyncio
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from sqlalchemy import make_url

from devkit import citus, stress
from devkit.build import user
from devkit.pictures import picture, showing
from devkit.writers import until
from sessions import SessionExists, SessionNotFound, StorageError, Store

SHARDS = 12
# Each counts rows that a commit of several shards would leave if only a part of it were stored.
STRAYS = (
    "SELECT count(*) FROM (SELECT session FROM sessions_names OFFSET 0) n FULL JOIN "
    "(SELECT id FROM sessions_sessions WHERE deleted = 0 LIMIT 1e9) s ON id = session "
    "WHERE id IS NULL OR session IS NULL",
    "SELECT count(*) FROM sessions_events LEFT JOIN sessions_sessions ON id = session "
    "WHERE id IS NULL",
    "SELECT count(*) FROM sessions_attachments",
)
GUARDS = (
    "SELECT DISTINCT result FROM run_command_on_shards('sessions_events', "
    "$$SELECT count(*) FROM pg_trigger WHERE tgrelid = '%s'::regclass AND tgenabled = 'O'$$)"
)


async def persisting(call, done=()):
    """`done` are the errors which show that an earlier attempt was committed."""
    while True:
        with suppress(StorageError):
            with suppress(*done):
                return await call()
            return None
        await asyncio.sleep(0.05)


async def live_and_die(store, name):
    """A session's whole life, in the calls that write to several shards."""
    opened = partial(store.session, create=True, user_id=name)
    session, image = await persisting(partial(opened, name)), showing(picture(size=9_000))
    await persisting(partial(session.append, user("secret"), image, key="first"))
    await persisting(partial(session.fork, id=f"{name}-fork"), [SessionExists])
    fork = await persisting(partial(opened, f"{name}-fork"))
    await persisting(partial(session.redact, 1))
    await persisting(partial(store.delete_session, name, forks="keep"), [SessionNotFound])
    first, second = await persisting(fork.history)
    assert first.erased and second.payload == image
    await persisting(partial(store.delete_user, name))


@asynccontextmanager
async def busy(target, ledger):
    """Yields a wait for more work by 16 writers that retry by key, and 2 that fork and erase."""
    is_over, lives = asyncio.Event(), []

    async def write(session, writer):
        for number in count():
            await ledger.append_with_retries(session, writer, number)
            if is_over.is_set():
                return

    async def churn(name):
        for number in count():
            lives.append(await live_and_die(store, f"{name}{number}"))
            if is_over.is_set():
                return

    async def progress():
        appends, ended = len(ledger) + 100, len(lives) + 1
        await until(lambda: len(ledger) >= appends and len(lives) >= ended)

    async with Store(target) as store, asyncio.TaskGroup() as tasks:
        sessions = [await store.new_session() for _ in range(12)]
        for n in range(16):
            tasks.create_task(write(sessions[n % 12], f"w{n}"))
        for name in ("ann", "bob"):
            tasks.create_task(churn(name))
        await progress()
        yield progress
        is_over.set()
    assert citus.sql(target, *STRAYS).split() == ["0"] * len(STRAYS)


def rebalancing(spare):
    async def rebalance(target, ledger, scale, cluster):
        """a worker is added, and shards move to it, under 18 writers"""
        moving = "SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')"
        moved = f"SELECT count(*) FROM citus_shards WHERE nodename || ':' || nodeport = '{spare}'"
        async with busy(target, ledger) as progress:
            await asyncio.to_thread(citus.add_worker, target, spare)
            await asyncio.to_thread(citus.sql, target, moving)
            await progress()
        shards = int(citus.sql(target, moved))
        assert shards, "no shard moved"
        assert citus.sql(target, GUARDS) == "2", "a shard is no longer append-only"
        return shards

    return rebalance


def crashing(command):
    async def worker_crashes(target, ledger, scale, cluster):
        """a worker is killed and restarted, under 18 writers"""
        async with busy(target, ledger) as progress:
            for _ in range(scale):
                await asyncio.to_thread(subprocess.run, command, shell=True, check=True)
                await progress()
        return scale

    return worker_crashes


async def run_all(scale, spare, crash):
    """As `stress.run_all`. `spare` is a node to add, and `crash` a command that restarts one."""
    scenarios = [each for each in stress.ON_BOTH if each is not stress.full_disk]
    scenarios += [rebalancing(spare)] if spare else []
    scenarios += [crashing(crash)] if crash else []
    with tempfile.TemporaryDirectory() as folder:
        for scenario in scenarios:
            with citus.distributed_database(SHARDS, spare=spare) as target:
                # The library must insist on a durable commit even where the workers don't.
                lax = f"ALTER DATABASE {make_url(target).database} SET synchronous_commit = off"
                for node in citus.workers(target):
                    citus.sql(
                        citus.on_node(target, node), "SET citus.enable_ddl_propagation = off", lax
                    )
                yield await stress.run_on(target, "citus", scenario, Path(folder), scale, None)
