"""What encryption adds to a turn and to larger jobs, beside the same Store with no key."""

import asyncio
import secrets
import sys
import time
from functools import partial
from itertools import count

from benchmarks.timing import (
    after_restart,
    databases,
    endless_messages,
    race,
    row,
    support_messages,
    table,
    with_setup,
)
from sessions import Compression, Encryption, Store

KINDS = "sqlite", "postgresql"
QUICK = "--quick" in sys.argv
LONG, ROUNDS = (200, 2) if QUICK else (5_000, 20)
USAGE = {"prompt_tokens": 3_000, "completion_tokens": 60}


async def jobs_of(store, name):
    """Each job's function, and how many calls make a round."""
    long, numbers, turns, young = support_messages(LONG), count(), count(), []

    async def chat(id, messages, **options):
        session = await store.new_session(f"{name} {id}", user_id=f"{name} {id}")
        await session.append(*messages)
        users, replies = endless_messages("user"), endless_messages("assistant")

        async def turn():
            session = await store.session(f"{name} {id}", **options)
            await session.append(next(users))
            context = await session.prepare(budget=4_000)
            await session.append(next(replies), usage=USAGE, context=context)

        return session, turn

    @with_setup
    async def young_turn():
        if (number := next(turns)) % 10 == 0:
            young[:] = await chat(f"young {number}", long[:1])
        return young[1]

    async def cold_turn():
        keyring = store._scope.backends.keyring
        if key := keyring.key_of(cold._record.key):
            keyring.forget([key.id])
        await turn_to_cool()

    async def new_chat():
        session = await store.new_session(user_id=f"{name} {next(numbers)}")
        await session.append(long[1])

    async def many():
        await (await store.new_session()).append(*long[:1_000])

    session, _ = await chat("read", long)
    cold, turn_to_cool = await chat("cold", long)
    return {
        "A turn of a short chat": (young_turn, 10),
        "A turn, compressed as it goes": (
            (await chat("short", long[:20], compression=Compression()))[1],
            10,
        ),
        f"A turn after {LONG:,} messages": ((await chat("long", long))[1], 10),
        "The same, with nothing cached and no key held": (after_restart(store, cold_turn), 1),
        "A new user's first message": (new_chat, 3),
        "Appending 1,000 messages": (many, 1),
        "Reading 1,000 messages": (partial(session.history, limit=1_000), 1),
    }


async def compare(kind):
    encryption = Encryption(secrets.token_bytes(32))
    with databases(kind) as new_database:
        url = new_database()
        async with Store(url) as plain, Store(url, encryption=encryption) as encrypted:
            ours, others = await jobs_of(encrypted, "encrypted"), await jobs_of(plain, "plain")
            table(f"{kind}, median ms", "Plain", "Encrypted", "Added")
            for job, (work, each) in ours.items():
                times = await race({0: others[job][0], 1: work}, rounds=ROUNDS, each=each)
                without, with_key = times[0].median, times[1].median
                row(job, without, with_key, f"{with_key / without - 1:.0%}")
            events, start = (await plain.stats()).events // 2, time.perf_counter()
            await encrypted.encrypt()
            print(f"\nencrypt(): {events / (time.perf_counter() - start):,.0f} events a second")


if __name__ == "__main__":
    for kind in [each for each in KINDS if each in sys.argv] or KINDS:
        asyncio.run(compare(kind))
