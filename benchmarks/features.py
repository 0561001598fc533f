"""Every call, through the async and the blocking API, on sessions of very different shapes.

python -m benchmarks.features [sqlite|postgresql] [--quick]
"""

import argparse
import asyncio
import inspect
import time
from statistics import median

from benchmarks.timing import databases, row, support_messages, table
from devkit import data
from devkit.build import assistant, user
from sessions import Compression, Store, blocking

BUDGET = 8_000


async def short(store):
    session = await store.new_session()
    await session.append(*support_messages(20))
    return session


async def tiny(store):
    session = await store.new_session()
    await session.append(*[make(f"ok {n}") for n in range(25_000) for make in (user, assistant)])
    return session


async def huge(store):
    session = await store.new_session()
    text = " ".join(str(message["content"]) for message, _ in data.coding())
    text = (text * (1_000_000 // len(text) + 1))[:1_000_000]
    await session.append(*[make(text) for _ in range(10) for make in (user, assistant)])
    await session.append(user("And?"), assistant("Done."))
    return session


async def coding(store):
    session = await store.new_session(format="anthropic")
    await session.append(*[message for message, _ in data.coding()])
    return session


async def checkpoints(store):
    session = await store.new_session(compression=Compression(threshold=10))
    for n in range(1_000):
        await session.append(*support_messages(10 * (n % 50) + 11)[-10:])
    return session


async def regenerated(store):
    session = await store.new_session()
    for n in range(2_000):
        seq = await session.append(user(f"Question {n}?"), assistant("A first answer."))
        await session.append(assistant("A better answer."), after=seq - 1)
    return session


async def forked(store):
    session = await short(store)
    for n in range(1_000):
        session = await session.fork()
        await session.append(user(f"Question {n}?"), assistant("An answer."))
    return session


SHAPES = {
    "20 messages": short,
    "50,000 tiny": tiny,
    "20 of 1 MB": huge,
    "Coding agent": coding,
    "1,000 checkpoints": checkpoints,
    "2,000 regenerated": regenerated,
    "1,000 forks deep": forked,
}


def calls(store, session, last):
    """By name, the calls to time. `last` is the seq of the newest message."""
    hello = user("Hello")
    contexts = {
        f"`context`, as {name}": lambda name=name: session.context(budget=BUDGET, format=name)
        for name in data.FORMATS
    }
    return {
        "`store.session`": lambda: store.session(session.id),
        **contexts,
        "`context(at=)`": lambda: session.context(budget=BUDGET, at=last - 3),
        "`history(limit=50)`": lambda: session.history(limit=50),
        "`events(limit=50)`": lambda: session.events(after=max(0, last - 50), limit=50),
        "`message`": lambda: session.message(last),
        "`alternatives`": lambda: session.alternatives(last),
        "`checkpoints`": session.checkpoints,
        "`metrics`": session.metrics,
        "`search`": lambda: session.search("answer about the reservation"),
        "`compress(dry_run=True)`": lambda: session.compress(dry_run=True),
        "`append`": lambda: session.append(hello),
        "`update_state`": lambda: session.update_state({"n": 1}),
        "`state`": session.state,
        "`label`": lambda: session.label("here"),
        "`update_metadata`": lambda: session.update_metadata({"title": "Hello"}),
        "`rewind`": lambda: session.rewind(last),
        "`fork`": session.fork,
        "`prepare`": lambda: session.prepare(budget=BUDGET),
        "`recall`": lambda: session.recall("answer about the reservation", max_tokens=300),
        "`rollover`": session.rollover,
        "`redact`": lambda: session.redact(last),
    }


async def timed(call):
    """The median time of five calls, and in brackets that of the call before them."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        if inspect.isawaitable(result := call()):
            await result
        times.append((time.perf_counter() - start) * 1000)
    return f"{median(times[1:]):,.1f} ({times[0]:,.0f})"


async def main(kinds, quick):
    shapes = {name: SHAPES[name] for name in ("20 messages", "Coding agent")} if quick else SHAPES
    for kind in kinds:
        columns = {}
        with databases(kind) as new_database:
            url = new_database()
            for name, shape in [*shapes.items(), ("20, blocking", short)]:
                async with Store(url) as store:
                    made = await shape(store)
                    last = (await made.history(limit=1))[0].seq
                if name in SHAPES:
                    async with Store(url) as store:
                        todo = calls(store, await store.session(made.id), last)
                        columns[name] = {job: await timed(call) for job, call in todo.items()}
                else:
                    with blocking.Store(url) as store:
                        todo = calls(store, store.session(made.id), last)
                        columns[name] = {job: await timed(call) for job, call in todo.items()}
        table(f"{kind}: ms (first call)", *columns)
        for job in todo:
            row(job, *(column[job] for column in columns.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--quick", action="store_true", help="only the small sessions")
    asyncio.run(main(**vars(parser.parse_args())))
