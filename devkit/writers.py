"""Writers that record each acknowledged append, and an audit of a database against that record."""

import asyncio
import multiprocessing
from collections import Counter
from itertools import count, pairwise
from typing import NamedTuple

from sessions import StorageError, Store

# Forking from a server that has imported these starts a process in milliseconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        *("sessions.store", "alembic.command", "asyncpg", "aiosqlite", "pytest"),
        *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"),
    ]
)


def start(function, *arguments):
    """Run an async function in a process of its own."""
    process = processes.Process(target=_run, args=(function, *arguments), daemon=True)
    process.start()
    return process


def _run(function, *arguments):
    asyncio.run(function(*arguments))


async def exit_codes(started):
    for process in started:
        await asyncio.to_thread(process.join)
    return [process.exitcode for process in started]


async def until(condition, seconds=120):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.005)


class Ledger:
    """A file of acknowledged appends, which survives when the writer is killed."""

    def __init__(self, path):
        self.path = path
        path.touch()

    async def append(self, session, writer, number, filler="", **options):
        """Two messages at once, so that half an append would show."""
        pair = [
            {"role": role, "content": f"{writer} {number} {role} about order {number}. {filler}"}
            for role in ("user", "assistant")
        ]
        seq = await session.append(*pair, **options)
        with self.path.open("a") as file:
            file.write(f"{session.id} {writer} {number} {seq}\n")

    async def write(self, session, writer, appends=None):
        for number in count() if appends is None else range(appends):
            await self.append(session, writer, number)

    async def append_with_retries(self, session, writer, number):
        """Retry by key, as an application should."""
        while True:
            try:
                return await self.append(session, writer, number, key=f"{writer} {number}")
            except StorageError:
                await asyncio.sleep(0.05)

    def entries(self):
        return [line.split() for line in self.path.read_text().split("\n")[:-1]]

    def __len__(self):
        return len(self.entries())

    async def audit(self, target):
        found, torn, disordered, copies = set(), 0, 0, Counter()
        async with Store(target) as store:
            for info in await store.list_sessions():
                session, newest = await store.session(info.id), {}
                await session.context()
                stored = [(*m.text.split()[:3], m.seq) for m in await session.history()]
                for before, (writer, number, role, seq) in pairwise([None, *stored]):
                    torn += 1 if role == "user" else 0  # until its reply is found, just below
                    if role == "assistant":
                        torn += -1 if before == (writer, number, "user", seq - 1) else 1
                        disordered += int(number) < newest.get(writer, 0)
                        newest[writer] = int(number)
                        copies[info.id, writer, number] += 1
                        found.add((info.id, writer, number, str(seq)))
        lost = sum(tuple(entry) not in found for entry in self.entries())
        return Audit(lost, copies.total() - len(copies), torn, disordered)


class Audit(NamedTuple):
    lost: int = 0  # acknowledged, and not found at the seq that was returned
    doubled: int = 0
    torn: int = 0  # messages without the other of their pair
    disordered: int = 0  # stored before an earlier append of the same writer
