"""Whether each strategy holds its limit over a long session, and what Hierarchical saves.

python -m benchmarks.strategies [--quick]
"""

import argparse
import asyncio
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
    print("| Strategy | Largest window | Checkpoints |")
    print("|---|---|---|")
    for name, strategy in STRATEGIES.items():
        made, largest = [], 0
        settings = Compression(max_tokens=LIMIT, strategy=strategy, on_compress=made.append)
        session = await store.new_session(compression=settings)
        for start in range(0, len(messages), BATCH):
            await session.append(*messages[start : start + BATCH])
            largest = max(largest, (await session.context()).tokens.messages)
        print(f"| {name} | {largest:,} | {len(made)} |", flush=True)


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


async def main(quick):
    async with Store(":memory:") as store:
        await bounds(store, conversation(1_000 if quick else 10_000))
        print("\nHierarchical: tokens saved by one compress() after 50 turns")
        for name in ("airline", "chinese"):
            await saving_at_turn_50(store, name, 3 if quick else 15)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    asyncio.run(main(parser.parse_args().quick))
