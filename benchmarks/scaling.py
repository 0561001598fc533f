"""Whether cost grows with the log, and what the library takes in memory and on disk.

python -m benchmarks.scaling [--quick]
"""

import argparse
import asyncio
import json
from pathlib import Path

from benchmarks.timing import (
    after_restart,
    databases,
    endless_messages,
    race,
    row,
    support_messages,
    table,
)
from devkit import data
from devkit.sql import scalar
from sessions import Compression, Store, Truncate

BUDGET, BATCH = 8_000, 5_000
SIZE_QUERIES = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    "postgresql": "SELECT pg_total_relation_size('sessions_events')",
}


async def filled(store, size, compression):
    """Every size ends with the same thousand messages, so that turns have equal work to do."""
    session = await store.new_session()
    prompt, *messages = support_messages(BATCH + 1)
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
    users, replies = endless_messages("user"), endless_messages("assistant")

    async def run():
        await session.append(next(users))
        await session.context(budget=BUDGET)
        await session.append(next(replies))

    return run


def resume(store, session):
    async def run():
        await (await store.session(session.id)).context(budget=BUDGET)

    return after_restart(store, run)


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
                ratio = long.median / short.median
                row(job, kind, state, short.median, long.median, ratio)


async def disk_use(kind, new_database):
    for name, messages in (
        ("airline", support_messages(10_000)),
        ("coding", [message for message, _ in data.coding()] * 5),
        ("chinese", [message for talk in data.conversations("chinese") for message in talk] * 4),
    ):
        url = new_database()
        async with Store(url) as store:
            session = await store.new_session(format="anthropic" if name == "coding" else "openai")
            await session.append(*messages)
        size = sum(len(json.dumps(message, ensure_ascii=False).encode()) for message in messages)
        row(name, kind, size // len(messages), await scalar(url, SIZE_QUERIES[kind]) / size)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


async def memory_use(url, count):
    messages = support_messages(7)[1:]

    async def use_a_session():
        session = await store.new_session()
        await session.append(*messages)
        await session.context()

    async with Store(url) as store:
        row(0, resident_megabytes())
        for done in range(50, count + 1, 50):
            await asyncio.gather(*(use_a_session() for _ in range(50)))
            if done % (count // 4) == 0:
                row(f"{done:,}", resident_megabytes())


async def main(quick):
    messages, sessions = (10_000, 1_000) if quick else (1_000_000, 100_000)
    table("Sessions touched, on SQLite", "Resident MiB")
    with databases("sqlite") as new_database:
        await memory_use(new_database(), sessions)
    table("In ms", "Database", "Compression", "At 1,000", f"At {messages:,}", "Ratio")
    for kind in SIZE_QUERIES:
        with databases(kind) as new_database:
            await growth(kind, new_database, messages)
    table("Conversations", "Database", "Bytes of JSON a message", "Size on disk ÷ JSON")
    for kind in SIZE_QUERIES:
        with databases(kind) as new_database:
            await disk_use(kind, new_database)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a hundredth of the sizes")
    asyncio.run(main(**vars(parser.parse_args())))
