"""Search in a session of 100,000 messages, and in a user's 1,000 chats of 100.

    python -m benchmarks.search_speed [--quick] [sqlite] [postgresql]

The messages are LoCoMo's turns, repeated, each with an id of its own.
"""

import asyncio
import json
import subprocess
import sys
import time
from argparse import ArgumentParser
from itertools import cycle, islice
from statistics import median

from sqlalchemy import text

from benchmarks.timing import databases, race, row, table
from devkit.data import long_talks
from devkit.talks import questions_of, turns_of
from sessions import Store
from sessions.storage.location import Location

FIRST_SEARCH = """
import asyncio, json, sys, time
from sessions import Store
async def main(url, query, literal, is_one):
    async with Store(url) as store:
        session = await store.session("0")
        search, options = (session.search, {}) if is_one else (store.search, {"user_id": "ann"})
        start = time.perf_counter()
        assert await search(query, literal=literal, **options)
        print((time.perf_counter() - start) * 1000)
asyncio.run(main(*json.loads(sys.argv[1])))
"""
SIZES = {
    "sqlite": "SELECT sum(pgsize) FILTER (WHERE name LIKE '%sessions_index%'), sum(pgsize) "
    "FROM dbstat",
    "postgresql": "SELECT pg_total_relation_size('sessions_index'), "
    "sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables",
}


async def fill(store, sessions, each):
    turns = enumerate(cycle(turn for talk in long_talks() for turn in turns_of(talk)))
    for number in range(sessions):
        session = await store.new_session(str(number), user_id="ann")
        for start in range(0, each, 500):
            batch = list(islice(turns, min(500, each - start)))
            messages = [{**m, "content": f"{m['content']} REF{n}"} for n, (_, m, _) in batch]
            await session.append(*messages, created_at=batch[0][1][2])


def in_a_new_process(url, query, literal, is_one):
    command = [sys.executable, "-c", FIRST_SEARCH, json.dumps([url, query, literal, is_one])]
    return median(float(subprocess.check_output(command)) for _ in range(3))


async def share_of_disk(kind, url):
    """The index's size, against that of all else."""
    engine = Location(url, create=False, pool_size=1, timeout=30).engine()
    async with engine.connect() as connection:
        index, whole = (await connection.execute(text(SIZES[kind]))).one()
    await engine.dispose()
    return f"{index / (whole - index):.0%}"


async def measure(kind, url, sessions, each):
    questions = [question.text for talk in long_talks() for question in questions_of(talk)[:5]]
    asked = cycle(questions)
    async with Store(url) as store:
        await fill(store, sessions, each)
        start = time.perf_counter()
        await store.index()
        seconds = time.perf_counter() - start
        session = await store.session("0")

        async def search():
            if sessions == 1:
                return await session.search(next(asked))
            return await store.search(next(asked), user_id="ann")

        warm = (await race({"search": search}, rounds=len(questions)))["search"].median
    row(
        f"{kind}, {sessions:,} of {each:,} messages",
        seconds,
        await share_of_disk(kind, url),
        in_a_new_process(url, questions[0], False, sessions == 1),
        in_a_new_process(url, "campi", True, sessions == 1),
        warm,
    )


async def main(options):
    table("Sessions", "`index()`, s", "Added disk", "First search, ms", "Literal", "Later searches")
    scale = 20 if options.quick else 1
    for kind in options.kinds:
        with databases(kind) as new_database:
            for sessions, each in (
                (1, 100_000 // scale),
                (1_000 // scale, 100),
                (1_000 // scale, 20),
            ):
                await measure(kind, new_database(), sessions, each)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kinds", nargs="*", default=list(SIZES), metavar="DATABASE")
    parser.add_argument("--quick", action="store_true", help="a twentieth of the messages")
    asyncio.run(main(parser.parse_args()))
