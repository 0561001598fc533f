"""Search in a session of 100,000 messages: LoCoMo's turns, repeated, each with an id of its own.

python -m benchmarks.search_speed [DATABASE]
"""

import asyncio
import json
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.evidence import sittings
from sessions import Store
from tests.support.data import DATA

MESSAGES = 100_000
QUESTIONS = 200


async def fill(session, samples):
    written = 0
    for when, sitting in cycle(s for sample in samples for s in sittings(sample["conversation"])):
        messages = [
            {"role": "user", "name": turn["speaker"], "content": f"{turn['text']} REF{number}"}
            for number, turn in zip(range(written, MESSAGES), sitting, strict=False)
        ]
        if not messages:
            return
        await session.append(*messages, created_at=when)
        written += len(messages)


async def timed(call):
    start = time.perf_counter()
    await call
    return (time.perf_counter() - start) * 1_000


def report(what, times):
    print(f"{what:34} median {median(times):6.2f} ms, p95 {quantiles(times, n=20)[-1]:6.2f} ms")


async def first_search(session):
    building = asyncio.create_task(timed(session.search("first")))
    pauses = []
    while not building.done():
        pauses.append(await timed(asyncio.sleep(0.001)) - 1)
    print(f"{'first search':34} {building.result() / 1_000:.1f} s")
    print(f"{'longest event loop pause in it':34} {max(pauses):.0f} ms")


async def main(target):
    samples = json.loads((DATA / "locomo10.json").read_bytes())
    every = (qa["question"] for sample in samples for qa in sample["qa"])
    questions = list(islice(every, 0, QUESTIONS * 9, 9))
    messages = [{"role": "user", "content": question} for question in questions]
    async with Store(target) as store:
        session = await store.new_session()
        await fill(session, samples)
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
    with TemporaryDirectory() as folder:
        asyncio.run(main(sys.argv[1] if sys.argv[1:] else Path(folder) / "search.db"))
