"""How long an erasure in a large SQLite file takes, and how long others wait to append."""

import argparse
import asyncio
import subprocess
import time
from itertools import count, cycle
from pathlib import Path

from benchmarks.timing import databases, row, support_messages, table
from devkit.build import user
from sessions import Store

SESSIONS, HEAVY_USERS_SESSIONS, AT_A_TIME = 2_000, 100, 20


async def fill(store, path, size):
    """Sessions take turns, so that their rows are interleaved. Each message names its session."""
    texts = cycle([str(message["content"]) * 4 for message in support_messages(3_000)])
    owners = ["heavy"] * HEAVY_USERS_SESSIONS + [None] * (SESSIONS - HEAVY_USERS_SESSIONS)
    sessions = [await store.new_session(str(n), user_id=each) for n, each in enumerate(owners)]
    while path.stat().st_size < size:
        await asyncio.gather(
            *(
                each.append(*(user(f"<<{each.id}>> {next(texts)}") for _ in range(AT_A_TIME)))
                for each in sessions
            )
        )


async def beside_appends(stores, erasure):
    """The seconds that it took, and the longest that an append took meanwhile."""
    waits = []

    async def keep_appending(session):
        for number in count():
            start = time.perf_counter()
            await session.append(user(str(number)))
            waits.append(time.perf_counter() - start)
            if done.is_set():
                return
            await asyncio.sleep(0.01)

    done = asyncio.Event()
    writers = asyncio.gather(*[keep_appending(await each.new_session()) for each in stores])
    start = time.perf_counter()
    await erasure
    took = time.perf_counter() - start
    done.set()
    await writers
    return took, max(waits)


def is_in_files(path, mark):
    """Searched by another process, since closing the file here would drop SQLite's locks on it."""
    return subprocess.run(["grep", "-qaF", mark, *path.parent.iterdir()]).returncode == 0


async def main(size):
    with databases("sqlite") as new_database:
        url = new_database()
        path = Path(url.removeprefix("sqlite:///"))
        async with Store(url) as store, Store(url) as other:
            await fill(store, path, size)
            await (await store.new_session("secret")).append(user("<<secret>>"))
            size = path.stat().st_size / 2**20
            table(f"In a file of {size:,.0f} MiB", "Takes, s", "Longest append, s", "Text is gone")
            for name, erasure, mark in (
                (
                    "The first erasure: one message",
                    (await store.session("secret")).redact(1),
                    "secret",
                ),
                (f"A session: 1/{SESSIONS:,} of the file", store.delete_session("500"), "500"),
                ("Another", store.delete_session("1500"), "1500"),
                ("A user: 5% of the file", store.delete_user("heavy"), "50"),
                ("`scrub()`", store.scrub(), "50"),
            ):
                times = await beside_appends([store, other], erasure)
                row(name, *times, not is_in_files(path, f"<<{mark}>>"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small file")
    asyncio.run(main(2**25 if parser.parse_args().quick else 2**31))
