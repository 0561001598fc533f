"""Load and faults on both databases. Each scenario returns the number of faults that it caused.

After each one the database is read afresh and compared with what the writers were told.
"""

import asyncio
import os
import random
import resource
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from devkit.postgres import Cluster
from devkit.writers import Audit, Ledger, exit_codes, processes, start, until
from sessions import Compression, StorageError, Store

MAX_FILE_BYTES = 17 * 2**20  # PostgreSQL needs 16 MiB for a segment of its log


async def write_in_process(target, ledger, writer, appends, ready):
    ready.wait()
    async with Store(target, compression=Compression(threshold=20)) as store:
        await ledger.write(await store.session("shared", create=True), writer, appends)


async def many_processes(target, ledger, scale, cluster):
    """8 processes on one session, from an empty database"""
    ready = processes.Barrier(8)
    started = [
        start(write_in_process, target, ledger, f"p{n}", 10 * scale, ready) for n in range(8)
    ]
    assert await exit_codes(started) == [0] * 8
    return 0


async def many_tasks(target, ledger, scale, cluster):
    """1,000 tasks on 50 sessions, from 4 threads"""
    store = Store(target)

    async def run_tasks(thread):
        sessions = [await store.session(f"s{n}", create=True) for n in range(50)]
        await asyncio.gather(
            *(ledger.write(sessions[n % 50], f"t{thread}-{n}", scale) for n in range(250))
        )

    await asyncio.gather(*(asyncio.to_thread(asyncio.run, run_tasks(n)) for n in range(4)))
    return 0


async def killed_writers(target, ledger, scale, cluster):
    """SIGKILL at random moments, with compression on"""
    chance = random.Random(1)
    for round in range(2 * scale):
        goal, ready = len(ledger) + chance.randint(5, 30), processes.Barrier(2)
        started = [
            start(write_in_process, target, ledger, f"r{round}-{n}", None, ready) for n in range(2)
        ]
        await until(lambda goal=goal: len(ledger) >= goal)
        for process in started:
            await asyncio.sleep(chance.uniform(0, 0.02))
            process.kill()
        assert await exit_codes(started) == [-9, -9]
    return 4 * scale


async def cancellations(target, ledger, scale, cluster):
    """appends and reads cancelled at random, with a pool of 2"""
    chance, cancelled = random.Random(2), 0
    async with Store(target, pool_size=2) as store:
        sessions = [await store.new_session() for _ in range(4)]
        for round in range(25 * scale):
            calls = [ledger.append(each, "w", round) for each in sessions]
            calls += [each.history(limit=4) for each in sessions]
            tasks = [asyncio.create_task(call) for call in calls]
            for task in chance.sample(tasks, len(tasks)):
                await asyncio.sleep(chance.choice([0, 0, 0, 0.001]))
                cancelled += task.cancel()
            for task in tasks:
                with suppress(asyncio.CancelledError):
                    await task
            for each in sessions:
                await ledger.append(each, "next", round)
    return cancelled


async def fill(store, ledger, make_room):
    session, failed = await store.new_session(), 0
    for number in range(MAX_FILE_BYTES // 2**17):
        try:
            await ledger.append(session, "w", number, os.urandom(2**17).hex())
        except StorageError:
            if (failed := failed + 1) == 3:
                break
    assert failed == 3, "the disk never filled"
    await session.history(limit=2)
    await make_room()
    await ledger.append(session, "after", 0, os.urandom(2**17).hex())


async def fill_sqlite(target, ledger):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES // 3, usual[1]))
    async with Store(target) as store:
        await fill(
            store,
            ledger,
            lambda: asyncio.to_thread(resource.setrlimit, resource.RLIMIT_FSIZE, usual),
        )


async def full_disk(target, ledger, scale, cluster):
    """the files can't grow, and then can"""
    if cluster is None:
        assert await exit_codes([start(fill_sqlite, target, ledger)]) == [0]
        return 3
    await restart(cluster, "fast", MAX_FILE_BYTES)
    async with Store(target) as store:
        await fill(store, ledger, lambda: restart(cluster, "fast"))
    return 3


async def restart(cluster, mode, largest_file=None):
    await asyncio.to_thread(cluster.stop, mode)
    await asyncio.to_thread(cluster.start, largest_file)


async def server_restarts(target, ledger, scale, cluster):
    """the server crashes or stops under 16 writers that retry by key"""
    is_over = asyncio.Event()

    async def write(session, writer):
        for number in count():
            await ledger.append_with_retries(session, writer, number)
            if is_over.is_set():
                return

    async with Store(target) as store, asyncio.TaskGroup() as writers:
        sessions = [await store.new_session() for _ in range(8)]
        for n in range(16):
            writers.create_task(write(sessions[n % 8], f"w{n}"))
        modes = ["immediate", "fast", "immediate", "immediate"][: scale + 1]
        for mode in modes:
            goal = len(ledger) + 100
            await until(lambda goal=goal: len(ledger) >= goal)
            await restart(cluster, mode)
        is_over.set()
    return len(modes)


ON_BOTH = (many_processes, many_tasks, killed_writers, cancellations, full_disk)


class Result(NamedTuple):
    database: str
    scenario: str
    description: str
    appends: int
    seconds: float
    faults: int
    audit: Audit


async def run_scenario(scenario, folder, scale, cluster):
    database = "postgresql" if cluster else "sqlite"
    target = cluster.new_database() if cluster else str(folder / f"{scenario.__name__}.db")
    return await run_on(target, database, scenario, folder, scale, cluster)


async def run_on(target, database, scenario, folder, scale, cluster):
    name = scenario.__name__
    ledger, began = Ledger(folder / f"{name}.{database}"), time.perf_counter()
    faults = await scenario(target, ledger, scale, cluster)
    seconds = time.perf_counter() - began
    audit = await ledger.audit(target)
    return Result(database, name, scenario.__doc__, len(ledger), seconds, faults, audit)


async def run_all(scale):
    """Yields the result of each scenario on each database. `scale` multiplies the load."""
    # The library must insist on a durable commit even where the server doesn't.
    with tempfile.TemporaryDirectory() as folder, Cluster(synchronous_commit="off") as cluster:
        for scenario in ON_BOTH:
            yield await run_scenario(scenario, Path(folder), scale, None)
        for scenario in (*ON_BOTH, server_restarts):
            yield await run_scenario(scenario, Path(folder), scale, cluster)
