"""The main jobs beside the fastest peers, with 10,000 support messages in the session.

python -m benchmarks.against_peers [sqlite|postgresql] [--quick] [--only JOB ...]
"""

import argparse
import asyncio
from functools import partial
from itertools import count, cycle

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
from agents.extensions.memory import AdvancedSQLiteSession
from langchain_core.messages import convert_to_messages

from benchmarks import peers
from sessions import Store, compile_budget

BUDGET, NEWEST, CONCURRENT_SESSIONS = 8_000, 100, 64
OURS = "sessions"
JOBS = ("turn", "append", "concurrent", "bulk", "resume", "branch", "compile")


def converted_messages(peer, role):
    """Endless one-message lists, converted beforehand so that the peer isn't timed on that."""
    messages = endless_messages(role)
    return cycle([peer.convert([next(messages)]) for _ in range(500)])


class Jobs:
    """`peer_makers` holds, by the peer's name, a function from a session's id to that peer."""

    def __init__(self, url, store, peer_makers, quick):
        self.url, self.store, self.peer_makers, self.quick = url, store, peer_makers, quick
        self.messages, self.ids = support_messages(1_000 if quick else 10_000), map(str, count())

    async def filled(self):
        """A new session of ours, and one of each peer by name, with the same messages."""
        id = next(self.ids)
        session = await self.store.new_session(id)
        await session.append(*self.messages)
        made = {name: make(id) for name, make in self.peer_makers.items()}
        for peer in made.values():
            await peer.append(peer.convert(self.messages))
        return session, made

    async def compare(self, job, ours, theirs, *, rounds, each=1):
        """Prints our times beside those of the fastest of `theirs`."""
        times = await race({OURS: ours, **theirs}, rounds=2 if self.quick else rounds, each=each)
        our_times = times.pop(OURS)
        name, fastest = min(times.items(), key=lambda entry: entry[1].median)
        ratio = fastest.median / our_times.median
        row(job, our_times.median, name, fastest.median, ratio)

    async def turn(self):
        session, filled_peers = await self.filled()
        users, replies = endless_messages("user"), endless_messages("assistant")

        async def ours():
            await session.append(next(users))
            await session.context(budget=BUDGET)
            await session.append(next(replies))

        def their_turn(peer, context):
            users = converted_messages(peer, "user")
            replies = converted_messages(peer, "assistant")

            async def turn():
                await peer.append(next(users))
                await context()
                await peer.append(next(replies))

            return turn

        theirs = {
            name: their_turn(peer, partial(peer.context, BUDGET, None))
            for name, peer in filled_peers.items()
        }
        await self.compare("A turn, against loading everything", ours, theirs, rounds=3, each=7)

        name, peer = next(iter(filled_peers.items()))  # only the first can limit a read
        theirs = {name: their_turn(peer, partial(peer.context, BUDGET, NEWEST))}
        await self.compare("A turn", ours, theirs, rounds=30, each=10)

    async def append(self):
        session, filled_peers = await self.filled()
        users = endless_messages("user")

        def ours():
            return session.append(next(users))

        def their_append(peer):
            messages = converted_messages(peer, "user")
            return lambda: peer.append(next(messages))

        theirs = {name: their_append(peer) for name, peer in filled_peers.items()}
        await self.compare("One append", ours, theirs, rounds=100, each=20)

        async with Store(self.url) as other_store:
            other_handle = await other_store.session(session.id)

            @with_setup
            async def ours_after_another():
                await other_handle.append(next(users))
                return ours

            job = "One append, after another process's"
            await self.compare(job, ours_after_another, theirs, rounds=30, each=10)

    async def concurrent(self):
        async def append_ten(session, messages):
            for _ in range(10):
                await session.append(next(messages))

        def all_at_once(sessions, messages):
            return lambda: asyncio.gather(*(append_ten(each, messages) for each in sessions))

        ids = [next(self.ids) for _ in range(CONCURRENT_SESSIONS)]
        sessions = [await self.store.new_session(id) for id in ids]
        ours, theirs = all_at_once(sessions, endless_messages("user")), {}
        for name, make in self.peer_makers.items():
            made = [make(id) for id in ids]
            theirs[name] = all_at_once(made, converted_messages(made[0], "user"))
        await self.compare(f"{len(ids)} sessions, 10 appends each", ours, theirs, rounds=15)

    async def bulk(self):
        @with_setup
        async def ours():
            return partial((await self.store.new_session()).append, *self.messages)

        def their_append(make):
            @with_setup
            async def to_a_new_session():
                peer = make(next(self.ids))
                return partial(peer.append, peer.convert(self.messages))

            return to_a_new_session

        theirs = {name: their_append(make) for name, make in self.peer_makers.items()}
        await self.compare(f"{len(self.messages):,} messages in one call", ours, theirs, rounds=15)

    async def resume(self):
        """On a store that is connected, and has never seen the session."""
        session, _ = await self.filled()
        name, make = next(iter(self.peer_makers.items()))
        async with Store(self.url) as store:

            def resuming(read):
                async def resume():
                    await read(await store.session(session.id))

                return after_restart(store, resume)

            ours = resuming(lambda opened: opened.context(budget=BUDGET))
            theirs = {name: lambda: make(session.id).context(BUDGET, NEWEST)}
            await self.compare("Resuming, to a context", ours, theirs, rounds=100)
            ours = resuming(lambda opened: opened.history(limit=50))
            theirs = {name: lambda: make(session.id).read(50)}
            await self.compare("Resuming, to the newest 50 messages", ours, theirs, rounds=100)

    async def branch(self):
        """No PostgreSQL peer can branch, so the SQLite one is the peer on both databases."""
        session, _ = await self.filled()
        with databases("sqlite") as new_file:
            path = new_file().removeprefix("sqlite:///")
            peer = AdvancedSQLiteSession(session_id="s", db_path=path, create_tables=True)
            starts = [at for at, message in enumerate(self.messages) if message["role"] == "user"]
            for start, end in zip([0, *starts[1:]], [*starts[1:], None], strict=True):
                await peer.add_items(self.messages[start:end])
            turns = cycle(range(len(starts) - 40, len(starts)))

            @with_setup
            async def their_branch():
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

            theirs = {"AdvancedSQLiteSession": their_branch}
            await self.compare("Rewind, then a context", rewind, theirs, rounds=5, each=3)
            await self.compare("Fork, then a context", fork, theirs, rounds=5, each=3)
            peer.close()

    async def compile(self):
        if not self.url.startswith("sqlite"):
            return  # it uses no database, so once is enough
        converted = convert_to_messages(self.messages)

        async def trim():
            peers.trim(converted, BUDGET)

        ours = partial(compile_budget, self.messages, budget=BUDGET)
        await self.compare("`compile_budget`", ours, {"trim_messages": trim}, rounds=10, each=3)


async def main(kinds, only, quick):
    for kind in kinds:
        table(f"{kind}, median ms", "Ours", "Peer", "Its time", "Ratio")
        with databases(kind) as new_database:
            url = new_database()
            async with Store(url) as store, peers.BY_DATABASE[kind](new_database) as peer_makers:
                jobs = Jobs(url, store, peer_makers, quick)
                for name in only:
                    await getattr(jobs, name)()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(peers.BY_DATABASE))
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--quick", action="store_true", help="two rounds, on 1,000 messages")
    asyncio.run(main(**vars(parser.parse_args())))
