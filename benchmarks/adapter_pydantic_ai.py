"""The Pydantic AI adapter beside the stores that it replaces, on short and long conversations.

python -m benchmarks.adapter_pydantic_ai [sqlite|postgresql] [--quick] [--harness]

Pydantic AI itself has only a store in memory, which is not durable. `--harness` compares with the
SQL stores of Pydantic AI Harness instead, at equal durability. That package pins another version
of Pydantic AI, so install it with `pip install --no-deps pydantic-ai-harness==0.81.0`.
"""

import argparse
import asyncio
from contextlib import AsyncExitStack
from functools import partial
from itertools import count

from benchmarks.timing import (
    after_restart,
    databases,
    endless_messages,
    race,
    row,
    table,
    with_setup,
)

# isort: split
import asyncpg
from pydantic_ai import Agent, Conversation, ModelRequest, ModelResponse, TextPart
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.models.function import FunctionModel

from sessions import Compression, Store
from sessions.integrations.pydantic_ai import SessionConversationStore, SessionHistory

SHORT, LONG, NEWEST = 20, 10_000, 100
RESTARTED = "the same, after a restart"
QUESTIONS, REPLIES, IDS = endless_messages("user"), endless_messages("assistant"), map(str, count())


def reply():
    return ModelResponse([TextPart(next(REPLIES)["content"])])


def exchange():
    return [ModelRequest.user_text_prompt(next(QUESTIONS)["content"]), reply()]


async def model(messages, info):
    return reply()


AGENT_WITHOUT_HISTORY = Agent(FunctionModel(model))


async def load(store, id, limit):
    await store.load(id, limit=limit)


async def load_and_save(store, id, limit):
    conversation = await store.load(id, limit=limit)
    conversation.messages += exchange()
    await store.save(conversation)


async def run_and_save(store, id, limit):
    conversation = await store.load(id, limit=limit)
    await store.save(
        await AGENT_WITHOUT_HISTORY.run(next(QUESTIONS)["content"], conversation=conversation)
    )


async def filled(store, size):
    messages = [message for _ in range(size // 2) for message in exchange()]
    await store.save(Conversation(conversation_id=(id := next(IDS)), messages=messages))
    return id


def rival(job, store, long_id, limit):
    """A short conversation is made anew for each call, so that it stays short."""

    @with_setup
    async def set_up():
        return partial(job, store, long_id or await filled(store, SHORT), limit)

    return set_up


async def harness_store(url, stack):
    from pydantic_ai_harness import conversation_store as harness

    if url.startswith("sqlite"):
        return harness.SqliteConversationStore(database=url.removeprefix("sqlite:///"))
    pool = await stack.enter_async_context(asyncpg.create_pool(url, min_size=2))
    return harness.PostgresConversationStore(pool)


async def compare(store, peer, quick):
    ours, size = SessionConversationStore(store), LONG // 10 if quick else LONG
    agent = Agent(FunctionModel(model), capabilities=[SessionHistory(store)])

    async def run(_, id, limit):
        await agent.run(next(QUESTIONS)["content"], conversation_id=id)

    long_ids, restart_ids = [(await filled(ours, size), await filled(peer, size)) for _ in range(2)]
    for name, jobs, ids, limit in [
        ("`load`", (load, load), (None, None), None),
        ("`load`, `save`", (load_and_save, load_and_save), (None, None), None),
        ("a run", (run, run_and_save), (None, None), None),
        (RESTARTED, (run, run_and_save), (None, None), None),
        ("`load`", (load, load), long_ids, None),
        (f"`load(limit={NEWEST})`, `save`", (load_and_save, load_and_save), long_ids, NEWEST),
        (f"a run, the peer loading {NEWEST}", (run, run_and_save), long_ids, NEWEST),
        (RESTARTED, (run, run_and_save), restart_ids, NEWEST),
    ]:
        sides = zip(jobs, (ours, peer), ids, strict=True)
        rivals = {side: rival(job, side, id, limit) for job, side, id in sides}
        if name == RESTARTED:
            rivals[ours] = after_restart(store, rivals[ours])
        rounds = 3 if quick else 9 if ids[0] and not limit else 30
        our_times, peer_times = (await race(rivals, rounds=rounds)).values()
        means = [sum(times) / len(times) for times in (our_times, peer_times)]
        ratio = peer_times.median / our_times.median
        row(name, size if ids[0] else SHORT, our_times.median, peer_times.median, ratio, *means)


async def main(kinds, quick, harness):
    for kind in kinds:
        peer_name = "Harness" if harness else "In memory"
        table(f"{kind}, in ms", "Messages", "Median", peer_name, "Times faster", "Mean", peer_name)
        with databases(kind) as new_database:
            store = Store(new_database(), compression=Compression())
            async with store, AsyncExitStack() as stack:
                if harness:
                    await compare(store, await harness_store(new_database(), stack), quick)
                else:
                    await compare(store, InMemoryConversationStore(), quick)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--harness", action="store_true")
    asyncio.run(main(**vars(parser.parse_args())))
