"""Where the time of an append and of a context goes, by the clock and with no profiler's overhead.

python -m benchmarks.turn_profile
"""

import asyncio
import inspect
import time
from contextlib import ExitStack
from statistics import median
from unittest.mock import patch

from benchmarks.timing import databases, real_messages, row, spoken, table
from sessions import Session, Store
from sessions.actions import appending
from sessions.context.fit import Fitter
from sessions.log import writing
from sessions.storage import writer
from sessions.storage.log import Log
from sessions.storage.postgres import Postgres
from sessions.storage.sqlite import SQLite

DRIVERS = {"sqlite": SQLite, "postgresql": Postgres}


def timed(function, times):
    def plain(*arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append(time.perf_counter() - start)
        return result

    async def awaited(*arguments, **options):
        start = time.perf_counter()
        result = await function(*arguments, **options)
        times.append(time.perf_counter() - start)
        return result

    return awaited if inspect.iscoroutinefunction(function) else plain


async def medians(parts, work, rounds):
    times = {name: [] for name in parts}
    with ExitStack() as stack:
        for name, (owner, attribute) in parts.items():
            stack.enter_context(
                patch.object(owner, attribute, timed(getattr(owner, attribute), times[name]))
            )
        for _ in range(rounds):
            await work()
    return {name: median(each) * 1000 for name, each in times.items()}


async def profile(kind, url):
    messages, users, replies = real_messages(10_000), spoken("user"), spoken("assistant")
    building = {
        "checking and copying": (appending, "_drafts"),
        "building rows": (writing, "messages"),
    }
    async with Store(url) as store:
        session = await store.new_session()
        await session.append(*messages)

        async def turn():
            await session.append(next(users))
            await session.context(budget=8_000)
            await session.append(next(replies))

        async def bulk():
            await (await store.new_session()).append(*messages)

        one = {
            "One append": (Session, "append"),
            **building,
            "the commit": (DRIVERS[kind], "append"),
        }
        context = {
            "A context": (Session, "context"),
            "asking for anything newer": (Log, "current"),
            "counting, fitting and copying": (Fitter, "fit"),
        }
        many = {"10,000 messages": (Session, "append"), **building, "inserting": (writer, "store")}
        return [
            *(await medians(one | context, turn, 1_500)).items(),
            *(await medians(many, bulk, 7)).items(),
        ]


async def main():
    columns = []
    for kind in DRIVERS:
        with databases(kind) as new_database:
            columns.append(await profile(kind, new_database()))
    table("Median ms", *DRIVERS)
    for (name, first), (_, second) in zip(*columns, strict=True):
        row(name, first, second)


if __name__ == "__main__":
    asyncio.run(main())
