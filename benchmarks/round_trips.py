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
from benchmarks import peers
from devkit.build import assistant, user
from devkit.data import long_talks
from devkit.relay import Relay
from devkit.talks import questions_of, turns_of
from sessions import Compression, Store

DELAY, LIMIT, NEWEST = 0.002, 8_000, 100
WORKERS = ("has never seen the session", "had an earlier turn", "had the last turn")
SHORT, UNQUOTED, QUOTED = "Short", "Long, and memory quotes nothing", "Long, and memory quotes"


async def our_turn(store, id, text, reply):
    session = await store.session(id, create=True, user_id="ann")
    await session.append(user(text))
    context = await session.prepare(model="gpt-5")
    context.request()
    usage = {"prompt_tokens": context.tokens.total, "completion_tokens": len(reply) // 4}
    await session.append(assistant(reply), usage=usage, context=context)
    return SHORT if id != "long" else QUOTED if context.recalled else UNQUOTED


async def their_turn(peer, text, reply):
    await peer.append([user(text)])
    await peer.context(LIMIT, NEWEST)
    await peer.append([assistant(reply)])


async def forget_sessions(store):
    backend = await store._scope.backend()
    backend.cache.clear()
    backend.index_cache = type(backend.index_cache)()


def texts_of(talks):
    return cycle([message["content"] for talk in talks for _, message, _ in turns_of(talk)])


async def measure(stores, make_peer, count_trips, size, rounds):
    """Each turn's round trips and milliseconds: ours by kind and worker, the peer's by length."""
    old, new = long_talks()[::2], long_talks()[1::2]
    past = [(user, assistant)[n % 2](text) for n, text in enumerate(islice(texts_of(old), size))]
    talk, questions = texts_of(new), cycle(q.text for each in old for q in questions_of(each))
    results = defaultdict(list)

    async def started(id, messages):
        await (await stores[0].new_session(id, user_id="ann")).append(*messages)
        await (peer := make_peer(id)).append(messages)
        return id, peer

    async def timed(turn):
        trips, start = count_trips(), time.perf_counter()
        kind = await turn
        return kind, (count_trips() - trips, (time.perf_counter() - start) * 1000)

    long = await started("long", past)
    await stores[0].index()
    for number in range(-10, rounds):
        if number == 0:  # each connection has prepared its statements by now
            results.clear()
        if number % 5 == 0:
            short = await started(str(number), past[:20])
        for id, peer in long, short:
            await forget_sessions(stores[1])
            for worker, store in zip(WORKERS, (stores[1], stores[0], stores[0]), strict=True):
                text, reply = next(questions if number % 3 == 0 else talk), next(talk)
                kind, cost = await timed(our_turn(store, id, text, reply))
                results[kind, worker].append(cost)
                results[id == "long"].append((await timed(their_turn(peer, text, reply)))[1])
    return results


def report(kind, results):
    ours, theirs = ("Round trips", "Their mean", "ms"), ("Peer's round trips", "Peer's ms")
    table(f"{kind}: session", "On a worker that", "Turns", *ours, *theirs, "Ratio")
    for name in SHORT, UNQUOTED, QUOTED:
        their_trips, their_ms = map(median, zip(*results[name != SHORT], strict=True))
        for worker in filter(lambda worker: results[name, worker], reversed(WORKERS)):
            trips, times = zip(*results[name, worker], strict=True)
            ours = int(median(trips)), mean(map(float, trips)), median(times)
            row(name, worker, len(times), *ours, int(their_trips), their_ms, their_ms / ours[-1])


async def compare(kind, quick):
    async with AsyncExitStack() as stack:
        url = stack.enter_context(databases(kind))()
        relay = stack.enter_context(Relay(url, DELAY)) if kind == "postgresql" else None
        url, compression = relay.url if relay else url, Compression(max_tokens=LIMIT)
        stores = [
            await stack.enter_async_context(Store(url, compression=compression)) for _ in "ab"
        ]
        makers = await stack.enter_async_context(peers.BY_DATABASE[kind](lambda: url))
        make_peer = next(iter(makers.values()))  # the one that can limit a read
        sizes = (1_000, 5) if quick else (10_000, 100)
        report(kind, await measure(stores, make_peer, lambda: relay.trips if relay else 0, *sizes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few turns, on 1,000 messages")
    for kind in peers.BY_DATABASE:
        asyncio.run(compare(kind, parser.parse_args().quick))
