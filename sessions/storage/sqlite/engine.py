"""Opening SQLite databases."""

import asyncio
import os
import sqlite3
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4
from weakref import WeakSet

import aiosqlite
from sqlalchemy import URL, NullPool
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from sessions.errors import InvalidArgument, SchemaError
from sessions.storage.driver import Unreachable

_FORK_PATIENCE = 2  # seconds that os.fork() waits for a statement to end
_SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",  # without it, macOS doesn't reach the disk
    "secure_delete = ON",
    "cache_spill = 4000",  # pages; one that is spilled twice makes the commit reread them all
)


class _Database(ABC):
    """Where a SQLite database is."""

    @abstractmethod
    def uri(self, create: bool) -> str: ...

    def engine(self, *, create: bool, timeout: float) -> AsyncEngine:
        async def connect() -> aiosqlite.Connection:
            # Opened beforehand: when aiosqlite fails to open one, its thread can outlive the loop.
            opened = await asyncio.to_thread(Connection, self, create, timeout)
            connection = aiosqlite.Connection(lambda: opened, iter_chunk_size=64)
            connection._thread.daemon = True  # a Store left open must not keep Python from exiting
            return await connection

        url = URL.create("sqlite+aiosqlite", database=str(self))
        return create_async_engine(url, async_creator=connect, poolclass=NullPool)


class InMemory(_Database):
    """A database in memory that several connections share. It lasts as long as this object."""

    def __init__(self) -> None:
        self._uri = f"file:/{uuid4().hex}?vfs=memdb"
        self._keeper = sqlite3.connect(self._uri, uri=True, check_same_thread=False)

    def __del__(self) -> None:
        self._keeper.close()

    def __str__(self) -> str:
        return ":memory:"

    def uri(self, create: bool) -> str:
        return self._uri


@dataclass(frozen=True)
class File(_Database):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def uri(self, create: bool) -> str:
        if any(each.database == self for each in _unclosable):
            raise Unreachable(
                f"This process was forked in the middle of a write to {self}, so SQLite can't lock "
                "the file here. Start processes with the 'spawn' or 'forkserver' method."
            )
        if create:
            with suppress(FileExistsError):  # the log's and shared memory's files inherit this mode
                os.close(os.open(self.path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        elif not self.path.exists():
            raise SchemaError(
                f"There is no database at {self}. Check the path, or create it first."
            )
        return f"{self.path.as_uri()}?mode=rw"


def address_of(url: URL) -> File | InMemory:
    if url.host or "uri" in url.query:
        raise InvalidArgument("Write a SQLite URL as sqlite:///relative or sqlite:////absolute.")
    if not url.database or url.database == ":memory:":
        return InMemory()
    return File(Path(os.path.expanduser(url.database)).absolute())


class Connection(sqlite3.Connection):
    """`in_use` is held around every piece of work, so that a fork can wait for its end."""

    def __init__(self, database: _Database, create: bool, timeout: float) -> None:
        self.database, self.in_use = database, threading.Lock()
        with _opening:
            uri = database.uri(create)
            super().__init__(
                uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
            )
            _connections.add(self)
        try:
            with self.in_use:
                for setting in _SETTINGS:
                    self.execute(f"PRAGMA {setting}").fetchall()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self.in_use:
            super().close()


# A forked child inherits SQLite's belief that it holds its parent's file locks, but not the locks.
# The parent could then delete the write-ahead log under it. Closing what was inherited ends that
# belief, and is safe for a connection that was at rest.

# Closing any descriptor of a file drops this process's locks on it, so one opens at a time.
_opening = threading.Lock()
_connections: WeakSet[Connection] = WeakSet()
_paused: list[Connection] = []
_unclosable: list[Connection] = []


def _before_fork() -> None:
    _opening.acquire()
    _paused[:] = [each for each in _connections if each.in_use.acquire(timeout=_FORK_PATIENCE)]


def _resume() -> None:
    while _paused:
        _paused.pop().in_use.release()
    _opening.release()


def _in_child() -> None:
    at_rest = set(_paused)
    _resume()
    for each in list(_connections):
        with suppress(sqlite3.ProgrammingError):  # it is closed already
            if each in at_rest and not each.in_transaction:
                each.close()
            else:
                _unclosable.append(each)
    _connections.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_resume, after_in_child=_in_child)
