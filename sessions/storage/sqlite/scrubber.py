"""Getting erased text out of SQLite's files.

`secure_delete` is not enough, because SQLite leaves copies of rows that moved between pages. A file
of up to 16 MiB is vacuumed. A larger one is cleaned by `sweep.py`, which reads it with no lock, and
then takes the write lock for 1,000 pages at a time. In a file with no write-ahead log, writers wait
for the reading too.

A file with `auto_vacuum`, reserved bytes or 33 million pages can't be swept, nor can any in a
program that is frozen or can't start `sys.executable`. It is vacuumed, while writers wait.
"""

import asyncio
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar, cast

from sessions.errors import Busy
from sessions.storage.dialect import Write
from sessions.storage.sqlite import sweep
from sessions.storage.sqlite.driver import SQLite, outside_transaction

T = TypeVar("T")

SMALL_FILE = 16 * 2**20  # bytes: up to this, a VACUUM is brief, and quicker than a sweep


class Scrubber:
    def __init__(self, write: Write, timeout: float) -> None:
        self._write, self._timeout = write, timeout
        self._turn = asyncio.Lock()
        self._begun = self._done = 0  # scrubs, by number

    async def scrub(self, *, rewrites: bool) -> None:
        """With `rewrites`, the whole file is rewritten and shrunk, while writers wait."""
        begun_before = self._begun
        async with self._turn:
            if self._done > begun_before and not rewrites:  # erasures that wait together share one
                return
            self._begun += 1
            if rewrites or not await self._swept():
                await self._run(_vacuum)
            await self._empty_log()
            self._done = self._begun

    async def _swept(self) -> bool:
        """False if the file is small, or the sweep can't be run on it."""
        path = await self._run(_path_if_large)
        if not path or not sys.executable or getattr(sys, "frozen", False):
            return False
        await self._empty_log()
        command = [sys.executable, "-I", "-S", sweep.__file__, path, str(self._timeout)]
        try:
            done = await asyncio.to_thread(subprocess.run, command, capture_output=True)
        except OSError:  # this process may not start another
            return False
        if done.returncode == sweep.BUSY:
            raise _kept_by_a_reader()
        return done.returncode == 0

    async def _empty_log(self) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        while not await self._run(_try_to_empty_log):
            if loop.time() > deadline:
                raise _kept_by_a_reader()
            await asyncio.sleep(0.1)

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def outside(db: sqlite3.Connection) -> T:
            with outside_transaction(db):
                return work(db)

        return cast(T, await self._write(lambda driver: cast(SQLite, driver).in_thread(outside)))


def _kept_by_a_reader() -> Busy:
    return Busy("A long read kept SQLite from emptying its write-ahead log. End it.")


def _path_if_large(db: sqlite3.Connection) -> str | None:
    [(pages,)], [(page_size,)] = db.execute("PRAGMA page_count"), db.execute("PRAGMA page_size")
    [path] = [file for _, name, file in db.execute("PRAGMA database_list") if name == "main"]
    # A database in memory has no path, or one that is only a name.
    [(journal,)] = db.execute("PRAGMA journal_mode")
    return str(path) if pages * page_size > SMALL_FILE and journal != "memory" else None


def _vacuum(db: sqlite3.Connection) -> None:
    db.execute("VACUUM")


def _try_to_empty_log(db: sqlite3.Connection) -> bool:
    """A reader can prevent it. Writers wait meanwhile, so it tries only briefly."""
    [(usual,)] = db.execute("PRAGMA busy_timeout")
    db.execute("PRAGMA busy_timeout = 100").fetchall()
    try:
        [(is_blocked, *_)] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_blocked
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual:d}").fetchall()
