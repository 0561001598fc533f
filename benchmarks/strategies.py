"""Whether each strategy holds its limit over a long session, and what Hierarchical saves.

    python -m benchmarks.strategies [--quick]

Times are CPU times of the appends that made a checkpoint, on an in-memory SQLite database.
"""

import argparse
import asyncio
import time
from itertools import cycle, islice
from statistics import median

from devkit import data
from devkit.strategies import STRATEGIES, conversation
from sessions import (
    Compression,
    Hierarchical,
    Store,
)

LIMIT = 8_000
BATCH = 4  # messages to an append


def endless_turns(name):
    """A data set's conversations end to end, turn by turn, and again from the start."""
    turns = []
    for message in (each for talk in data.conversations(name) for each in talk):
        if message["role"] == "user":
            turns.append([message])
        elif message["role"] != "system":
            turns[-1].append(message)
    return cycle(turns)


async def bounds(store, messages):
    print(f"{len(messages):,} messages at max_tokens={LIMIT:,}")
    print("| Strategy | Largest window | Checkpoints | ms, first quarter | ms, last quarter |")
    print("|---|---|---|---|---|")
    for name, strategy in STRATEGIES.items():
        made, times, largest = [], [], 0
        settings = Compression(max_tokens=LIMIT, strategy=strategy, on_compress=made.append)
        session = await store.new_session(compression=settings)
        for start in range(0, len(messages), BATCH):
            started = time.process_time()
            await session.append(*messages[start : start + BATCH])
            if len(made) > len(times):
                times.append(1_000 * (time.process_time() - started))
            largest = max(largest, (await session.context()).tokens.messages)
        quarter = len(times) // 4
        first, last = median(times[:quarter]), median(times[-quarter:])
        print(f"| {name} | {largest:,} | {len(made)} | {first:.1f} | {last:.1f} |", flush=True)


async def saving_at_turn_50(store, name, stretches):
    turns, savings = endless_turns(name), []
    for _ in range(stretches):
        session = await store.new_session()
        await session.append(*[message for turn in islice(turns, 50) for message in turn])
        await session.compress(Hierarchical())
        savings.append(1 - (await session.metrics()).compression_ratio)
    print(
        f"{name}: median {median(savings):.0%}, least {min(savings):.0%}, "
        f"{sum(saving >= 0.7 for saving in savings)} of {stretches} stretches at 70% or more"
    )


async def growth(store, name, marks):
    """With no limit to speak of, so that the size is the strategy's own."""
    settings = Compression(max_tokens=10**9, strategy=Hierarchical())
    session, turns, sizes = await store.new_session(compression=settings), endless_turns(name), []
    for done in range(50, marks[-1] + 1, 50):
        await session.append(*[message for turn in islice(turns, 50) for message in turn])
        await session.compress()
        if done in marks:
            metrics = await session.metrics()
            sizes.append(f"{done:,}: {metrics.compressed_tokens:,} of {metrics.original_tokens:,}")
    print(f"{name}: " + "; ".join(sizes), flush=True)


async def main(quick):
    async with Store(":memory:") as store:
        await bounds(store, conversation(1_000 if quick else 10_000))
        print("\nHierarchical: tokens saved by one compress() after 50 turns")
        for name in ("airline", "chinese"):
            await saving_at_turn_50(store, name, 3 if quick else 15)
        print("\nHierarchical: tokens in the window, by turn, compressing every 50 turns")
        for name in ("airline", "chinese"):
            await growth(store, name, (50, 250) if quick else (50, 500, 5_000))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    asyncio.run(main(parser.parse_args().quick))
