"""Whether cost grows with the log, and what the library takes in memory, on disk and to import.

python -m benchmarks.scaling [--messages 1000000] [--sessions 100000]
"""

import argparse
import asyncio
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.floors import floor
from benchmarks.timing import cold, databases, race, real_messages, row, spoken, table
from devkit import data
from devkit.sql import scalar
from sessions import Compression, Store, Truncate

BUDGET, BATCH = 8_000, 5_000
SIZES = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    "postgresql": "SELECT pg_total_relation_size('{}')",
}


async def filled(store, size, compression):
    """Whatever its size, it ends with the same thousand messages, so the turns do equal work."""
    session = await store.new_session()
    prompt, *messages = real_messages(BATCH + 1)
    await session.append(prompt)
    for _ in range(size // BATCH):
        await session.append(*messages)
        if compression:
            await session.compress(Truncate(keep=50))
    await session.append(*messages[:900])
    session = await store.session(session.id, compression=compression)
    for message in messages[900:1_000]:
        await session.append(message)
    return session


def turn(session):
    users, replies = spoken("user"), spoken("assistant")

    async def run():
        await session.append(next(users))
        await session.context(budget=BUDGET)
        await session.append(next(replies))

    return run


def resume(store, session):
    async def run():
        await (await store.session(session.id)).context(budget=BUDGET)

    return cold(store, run)


async def growth(kind, new_database, size):
    for compression in (None, Compression(max_tokens=6_000)):
        async with Store(new_database()) as small, Store(new_database()) as large:
            pairs = [
                (small, await filled(small, 0, compression)),
                (large, await filled(large, size, compression)),
            ]
            for job, rivals in (
                ("A cold resume", [resume(*pair) for pair in pairs]),
                ("A turn", [turn(session) for _, session in pairs]),
            ):
                short, long = (await race(dict(enumerate(rivals)), rounds=40, each=10)).values()
                state = "on" if compression else "off"
                row(
                    job,
                    kind,
                    state,
                    short.median,
                    long.median,
                    long.median / short.median,
                    long.p99,
                )


async def disk(kind, new_database):
    for name, messages in (
        ("airline", real_messages(10_000)),
        ("coding", [message for message, _ in data.coding()] * 5),
        ("chinese", [message for talk in data.conversations("chinese") for message in talk] * 4),
    ):
        url = new_database()
        async with Store(url) as store:
            session = await store.new_session(format="anthropic" if name == "coding" else "openai")
            await session.append(*messages)
        size = sum(len(json.dumps(message, ensure_ascii=False).encode()) for message in messages)
        cells = [await scalar(url, SIZES[kind].format("sessions_events")) / size]
        if name == "chinese":
            async with floor(url := new_database()) as least:
                await least.append(0, *messages)
            cells.append(await scalar(url, SIZES[kind].format("keyed")) / size)
        row(name, kind, size // len(messages), *cells)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


async def touch(url, count):
    messages = real_messages(7)[1:]

    async def one():
        session = await store.new_session()
        await session.append(*messages)
        await session.context()

    async with Store(url) as store:
        row(0, resident_megabytes())
        for done in range(50, count + 1, 50):
            await asyncio.gather(*(one() for _ in range(50)))
            if done % (count // 4) == 0:
                row(f"{done:,}", resident_megabytes())


async def imports():
    def running(code):
        return lambda: asyncio.to_thread(subprocess.run, [sys.executable, "-c", code], check=True)

    codes = ("pass", "import sessions", "from sessions import Store", "import agents")
    for code, times in (await race({code: running(code) for code in codes}, rounds=5)).items():
        row(f"`{code}`", times.median)


async def main(messages=1_000_000, sessions=100_000):
    table("Sessions touched, on SQLite", "Resident MiB")
    with databases("sqlite") as new_database:
        await touch(new_database(), sessions)
    table("In ms", "Database", "Compression", "At 1,000", f"At {messages:,}", "Ratio", "p99")
    for kind in SIZES:
        with databases(kind) as new_database:
            await growth(kind, new_database, messages)
    table("Conversations", "Database", "Bytes of JSON a message", "Size on disk ÷ JSON", "Floor")
    for kind in SIZES:
        with databases(kind) as new_database:
            await disk(kind, new_database)
    table("A new process that runs", "ms")
    await imports()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--sessions", type=int, default=100_000)
    asyncio.run(main(**vars(parser.parse_args())))
