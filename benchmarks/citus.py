"""What each call sends to a Citus cluster's workers, and how evenly sessions spread over them.

SESSIONS_TEST_CITUS=postgresql://... python -m benchmarks.citus [calls | spread] [--quick]
"""

import argparse
import asyncio
import secrets
import time
from collections import Counter
from itertools import cycle, islice
from statistics import median

import asyncpg

from benchmarks.timing import row, table
from devkit import citus
from devkit.build import assistant, user
from devkit.data import long_talks
from devkit.shards import watched
from devkit.talks import turns_of
from sessions import Compression, Memory, Store
from sessions.storage.catalog import LARGEST

SHARDS, TURNS = 32, 100
OWNERS = ["ann", *(f"user-{n}" for n in range(9))]  # with ten sessions each
GROWING = "sessions_events", "sessions_index", "sessions_sources"
COMPRESSION = Compression(max_tokens=8_000)
QUESTION = "What did I say about my family and the summer?"


def talks():
    for talk in long_talks():
        yield [(user, assistant)[n % 2](m["content"]) for n, (_, m, _) in enumerate(turns_of(talk))]


async def turn(store, id):
    session = await store.session(id, user_id="ann")
    await session.append(user(QUESTION))
    await session.append(assistant("Not much."), context=await session.prepare(model="gpt-5"))


async def traffic_of_calls(url):
    async with watched(url) as (engine, traffic), Store(engine, compression=COMPRESSION) as store:

        async def show(name, call):
            traffic.clear()
            result = await call
            row(name, traffic.statements, traffic.shards, traffic.two_phase_commits)
            return result

        table("Sent to the workers", "Statements", "Shards", "Two-phase commits")
        await show("new_session", store.new_session("new", user_id="ann"))
        await show("session, first time", store.session("0"))
        await turn(store, "0")
        session = await show("session, again", store.session("0"))
        await show("append", session.append(user(QUESTION)))
        context = await show("prepare", session.prepare(model="gpt-5"))
        assert context.recalled
        await show("append(context=)", session.append(assistant("Little."), context=context))
        await show("history", session.history(limit=20))
        await show("search", session.search(QUESTION))
        await show("rewind", session.rewind(undo=1))
        await show("compress", session.compress())
        fork = await show("fork", session.fork())
        await show("redact", fork.redact(2))
        await show("list_sessions", store.list_sessions(user_id="ann", limit=20))
        await show("store.search", store.search(QUESTION, user_id="ann"))
        wide = await store.session("1", memory=Memory(scope="user"))
        for _ in range(2):
            await wide.append(user(QUESTION))
            await show('prepare, scope="user"', wide.prepare(model="gpt-5"))
        await show("delete_session", store.delete_session("new"))
        await show("delete_user, of 11 sessions", store.delete_user("ann"))


async def calls():
    with citus.distributed_database(SHARDS) as url:
        async with Store(url, compression=COMPRESSION) as store:
            messages = text = 0
            empty = bytes_of(url, *GROWING)
            for number, talk in enumerate(islice(cycle(talks()), 10 * len(OWNERS))):
                session = await store.new_session(str(number), user_id=OWNERS[number // 10])
                await session.append(*talk)
                await session.prepare(model="gpt-5")
                messages += len(talk)
                text += sum(len(message["content"].encode()) for message in talk)
            await store.index()
            used = bytes_of(url, *GROWING) - empty
            print(f"A message of {text / messages:.0f} bytes takes {used / messages:.0f}.")
            times = []
            for _ in range(TURNS):
                start = time.perf_counter()
                await turn(store, "2")
                times.append(1000 * (time.perf_counter() - start))
            print(f"The median turn takes {median(times):.1f} ms.")
        await traffic_of_calls(url)


def bytes_of(url, *tables):
    sizes = (f"citus_total_relation_size('{name}')" for name in tables)
    return int(citus.sql(url, f"SELECT {' + '.join(sizes)}"))


async def spread(count):
    """The rows are copied in, with ids drawn as `catalog.add` draws them."""
    with citus.distributed_database(SHARDS) as url:
        async with Store(url) as store:
            await store.new_session("chat-0", user_id="user-0")
        connection = await asyncpg.connect(url)
        like = dict(await connection.fetchrow("SELECT * FROM sessions_sessions"))
        keys = {n: secrets.randbelow(LARGEST - 1) + 1 for n in range(1, count)}
        own = (
            {"id": k, "name": f"chat-{n}", "user_id": f"user-{n // 10}"} for n, k in keys.items()
        )
        for name, columns, records in (
            ("sessions_sessions", list(like), (tuple((like | each).values()) for each in own)),
            ("sessions_names", None, ((f"chat-{n}", "", key) for n, key in keys.items())),
        ):
            await connection.copy_records_to_table(name, columns=columns, records=records)

        table(f"{count:,} sessions", "Fewest", "Most", "Most, over the mean")
        for name in ("sessions_sessions", "sessions_names"):
            found = await connection.fetch(
                "SELECT nodename || nodeport, result::int FROM citus_shards JOIN "
                f"run_command_on_shards('{name}', 'SELECT count(*) FROM %s') USING (shardid)"
            )
            workers = Counter()
            for worker, rows in found:
                workers[worker] += rows
            for each, counts in ("shard", [n for _, n in found]), ("worker", workers.values()):
                excess = max(counts) * len(counts) / count - 1
                row(f"{name}, on a {each}", min(counts), max(counts), f"{excess:.1%}")
        await connection.close()
        used = bytes_of(url, "sessions_sessions", "sessions_names")
        print(f"A session's own rows take {used / count:.0f} bytes.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["calls", "spread"])
    parser.add_argument("--quick", action="store_true", help="a hundredth of the sessions")
    given = parser.parse_args()
    if not citus.URL:
        parser.error(citus.HOW_TO_GET)
    if given.part != "spread":
        asyncio.run(calls())
    if given.part != "calls":
        asyncio.run(spread(10_000 if given.quick else 1_000_000))
