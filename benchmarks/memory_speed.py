"""The time that memory adds to a turn: an append, a `prepare(budget=4000)` and another append.

python -m benchmarks.memory_speed [--quick] [sqlite] [postgresql]
"""

import asyncio
from argparse import ArgumentParser
from itertools import cycle
from statistics import mean

from benchmarks.search_speed import fill
from benchmarks.timing import databases, race, row, table
from devkit.build import assistant, user
from devkit.data import long_talks
from devkit.talks import questions_of, turns_of
from sessions import Compression, Memory, Store, Truncate

LIMIT = 4_000


async def turn_taker(store, memory, texts):
    session = await store.session("0", compression=Compression(max_tokens=LIMIT), memory=memory)
    session = await session.fork()
    said, replies = cycle(texts), cycle(m["content"] for _, m, _ in turns_of(long_talks()[1]))

    async def turn():
        await session.append(user(next(said)))
        await session.prepare(budget=LIMIT)
        await session.append(assistant(next(replies)))

    return turn


async def measure(kind, url, sessions, each, rounds):
    talk = long_talks()[0]
    texts = {
        "talk": [message["content"] for _, message, _ in turns_of(talk)],
        "questions": [question.text for question in questions_of(talk)],
    }
    memories = {
        "on": Memory(scope="user" if sessions > 1 else "session"),
        "off": Memory(enabled=False),
    }
    async with Store(url) as store:
        await fill(store, sessions, each)
        await (await store.session("0")).compress(Truncate(keep=20))
        await store.index()
        cells = []
        for said in texts.values():
            rivals = {name: await turn_taker(store, m, said) for name, m in memories.items()}
            # In runs, since each turn of one is a change to the user's sessions for the other.
            times = await race(rivals, rounds=rounds // 10, each=10)
            cells += [
                times["on"].median - times["off"].median,
                mean(times["on"]) - mean(times["off"]),
            ]
    row(f"{kind}, {sessions:,} of {each:,} messages", times["off"].median, *cells)


async def main(options):
    table(
        "Sessions",
        "Memory off, ms",
        "Added to talk: median",
        "mean",
        "To a question: median",
        "mean",
    )
    sizes = [(1, 1_000), (1, 10_000), (1, 100_000), (100, 100), (1_000, 100)]
    for kind in options.kinds:
        with databases(kind) as new_database:
            for sessions, each in sizes[:1] if options.quick else sizes:
                await measure(kind, new_database(), sessions, each, 10 if options.quick else 100)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kinds", nargs="*", default=["sqlite", "postgresql"], metavar="DATABASE")
    parser.add_argument("--quick", action="store_true", help="one small session")
    asyncio.run(main(parser.parse_args()))
