"""Timing rivals side by side, on real messages and durable databases."""

import asyncio
import gc
import os
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from devkit import data
from devkit.postgres import Cluster

for name in ("OPENAI_AGENTS_DISABLE_TRACING", "DO_NOT_TRACK", "PYDANTIC_AI_NO_VERSION_CHECK"):
    os.environ[name] = "1"
os.environ.update(LANGSMITH_TRACING="false", OTEL_SDK_DISABLED="true", NO_GCE_CHECK="true")


def real_messages(count):
    """The airline conversations end to end, under one system prompt, repeated as needed."""
    talks = data.conversations("airline")
    rest = [message for talk in talks for message in talk if message["role"] != "system"]
    return [talks[0][0], *islice(cycle(rest), count - 1)]


def spoken(role):
    """An endless supply of one role's plain messages."""
    messages = real_messages(3_000)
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
    """In milliseconds."""

    @property
    def median(self):
        return median(self)

    @property
    def p99(self):
        return sorted(self)[min(len(self) - 1, int(len(self) * 0.99))]


async def race(rivals, *, rounds, each=1, warm_up=1):
    """Rivals take turns, `each` calls at a time, so that a slow spell falls on all of them.

    A rival is an async function. One that must set up untimed returns the function to time.
    """
    times = {name: Times() for name in rivals}
    gc.collect()
    gc.freeze()  # or a full collection of the peers' modules lands on whoever is running
    for round in range(-warm_up, rounds):
        for name, rival in rivals.items():
            for _ in range(each):
                work = await ready(rival)
                start = time.perf_counter()
                await work()
                if round >= 0:
                    times[name].append((time.perf_counter() - start) * 1000)
    gc.unfreeze()
    return times


def sets_up(rival):
    rival.sets_up = True
    return rival


async def ready(rival):
    """The function to time, once any setting up is done."""
    return await rival() if getattr(rival, "sets_up", False) else rival


async def forget(store):
    (await store._scope.backend()).cache.note_restore()


def cold(store, rival):
    """The rival, on a store that is connected and has seen no session, as after a restart."""

    @sets_up
    async def forgetful():
        work = await ready(rival)
        await forget(store)
        return work

    return forgetful


async def longest_stall(work):
    """The longest that the event loop was held during the work, in milliseconds."""
    longest = 0.0

    async def watch():
        nonlocal longest
        while True:
            start = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - start - 0.001)

    gc.collect()
    gc.freeze()
    watcher = asyncio.create_task(watch())
    await asyncio.sleep(0.002)
    await work()
    await asyncio.sleep(0.002)
    watcher.cancel()
    gc.unfreeze()
    return longest * 1000


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)


def row(*cells):
    shown = [figure(cell) if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(shown)} |", flush=True)


def figure(number):
    return f"{number:,.{2 if number < 10 else 1 if number < 100 else 0}f}"
