"""SQLite, through aiosqlite."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from sqlalchemy import URL, AsyncAdaptedQueuePool
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from sessions.errors import Busy, SchemaError, StorageError
from sessions.log.rows import Row
from sessions.storage import statements
from sessions.storage.driver import Claim, Driver, Duplicate
from sessions.storage.statements import Statement, Values
from sessions.storage.tables import events

T = TypeVar("T")

# Closing any descriptor of a file drops this process's locks on it, so none is opened meanwhile.
_creating = threading.Lock()


class Memory:
    """A database in memory that several connections share. It lasts as long as this object."""

    def __init__(self) -> None:
        self.uri = f"file:/{uuid4().hex}?vfs=memdb"
        self._keeper = sqlite3.connect(self.uri, uri=True, check_same_thread=False)

    def __del__(self) -> None:
        self._keeper.close()

    def __str__(self) -> str:
        return ":memory:"


def make_engine(place: Path | Memory, *, create: bool, timeout: float, **pool: Any) -> AsyncEngine:
    class Connection(sqlite3.Connection):
        def __init__(self, *_: Any, **__: Any) -> None:
            """Runs in the connection's own thread."""
            with _creating:
                uri = place.uri if isinstance(place, Memory) else _file_uri(place, create)
            super().__init__(
                uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
            )
            try:
                _configure(self, timeout)
            except BaseException:
                self.close()
                raise

    return create_async_engine(
        URL.create("sqlite+aiosqlite", database=str(place)),
        poolclass=AsyncAdaptedQueuePool,
        connect_args={"factory": Connection},
        **pool,
    )


def _file_uri(path: Path, create: bool) -> str:
    if create:
        with suppress(FileExistsError):  # the log's and shared memory's files inherit this mode
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    elif not path.exists():
        raise SchemaError(f"There is no database at {path}. Check the path, or create it first.")
    return f"{path.as_uri()}?mode=rw"


def _configure(connection: sqlite3.Connection, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        try:  # SQLite doesn't wait for the lock that this needs
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            break
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    # macOS reaches the disk only with fullfsync. secure_delete zeroes what moves or is deleted.
    for setting in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {setting}").fetchall()


class SQLite(Driver):
    table_exists = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = '{}'"

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        sql, arguments = statement.bind(self.dialect, batch)
        return await self._in_thread(
            lambda db: [row for each in arguments for row in db.execute(sql, each).fetchall()]
        )

    async def sql(self, text: str) -> list[Any]:
        return await self._in_thread(lambda db: db.execute(text).fetchall())

    async def append(self, claims: Sequence[Claim], now: int) -> set[int]:
        claiming, arguments = statements.claim.bind(
            self.dialect,
            [
                {
                    "session": claim.session,
                    "old_head": claim.head,
                    "old_erasures": claim.erasures,
                    "new_head": claim.rows[-1].seq,
                    "now": now,
                }
                for claim in claims
            ],
        )

        def store(db: sqlite3.Connection) -> set[int]:
            pairs = zip(claims, arguments, strict=True)
            won = [claim for claim, each in pairs if db.execute(claiming, each).rowcount]
            _insert(db, [(claim.session, *row) for claim in won for row in claim.rows])
            return {claim.session for claim in won}

        def commit(db: sqlite3.Connection) -> set[int]:
            if db.in_transaction:
                return store(db)
            db.execute("BEGIN IMMEDIATE")
            with db:
                return store(db)

        return await self._in_thread(commit)

    async def begin(self) -> None:
        await self.sql("BEGIN IMMEDIATE")

    async def join(self) -> None:
        if not self.raw.in_transaction:  # Python's sqlite3 begins only at the first write
            await self.begin()

    async def end(self, *, commit: bool) -> None:
        await self._in_thread(sqlite3.Connection.commit if commit else sqlite3.Connection.rollback)

    async def purge(self) -> None:
        [(blocked, *_)] = await self.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        if blocked:
            raise Busy(
                "The erasure is committed, but a long read kept SQLite from emptying its "
                "write-ahead log, which still holds the text. Any later erasure empties it."
            )

    async def _in_thread(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """One trip to aiosqlite's thread, where its public calls would make one per statement."""
        db, found = self.raw._conn, []
        try:  # aiosqlite logs what it is given, so that is a closure and not the text
            await self.raw._execute(lambda: found.append(work(db)))
        except sqlite3.Error as error:
            raise translated(error) from error
        return found[0]


_COLUMNS = ("session", *Row._fields)
_INSERT = f"INSERT INTO {events.name} ({', '.join(_COLUMNS)}) VALUES "
_VALUES = f"({', '.join('?' * len(_COLUMNS))})"
_AT_ONCE = 64


def _insert(db: sqlite3.Connection, rows: list[tuple[Any, ...]]) -> None:
    """Many rows to a statement, since each statement waits for the GIL again."""
    for start in range(0, len(rows), _AT_ONCE):
        some = rows[start : start + _AT_ONCE]
        db.execute(_INSERT + ", ".join([_VALUES] * len(some)), list(chain.from_iterable(some)))


def _is_busy(error: BaseException) -> bool:
    return str(getattr(error, "sqlite_errorname", "")).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def translated(error: BaseException) -> StorageError:
    if _is_busy(error):
        return Busy(
            "Another writer held the SQLite database for longer than the timeout. Nothing was "
            "saved. Retry, or give the Store a longer timeout."
        )
    if isinstance(error, sqlite3.IntegrityError) and "UNIQUE" in str(error):
        return Duplicate(f"SQLite refused a write: {error}.")
    return StorageError(f"SQLite failed: {error}. Check the file, its permissions and its disk.")
