"""Search in a session of 100,000 messages: LoCoMo's turns, repeated, each with an id of its own.

    python -m benchmarks.search_speed [--quick] [DATABASE]

Each measure is given in wall-clock time and in the process's CPU time.
"""

import asyncio
import time
from argparse import ArgumentParser
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from devkit.data import long_talks, sittings
from sessions import Store

QUESTIONS = 100


async def fill(session, samples, size):
    written = 0
    for when, sitting in cycle(s for sample in samples for s in sittings(sample["conversation"])):
        messages = [
            {"role": "user", "name": turn["speaker"], "content": f"{turn['text']} REF{number}"}
            for number, turn in zip(range(written, size), sitting, strict=False)
        ]
        if not messages:
            return
        await session.append(*messages, created_at=when)
        written += len(messages)


async def timed(call):
    """Milliseconds on the clock, and of CPU."""
    start, cpu = time.perf_counter(), time.process_time()
    await call
    return (time.perf_counter() - start) * 1_000, (time.process_time() - cpu) * 1_000


def report(what, times):
    wall, cpu = zip(*times, strict=True)
    spread = f"median {median(wall):6.2f} ms, p95 {quantiles(wall, n=20)[-1]:6.2f} ms"
    print(f"{what:34} {spread}; CPU {median(cpu):6.2f} ms")


async def first_search(session):
    building = asyncio.create_task(timed(session.search("first")))
    pauses = []
    while not building.done():
        pauses.append(await timed(asyncio.sleep(0.001)))
    wall, cpu = building.result()
    print(f"{'first search':34} {wall / 1_000:.1f} s; CPU {cpu / 1_000:.1f} s")
    report("a 1 ms sleep during it", pauses)
    print(f"{'the longest of those':34} {max(pauses)[0]:.0f} ms")
    searcher = (await session._access()).backend.searcher
    print(f"{'size of the index':34} {searcher.size / 2**20:.1f} MiB")


async def main(target, size):
    samples = long_talks()
    asked = cycle(qa["question"] for sample in samples for qa in sample["qa"])
    questions = list(islice(asked, 0, QUESTIONS * 19, 19))  # spread over all of LoCoMo's talks
    messages = [{"role": "user", "content": question} for question in questions]
    async with Store(target) as store:
        session = await store.new_session()
        await fill(session, samples, size)
        report("append, before any search", [await timed(session.append(m)) for m in messages])
        await first_search(session)
        report("append, with an index", [await timed(session.append(m)) for m in messages])
        await session.search("catch up")
        report("warm search", [await timed(session.search(question)) for question in questions])
        times = []
        for message, question in zip(messages, questions, strict=True):
            await session.append(message)
            times.append(await timed(session.search(question)))
        report("search after one more append", times)
        long = [" ".join(questions[start : start + 20]) for start in range(0, QUESTIONS, 10)]
        report("warm search, 20 questions in one", [await timed(session.search(q)) for q in long])
        await store.delete_session(session.id)


if __name__ == "__main__":
    parser = ArgumentParser(description="Search in a session of 100,000 messages.")
    parser.add_argument("database", nargs="?", help="a temporary SQLite file by default")
    parser.add_argument("--quick", action="store_true", help="5,000 messages")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        target = given.database or Path(folder) / "search.db"
        asyncio.run(main(target, 5_000 if given.quick else 100_000))
