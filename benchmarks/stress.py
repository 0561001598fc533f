"""Load and faults on both databases: `python -m benchmarks.stress [--quick]`.

After each scenario the database is read afresh and compared with what the writers were told. The
exit status is 1 if any append was lost, doubled, half written or out of its writer's order.
"""

import argparse
import asyncio
import os
import random
import resource
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from sessions import Compression, StorageError, Store
from tests.support.postgres import Cluster
from tests.support.writers import Ledger, exit_codes, processes, start, until

FULL_AT = 17 * 2**20  # bytes to a file; PostgreSQL needs 16 MiB for a segment of its log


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

    async def crowd(thread):
        sessions = [await store.session(f"s{n}", create=True) for n in range(50)]
        await asyncio.gather(
            *(ledger.write(sessions[n % 50], f"t{thread}-{n}", scale) for n in range(250))
        )

    await asyncio.gather(*(asyncio.to_thread(asyncio.run, crowd(n)) for n in range(4)))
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
    for number in range(FULL_AT // 2**17):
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
    resource.setrlimit(resource.RLIMIT_FSIZE, (FULL_AT // 3, usual[1]))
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
    await restart(cluster, "fast", FULL_AT)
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
            await ledger.insist(session, writer, number)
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


async def report(scenario, folder, scale, cluster):
    """Run a scenario and print its line. Returns whether the database was as acknowledged."""
    database = "postgresql" if cluster else "sqlite"
    target = cluster.new_database() if cluster else str(folder / f"{scenario.__name__}.db")
    ledger, began = Ledger(folder / f"{scenario.__name__}.{database}"), time.perf_counter()
    faults = await scenario(target, ledger, scale, cluster)
    rate = len(ledger) / (time.perf_counter() - began)
    audit = await ledger.audit(target)
    figures = "".join(f"{figure:>11,}" for figure in (len(ledger), round(rate), faults, *audit))
    print(f"{database:<11}{scenario.__name__:<16}{figures}  {scenario.__doc__}", flush=True)
    return not any(audit)


async def main(scale):
    columns = ("appends", "a second", "faults", "lost", "doubled", "torn", "disordered")
    print(" " * 27 + "".join(f"{name:>11}" for name in columns))
    # The library must insist on a durable commit even where the server doesn't.
    with tempfile.TemporaryDirectory() as folder, Cluster(synchronous_commit="off") as cluster:
        runs = [(each, None) for each in ON_BOTH]
        runs += [(each, cluster) for each in (*ON_BOTH, server_restarts)]
        return all([await report(each, Path(folder), scale, server) for each, server in runs])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the load")
    sys.exit(0 if asyncio.run(main(1 if parser.parse_args().quick else 10)) else 1)
