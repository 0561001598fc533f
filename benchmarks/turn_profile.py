"""Where the time of appends and contexts goes, by the clock and with no profiler's overhead.

python -m benchmarks.turn_profile
"""

import asyncio
import gc
import inspect
import time
from contextlib import ExitStack
from functools import partial
from statistics import median
from unittest.mock import patch

from benchmarks.timing import databases, forget, real_messages, row, spoken, table
from sessions import Session, Store
from sessions.context.fit import Fitter
from sessions.log import writing
from sessions.log.snapshot import Snapshot
from sessions.storage.postgres.driver import Postgres
from sessions.storage.session_log import SessionLog
from sessions.storage.sqlite.driver import SQLite
from sessions.storage.writer import queue as writer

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


async def medians(parts, work, rounds, before=None):
    """Of each part's total time in a round. `before` is done untimed."""
    calls, totals = {name: [] for name in parts}, {name: [] for name in parts}
    gc.collect()
    gc.freeze()  # as in the races
    with ExitStack() as stack:
        for name, (owner, attribute) in parts.items():
            stack.enter_context(
                patch.object(owner, attribute, timed(getattr(owner, attribute), calls[name]))
            )
        for _ in range(rounds):
            if before:
                await before()
            for each in calls.values():
                each.clear()
            await work()
            for name, each in calls.items():
                totals[name].append(sum(each))
    gc.unfreeze()
    return [(name, median(each) * 1000) for name, each in totals.items()]


async def profile(kind, url):
    messages, users, replies = real_messages(10_000), spoken("user"), spoken("assistant")
    driver = DRIVERS[kind]
    async with Store(url) as store:
        session, resumed = await store.new_session(), await store.new_session()
        for each in (session, resumed):
            await each.append(*messages)

        async def speak():
            await session.append(next(replies))
            await session.append(next(users))

        async def bulk():
            await (await store.new_session()).append(*messages)

        one = {
            "One append": (Session, "append"),
            "the commit": (driver, "in_one_go"),
        }
        fitting = {"counting, fitting and copying": (Fitter, "fit")}
        warm = {
            "A context": (Session, "context"),
            "asking for anything newer": (SessionLog, "current"),
        }
        cold = {
            "A context, resuming": (Session, "context"),
            "reading": (driver, "in_one_go"),
            "decoding": (Snapshot, "then"),
        }
        many = {
            "10,000 messages": (Session, "append"),
            "checking, copying and building rows": (writing, "messages"),
            "inserting, without the commit": (writer, "store"),
        }
        return [
            *await medians(one, lambda: session.append(next(users)), 3_000),
            *await medians(warm | fitting, lambda: session.context(budget=8_000), 1_500, speak),
            *await medians(
                cold | fitting, lambda: resumed.context(budget=8_000), 300, partial(forget, store)
            ),
            *await medians(many, bulk, 7),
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
