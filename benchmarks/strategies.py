"""Whether each strategy holds its limit over a long session, and what Hierarchical saves.

    python -m benchmarks.strategies [--quick]

Times are CPU times of the appends that made a checkpoint, on an in-memory SQLite database.
"""

import argparse
import asyncio
import time
from itertools import count, cycle, islice
from random import Random
from statistics import median

from sessions import (
    ClipToolResults,
    Compression,
    Hierarchical,
    Hybrid,
    Importance,
    Progressive,
    Store,
    Summary,
    Topics,
    Truncate,
)
from tests.formats.build import assistant, calls, result, user
from tests.support import data

LIMIT = 8_000
BATCH = 4  # messages to an append
STRATEGIES = {
    "Truncate": Truncate(),
    "Summary": Summary(),
    "Hybrid": Hybrid(),
    "ClipToolResults": ClipToolResults(),
    "Progressive": Progressive({0: ClipToolResults(100), 1_000: Summary()}),
    "Importance": Importance(),
    "Topics": Topics(),
    "Hierarchical": Hierarchical(),
}
SUBJECTS = [
    ["invoice", "refund", "payment", "receipt", "tax", "discount"],
    ["flight", "seat", "luggage", "gate", "boarding", "delay"],
    ["server", "deploy", "timeout", "database", "backup", "cluster"],
    ["garden", "tomato", "compost", "watering", "seedling", "frost"],
    ["contract", "clause", "signature", "deadline", "lawyer", "notice"],
]


def conversation(messages, longest_result=800):
    """Seeded turns that change subject now and then, and keep bringing new identifiers."""
    random = Random(1)

    def turns():
        subject = SUBJECTS[0]
        for n in count():
            if random.random() < 0.15:
                subject = random.choice(SUBJECTS)
            one, other = random.sample(subject, 2)
            case = f"C{random.randrange(10**5, 10**6)}"
            yield user(f"What about the {one} in case {case}? I need the {other} soon.")
            if random.random() < 0.3:
                yield from calls(f"call_{n}", arguments={"case": case})
                rows = range(random.randrange(1, longest_result // 12))
                lines = [f"{random.choice(subject)} {random.randrange(999)} is open" for _ in rows]
                yield result(f"call_{n}", "\n".join(lines))
            yield assistant(f"The {one} of {case} is settled, and the {other} takes {n % 9} days.")

    return list(islice(turns(), messages))


def real_turns(name):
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
    turns, savings = real_turns(name), []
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
    session, turns, sizes = await store.new_session(compression=settings), real_turns(name), []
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
