"""`AgentsSession` beside the session that it replaces, on short and long sessions.

python -m benchmarks.adapter_agents [sqlite|postgresql] [--quick]

The peer is `SQLiteSession`, or `SQLAlchemySession` on one shared engine. Every commit of either
side reaches the disk. Short sessions are made anew for each call, so that they stay short.
"""

import argparse
import asyncio
from contextlib import AsyncExitStack, closing, nullcontext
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

# isort: split
from agents import Agent, Runner, SQLiteSession
from agents.extensions.memory import SQLAlchemySession
from agents.testing import ScriptedModel, assistant_message
from sqlalchemy.ext.asyncio import create_async_engine

from sessions import Compression, Store
from sessions.integrations.openai_agents import AgentsSession

SHORT, LONG, NEWEST = 20, 10_000, 100
RESTARTED = "`Runner.run` after a restart"
QUESTIONS, REPLIES, IDS = endless_messages("user"), endless_messages("assistant"), map(str, count())


async def support_items(size):
    """Converted by the library, since the data is in the Chat Completions format."""
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append(*support_messages(size + 1)[1:])
        return (await session.context(format="responses")).messages


async def add(session):
    await session.add_items([next(QUESTIONS)])


async def read_newest(session):
    await session.get_items(limit=SHORT)


async def pop(session):
    await session.pop_item()


async def turn(session):
    """The calls that the runner makes for a question and its reply."""
    await session.get_items()
    await session.add_items([next(QUESTIONS)])
    await session.add_items([{"role": "assistant", "content": next(REPLIES)["content"]}])


async def run(session):
    reply = assistant_message(next(REPLIES)["content"], item_id=f"msg_{next(IDS)}")
    agent = Agent(name="support", model=ScriptedModel([[reply]]))
    await Runner.run(agent, next(QUESTIONS)["content"], session=session)


class Side:
    """Our sessions or the peer's. `make` opens one by its id."""

    def __init__(self, make, stack, make_elsewhere):
        """`make_elsewhere` opens one as another process would."""
        self.make, self.stack, self.make_elsewhere = make, stack, make_elsewhere

    async def filled(self, items, **options):
        session = self.make(next(IDS), **options)
        self.stack.enter_context(closed_after_use(session))
        await session.add_items(items)
        await session.get_items()
        return session

    async def per_request(self, session):
        """As a server does, which keeps no session object between requests."""
        with closed_after_use(made := self.make(session.session_id)):
            await turn(made)

    async def run_on_new_object(self, session, **options):
        with closed_after_use(made := self.make(session.session_id, **options)):
            await run(made)

    async def first_turn(self, _):
        with closed_after_use(made := self.make(next(IDS))):
            await turn(made)

    async def after_another_add(self, job, items, **options):
        session = await self.filled(items, **options)
        other = self.make_elsewhere(session.session_id)
        self.stack.enter_context(closed_after_use(other))

        @with_setup
        async def after_another():
            await add(other)
            return partial(job, session)

        return after_another

    async def rival(self, job, items, has_other_writer=False, **options):
        job = getattr(self, job) if isinstance(job, str) else job
        if job == self.run_on_new_object:
            job = partial(job, **options)
        if has_other_writer:
            return await self.after_another_add(job, items, **options)
        if len(items) > NEWEST:
            return partial(job, await self.filled(items, **options))

        @with_setup
        async def on_a_new_session():
            return partial(job, await self.filled(items, **options))

        return on_a_new_session


def closed_after_use(session):
    return closing(session) if isinstance(session, SQLiteSession) else nullcontext()


async def peer_maker(url, stack):
    if url.startswith("sqlite"):
        return partial(SQLiteSession, db_path=url.removeprefix("sqlite:///"))
    engine = create_async_engine(url.replace("://", "+asyncpg://"))
    stack.push_async_callback(engine.dispose)
    await SQLAlchemySession("tables", engine=engine, create_tables=True).get_items()
    return partial(SQLAlchemySession, engine=engine)


async def compare(new_database, quick):
    short, long = await support_items(SHORT), await support_items(LONG // 10 if quick else LONG)
    uncompressed = {"compression": Compression(enabled=False)}
    limited = {"session_settings": {"limit": NEWEST}}
    other_writer = {"has_other_writer": True}
    calls = [
        ("`add_items`", add),
        (f"`get_items(limit={SHORT})`", read_newest),
        ("`pop_item`", pop),
        ("turn", turn),
    ]
    # A row is its title, the job or the name of Side's method, the items that the session starts
    # with, our options and the peer's options.
    jobs = [
        ("first turn", "first_turn", [], {}, {}),
        *(
            (name, job, items, {}, {})
            for items in (short, long)
            for name, job in [*calls, ("turn, with a new object", "per_request")]
        ),
        *(
            (f"{name}, after another process's add", job, long, other_writer, other_writer)
            for name, job in calls
        ),
        ("`pop_item`, nothing compressed", pop, long, uncompressed, {}),
        ("turn, nothing compressed", turn, long, uncompressed, {}),
        (f"turn, the peer reading {NEWEST}", turn, long, {}, limited),
        ("`Runner.run`", run, short, {}, {}),
        (f"`Runner.run`, the peer reading {NEWEST}", run, long, {}, limited),
        ("The same, after another process's add", run, long, other_writer, other_writer | limited),
        (f"The same, both reading {NEWEST}", run, long, *[other_writer | limited] * 2),
        (RESTARTED, "run_on_new_object", short, {}, {}),
        (f"{RESTARTED}, the peer reading {NEWEST}", "run_on_new_object", long, {}, limited),
        *(
            (f"{RESTARTED}, nothing compressed", "run_on_new_object", items, uncompressed, {})
            for items in (short, long[:NEWEST], long[: len(long) // 10])
        ),
    ]
    url = new_database()
    async with Store(url, compression=Compression()) as store, AsyncExitStack() as outer:
        second = await outer.enter_async_context(Store(url, compression=Compression()))
        make_peer = await peer_maker(new_database(), outer)
        makers = partial(AgentsSession, store=store), make_peer
        others = partial(AgentsSession, store=second), make_peer
        for name, job, items, *options in jobs:
            async with AsyncExitStack() as stack:
                rivals = {
                    make: await Side(make, stack, other).rival(job, items, **own)
                    for make, other, own in zip(makers, others, options, strict=True)
                }
                if name.startswith(RESTARTED):
                    rivals[makers[0]] = after_restart(store, rivals[makers[0]])
                ours, peer = (await race(rivals, rounds=3 if quick else 40, each=3)).values()
            means = [sum(times) / len(times) for times in (ours, peer)]
            row(name, len(items), ours.median, peer.median, peer.median / ours.median, *means)


async def main(kinds, quick):
    for kind in kinds:
        table(f"{kind}, in ms", "Items", "Median", "Peer's", "Times faster", "Mean", "Peer's")
        with databases(kind) as new_database:
            await compare(new_database, quick)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--quick", action="store_true")
    asyncio.run(main(**vars(parser.parse_args())))
