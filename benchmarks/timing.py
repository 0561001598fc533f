"""Timing rivals side by side, on durable databases. A rival is an async function to time."""

import gc
import os
import resource
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import asyncpg

from devkit import data
from devkit.postgres import Cluster

# Set before the peers are imported, so that they send no telemetry.
for name in ("OPENAI_AGENTS_DISABLE_TRACING", "DO_NOT_TRACK", "PYDANTIC_AI_NO_VERSION_CHECK"):
    os.environ[name] = "1"
os.environ.update(LANGSMITH_TRACING="false", OTEL_SDK_DISABLED="true", NO_GCE_CHECK="true")

MEMORY_CAP = 2**30  # bytes of data


def cap_memory():
    """For this process, and for each that it starts."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def support_messages(count):
    """The airline conversations end to end, under one system prompt, repeated as needed."""
    talks = data.conversations("airline")
    rest = [message for talk in talks for message in talk if message["role"] != "system"]
    return [talks[0][0], *islice(cycle(rest), count - 1)]


def endless_messages(role):
    """One role's messages that call no tool, repeated without end."""
    messages = support_messages(3_000)
    return cycle([m for m in messages if m["role"] == role and not m.get("tool_calls")])


@contextmanager
def databases(kind):
    """A function that gives the URL of a new, empty database. Every commit reaches the disk."""
    if kind == "postgresql":
        with Cluster() as cluster:
            yield cluster.new_database
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield lambda: f"sqlite:///{Path(tempfile.mkdtemp(dir=folder)) / 'bench.db'}"


class Times(list):
    """The times of one rival's calls, in milliseconds."""

    @property
    def median(self):
        return median(self)


async def race(rivals, *, rounds, each=1, warm_up=1):
    """Rivals take turns, `each` calls at a time, so that a slow spell affects all of them."""
    times = {name: Times() for name in rivals}
    gc.collect()
    gc.freeze()  # otherwise one rival pays for a full collection of every imported module
    for round in range(-warm_up, rounds):
        for name, rival in rivals.items():
            for _ in range(each):
                work = await run_setup(rival)
                start = time.perf_counter()
                await work()
                if round >= 0:
                    times[name].append((time.perf_counter() - start) * 1000)
    gc.unfreeze()
    return times


def with_setup(rival):
    """Marks a rival that only sets up, untimed, and then returns the function to time."""
    rival.has_setup = True
    return rival


async def run_setup(rival):
    """Returns the function to time."""
    return await rival() if getattr(rival, "has_setup", False) else rival


def after_restart(store, rival):
    """The rival, on a store that is connected but has nothing cached."""

    @with_setup
    async def clear_cache():
        work = await run_setup(rival)
        (await store._scope.backend()).cache.clear()
        return work

    return clear_cache


async def megabytes(url):
    """Of a database on disk."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return db.execute(pages).fetchone()[0] / 1e6
    connection = await asyncpg.connect(url)
    tables = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    size = await connection.fetchval(tables)
    await connection.close()
    return int(size) / 1e6


async def analyze(url):
    """As autovacuum would have by now. Plans made for empty tables would slow a rival unfairly."""
    if not url.startswith("sqlite"):
        connection = await asyncpg.connect(url)
        await connection.execute("ANALYZE")
        await connection.close()


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)


def row(*cells):
    shown = [figure(cell) if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(shown)} |", flush=True)


def figure(number):
    return f"{number:,.{2 if number < 10 else 1 if number < 100 else 0}f}"
