"""The main jobs beside the fastest peers, with 10,000 real messages in the session.

python -m benchmarks.against_peers [sqlite|postgresql] [--only WORD]
"""

import argparse
import asyncio
from contextlib import AsyncExitStack
from functools import partial
from itertools import count, cycle

from benchmarks.timing import (
    cold,
    databases,
    longest_stall,
    race,
    ready,
    real_messages,
    row,
    sets_up,
    spoken,
    table,
)

# isort: split
from agents.extensions.memory import AdvancedSQLiteSession
from langchain_core.messages import convert_to_messages

from benchmarks import peers
from benchmarks.floors import floor
from sessions import Store, compile_budget

SIZE, BUDGET, NEWEST, CROWD = 10_000, 8_000, 100, 64
OURS, FLOOR = "sessions", "the floor"


def report(job, times, target, stall=None):
    ours, least = times.pop(OURS), times.pop(FLOOR, None)
    name = min(times, key=lambda each: times[each].median)
    best = times[name]
    cells = ours.median, ours.p99, stall or "", name, best.median, best.p99
    at_floor = best.median / least.median if least else ""
    row(job, *cells, best.median / ours.median, target or "", at_floor)


class Jobs:
    def __init__(self, kind, new_database):
        self.kind, self.new_database = kind, new_database
        self.messages, self.ids = real_messages(SIZE), map(str, count())

    def target(self, sqlite, postgresql):
        return sqlite if self.kind == "sqlite" else postgresql

    async def open(self, stack):
        self.url = self.new_database()
        self.store = await stack.enter_async_context(Store(self.url))
        self.makers = await stack.enter_async_context(
            getattr(peers, f"{self.kind}_peers")(self.new_database)
        )
        self.session, self.peers = await self.filled()
        self.floor = await stack.enter_async_context(floor(self.new_database()))
        await self.floor.append(0, *self.messages)

    async def filled(self):
        id = next(self.ids)
        session = await self.store.new_session(id)
        await session.append(*self.messages)
        made = {name: make(id) for name, make in self.makers.items()}
        for peer in made.values():
            await peer.append(peer.prepared(self.messages))
        return session, made

    async def run(self, job, ours, theirs, target, names=None, least=None, **how):
        rivals = {name: theirs(self.peers[name]) for name in names or self.peers}
        times = await race({OURS: ours, **rivals, **({FLOOR: least} if least else {})}, **how)
        stall = await longest_stall(await ready(ours))
        report(job, times, target, stall)

    def supply(self, peer, role):
        messages = spoken(role)
        return cycle([peer.prepared([next(messages)]) for _ in range(500)])

    async def turn(self):
        users, replies = spoken("user"), spoken("assistant")

        async def ours():
            await self.session.append(next(users))
            await self.session.context(budget=BUDGET)
            await self.session.append(next(replies))

        def theirs(context, peer):
            users, replies = self.supply(peer, "user"), self.supply(peer, "assistant")

            async def turn():
                await peer.append(next(users))
                await context(peer)
                await peer.append(next(replies))

            return turn

        async def by_hand(peer):
            peers.trim_by_hand(await peer.read(NEWEST), BUDGET)

        limited = list(self.peers)[:1]
        everything = partial(theirs, lambda peer: peer.context(BUDGET, None))
        await self.run(
            "A turn, against loading everything", ours, everything, 100, rounds=3, each=7
        )
        newest = partial(theirs, lambda peer: peer.context(BUDGET, NEWEST))
        chosen = (await self.session.context(budget=BUDGET)).messages

        async def least():
            await self.floor.append(0, next(users))
            await self.floor.context(0, chosen)
            await self.floor.append(0, next(replies))

        target = self.target(3, 5)
        await self.run("A turn", ours, newest, target, limited, least, rounds=30, each=10)
        job = "A turn, against a trim written by hand"
        await self.run(job, ours, partial(theirs, by_hand), None, limited, rounds=30, each=10)

    async def append(self):
        users = spoken("user")

        def theirs(peer):
            supply = self.supply(peer, "user")
            return lambda: peer.append(next(supply))

        def ours():
            return self.session.append(next(users))

        def least():
            return self.floor.append(0, next(users))

        target = self.target(1.2, 1.5)
        await self.run("One append", ours, theirs, target, None, least, rounds=100, each=20)
        rivals = {OURS: ours, "a bare INSERT": lambda: self.floor.bare_insert(next(users))}
        report("One append, against a bare INSERT", await race(rivals, rounds=50, each=20), None)

        async with Store(self.url) as other:
            elsewhere = await other.session(self.session.id)

            @sets_up
            async def overtaken():
                await elsewhere.append(next(users))
                return ours

            job = "One append, after another process's"
            await self.run(job, overtaken, theirs, None, rounds=30, each=10)

    async def crowd(self):
        async def ten(append, supply):
            for _ in range(10):
                await append(next(supply))

        def together(appends, supply):
            return lambda: asyncio.gather(*(ten(append, supply) for append in appends))

        ids = [next(self.ids) for _ in range(CROWD)]
        ours = together([(await self.store.new_session(id)).append for id in ids], spoken("user"))
        rivals = {
            name: together([make(id).append for id in ids], self.supply(self.peers[name], "user"))
            for name, make in self.makers.items()
        }
        sharing = [partial(self.floor.append_sharing, int(id)) for id in ids]
        rivals[FLOOR] = together(sharing, spoken("user"))
        times = await race({OURS: ours, **rivals}, rounds=15)
        job = f"{CROWD} sessions, 10 appends each"
        report(job, times, self.target(10, 5), await longest_stall(ours))

    async def bulk(self):
        @sets_up
        async def ours():
            return partial((await self.store.new_session()).append, *self.messages)

        def theirs(make):
            @sets_up
            async def fresh():
                peer = make(next(self.ids))
                return partial(peer.append, peer.prepared(self.messages))

            return fresh

        rivals = {name: theirs(make) for name, make in self.makers.items()}
        rivals[FLOOR] = lambda: self.floor.append(int(next(self.ids)), *self.messages)
        times = await race({OURS: ours, **rivals}, rounds=15)
        stall = await longest_stall(await ours())
        report("10,000 messages in one call", times, self.target(1, 1.5), stall)

    async def resume(self):
        """On a store that is connected, and has never seen the session."""
        session, _ = await self.filled()
        name, make = next(iter(self.makers.items()))
        async with Store(self.url) as store:

            def resuming(read):
                async def resume():
                    await read(await store.session(session.id))

                return cold(store, resume)

            ours = resuming(lambda opened: opened.context(budget=BUDGET))
            rivals = {OURS: ours, name: lambda: make(session.id).context(BUDGET, NEWEST)}
            times = await race(rivals, rounds=100)
            report("Resuming, to a context", times, 1, await longest_stall(await ours()))
            ours = resuming(lambda opened: opened.history(limit=50))
            times = await race({OURS: ours, name: lambda: make(session.id).read(50)}, rounds=100)
            report("Resuming, to the newest 50 messages", times, 1)

    async def branch(self):
        """Only a SQLite peer branches faster than by copying, so it stands in for both."""
        session, _ = await self.filled()
        with databases("sqlite") as new_file:
            path = new_file().removeprefix("sqlite:///")
            peer = AdvancedSQLiteSession(session_id="s", db_path=path, create_tables=True)
            starts = [at for at, message in enumerate(self.messages) if message["role"] == "user"]
            for start, end in zip([0, *starts[1:]], [*starts[1:], SIZE], strict=True):
                await peer.add_items(self.messages[start:end])
            turns = cycle(range(len(starts) - 40, len(starts)))

            @sets_up
            async def theirs():
                await peer.switch_to_branch("main")

                async def branch():
                    await peer.create_branch_from_turn(next(turns), next(self.ids))
                    await peers.AgentsPeer(peer).context(BUDGET, NEWEST)

                return branch

            async def rewind():
                await session.rewind(starts[next(turns)])
                await session.context(budget=BUDGET)

            async def fork():
                await (await session.fork(starts[next(turns)])).context(budget=BUDGET)

            for job, ours in (("Rewind, then a context", rewind), ("Fork, then a context", fork)):
                times = await race({OURS: ours, "AdvancedSQLiteSession": theirs}, rounds=5, each=3)
                report(job, times, 50, await longest_stall(ours))
            peer.close()

    async def compile(self):
        if self.kind == "sqlite":
            converted = convert_to_messages(self.messages)

            async def theirs():
                peers.trim(converted, BUDGET)

            ours = partial(compile_budget, self.messages, budget=BUDGET)
            times = await race({OURS: ours, "trim_messages": theirs}, rounds=10, each=3)
            report("`compile_budget`", times, 10, await longest_stall(ours))


async def main(kinds=("sqlite", "postgresql"), only=None):
    for kind in kinds:
        table(
            f"{kind}, in ms",
            "Median",
            "p99",
            "Stall",
            "Fastest peer",
            "Median",
            "p99",
            "Times faster",
            "Target",
            "The floor is",
        )
        with databases(kind) as new_database:
            async with AsyncExitStack() as stack:
                jobs = Jobs(kind, new_database)
                await jobs.open(stack)
                for name in only or (
                    "turn",
                    "append",
                    "crowd",
                    "bulk",
                    "resume",
                    "branch",
                    "compile",
                ):
                    await getattr(jobs, name)()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--only", nargs="+")
    asyncio.run(main(**vars(parser.parse_args())))
