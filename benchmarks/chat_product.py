"""What a chat product asks of its store."""

import argparse
import asyncio
import base64
import random
import time
from functools import partial
from statistics import median

from sqlalchemy import text
from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.timing import databases, row, table
from devkit.build import assistant, user
from devkit.pictures import showing
from sessions import Store

USERS_SESSIONS = 200
USAGE = {"prompt_tokens": 900, "completion_tokens": 90, "model": "gpt-5"}
# Empty sessions of other users, ten each, under keys in no order.
OTHERS = """
WITH RECURSIVE n (i) AS
    (SELECT CAST({first} AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {last})
INSERT INTO sessions_sessions (id, head, active_at, erasure_count, erased_through, erasing,
    created_at, source_seq, namespace, name, user_id, format, metadata, state)
SELECT i * 7919 % 1000003 + 1, 0, i * 104729 % 999983, 0, 0, 0, 0, 0, '', 'chat-' || i,
    'user-' || i / 10, 'openai', '{{"title":"A chat about one thing or another"}}', '{{}}' FROM n
"""


async def milliseconds(call, runs=9):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        await call()
        times.append(1000 * (time.perf_counter() - start))
    return median(times)


async def add_others(url, first, last):
    url = url.replace("sqlite:", "sqlite+aiosqlite:").replace("postgresql:", "postgresql+asyncpg:")
    engine = create_async_engine(url)
    async with engine.begin() as connection:
        await connection.execute(text(OTHERS.format(first=first, last=last)))
        if "postgresql" in url:  # as autovacuum would
            await connection.execute(text("ANALYZE sessions_sessions"))
    await engine.dispose()


async def sidebar(url, sizes):
    async with Store(url) as store:
        for n in range(USERS_SESSIONS):
            chat = await store.new_session(user_id="ann", metadata={"archived": n % 3 == 0})
            await chat.append(user("Hello. " * 20), assistant("Hello to you. " * 80))
        own = {"user_id": "ann", "limit": 50, "preview": True, "where": {"archived": False}}
        for first, size in zip([0, *sizes], sizes, strict=False):
            await add_others(url, first + 1, size)
            yield (
                f"A user's page of 50, with previews and a filter, among {size:,}",
                await milliseconds(lambda: store.list_sessions(**own)),
            )
            yield (
                f"A page of 50 of all {size:,}",
                await milliseconds(lambda: store.list_sessions(limit=50), 3),
            )
            yield f"`stats()` of {size:,}", await milliseconds(store.stats, 3)


async def one_chat(url, turns):
    async with Store(url) as store:
        chat = await store.new_session()
        for turn in range(turns):
            asked = await chat.append(user(f"Question {turn}"))
            for _ in range(2):
                await chat.append(assistant("An answer. " * 50), after=asked, usage=USAGE)
        yield "A page of 50 messages", await milliseconds(lambda: chat.history(limit=50))
        yield (
            f"With alternatives, after {turns:,} regenerations",
            await milliseconds(lambda: chat.history(limit=50, alternatives=True)),
        )
        yield f"`usage()` of {2 * turns:,} replies", await milliseconds(chat.usage)
        image = showing(base64.b64encode(random.Random(0).randbytes(2_600_000)).decode())
        yield "Appending a 2.6 MB image again", await milliseconds(lambda: chat.append(image), 8)
        yield "Reading it back", await milliseconds(lambda: chat.history(limit=1))


async def live(url, count):
    """The writer has a Store of its own, so it reaches the followers only through the database."""

    async def follow(chat):
        async for _ in chat.follow(after=0):
            seen.put_nowait(time.perf_counter())

    async def delays(write, followers):
        found = []
        for _ in range(30):
            await asyncio.sleep(dice.uniform(0.05, 0.1))
            start = time.perf_counter()
            await write()
            found.append(1000 * (max([await seen.get() for _ in range(followers)]) - start))
        return found

    seen, dice = asyncio.Queue(), random.Random(0)
    async with Store(url) as store, Store(url) as writer:
        for sessions in (1, count):
            chats = [await store.new_session() for _ in range(sessions)]
            tasks = [asyncio.create_task(follow(chats[n % sessions])) for n in range(count)]
            chat, among = await writer.session(chats[0].id), f"{count:,} followers of {sessions:,}"
            await asyncio.sleep(1)
            used = time.process_time()
            await asyncio.sleep(2)
            yield f"CPU for each idle second, {among}", 500 * (time.process_time() - used)
            found = await delays(partial(chat.append, user("Hi")), count // sessions)
            yield "From `append()` until the last has it: median", median(found)
            yield "The slowest of 30", max(found)
            async with chat.draft() as draft:
                found = await delays(partial(draft.write, "word "), count // sessions)
                yield "From `write()`: median", median(found)
                for task in tasks:
                    task.cancel()
        async with chat.draft() as draft:
            yield (
                "1,000 calls of `write()`",
                1000 * await milliseconds(partial(draft.write, "word "), 5_000),
            )


async def main(kinds, quick, parts):
    sizes = {
        "sidebar": [2_000] if quick else [200_000, 1_000_000],
        "one_chat": 30 if quick else 1_000,
        "live": 20 if quick else 1_000,
    }
    for kind in kinds:
        table(f"On {kind}", "ms")
        with databases(kind) as new_database:
            for part in parts:
                async for what, figure in PARTS[part](new_database(), sizes[part]):
                    row(what, f"{figure:.1f}")


PARTS = {"sidebar": sidebar, "one_chat": one_chat, "live": live}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--on", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--only", nargs="*", default=PARTS, choices=PARTS)
    options = parser.parse_args()
    asyncio.run(main(options.on, options.quick, options.only))
