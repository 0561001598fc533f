"""The README's turn as a service takes it: opening the session, appending the user's message,
preparing the request and appending the reply. PostgreSQL is behind a relay that adds 2 ms.

python -m benchmarks.round_trips [--quick]
"""

import argparse
import asyncio
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from itertools import cycle, islice
from statistics import mean, median

from benchmarks.timing import databases, row, table

# isort: split
from agents.extensions.memory import SQLAlchemySession
from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.peers import AgentsPeer
from devkit.build import assistant, user
from devkit.data import long_talks
from devkit.relay import Relay
from devkit.talks import questions_of, turns_of
from sessions import Compression, Store

DELAY, LIMIT, NEWEST = 0.002, 8_000, 100
WORKERS = ("has never seen the session", "had an earlier turn", "had the last turn")
OUTCOMES = ("Nothing compressed yet", "Memory quotes nothing", "Memory quotes")


async def our_turn(store, id, text, reply):
    session = await store.session(id, create=True, user_id="ann")
    await session.append(user(text))
    context = await session.prepare(model="gpt-5")
    context.request()
    usage = {"prompt_tokens": context.tokens.total, "completion_tokens": len(reply) // 4}
    await session.append(assistant(reply), usage=usage, context=context)
    return OUTCOMES[0] if id.startswith("short") else OUTCOMES[1 + bool(context.recalled)]


async def their_turn(engine, text, reply):
    peer = AgentsPeer(SQLAlchemySession("long", engine=engine))
    await peer.append([user(text)])
    await peer.context(LIMIT, NEWEST)
    await peer.append([assistant(reply)])


async def measure(relay, stores, engine, size, turns):
    """Each turn's round trips and milliseconds, by worker and outcome. The peer's are by None."""
    talks = long_talks()
    said, new = (
        [m["content"] for t in half for _, m, _ in turns_of(t)]
        for half in (talks[::2], talks[1::2])
    )
    past = [(user, assistant)[n % 2](text) for n, text in enumerate(islice(cycle(said), size))]
    talk, questions = cycle(new), cycle(q.text for t in talks[::2] for q in questions_of(t))
    await (await stores[0].new_session("long", user_id="ann")).append(*past)
    await stores[0].index()
    await SQLAlchemySession("long", engine=engine, create_tables=True).add_items(past)
    results = defaultdict(list)

    async def timed(turn):
        trips, start = relay.trips, time.perf_counter()
        outcome = await turn
        return outcome, (relay.trips - trips, (time.perf_counter() - start) * 1000)

    for number in range(-10, turns):  # the first ones prepare each connection's statements
        if number % 10 == 0:
            short = await stores[0].new_session(f"short {number}", user_id="ann")
            await short.append(*past[:20])
        for id in ("long", short.id):
            await forget_sessions(stores[1])
            for worker, store in zip(WORKERS, (stores[1], stores[0], stores[0]), strict=True):
                text = next(questions if number % 3 == 0 else talk)
                outcome, cost = await timed(our_turn(store, id, text, next(talk)))
                results[outcome, worker] += [cost] * (number >= 0)
        _, cost = await timed(their_turn(engine, next(talk), next(talk)))
        results[None] += [cost] * (number >= 0)
    return results


async def forget_sessions(store):
    backend = await store._scope.backend()
    backend.cache.clear()
    backend.index_cache = type(backend.index_cache)()


async def main(quick):
    async with AsyncExitStack() as stack:
        new_database = stack.enter_context(databases("postgresql"))
        relay = stack.enter_context(Relay(new_database(), DELAY))
        stores = [
            await stack.enter_async_context(
                Store(relay.url, compression=Compression(max_tokens=LIMIT))
            )
            for _ in range(2)
        ]
        engine = create_async_engine(relay.url.replace("://", "+asyncpg://"))
        stack.push_async_callback(engine.dispose)
        results = await measure(relay, stores, engine, *((1_000, 10) if quick else (10_000, 150)))
    table("Turn", "On a worker that", "Round trips", "Mean", "ms", "Mean", "Times faster")
    theirs = median(ms for _, ms in results[None])
    for name in [(each, worker) for each in OUTCOMES for worker in reversed(WORKERS)] + [None]:
        if results[name]:
            trips, times = zip(*results[name], strict=True)
            figures = f"{median(trips):g}", mean(map(float, trips)), median(times), mean(times)
            row(*(name or ("`SQLAlchemySession`", "")), *figures, theirs / median(times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="ten turns, on 1,000 messages")
    asyncio.run(main(**vars(parser.parse_args())))
