"""SQLite, through aiosqlite."""

import sqlite3
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from sqlalchemy import Dialect

from sessions.errors import Busy, StorageError
from sessions.storage.driver import COLUMNS, Appender, Claim, Driver, Duplicate, Lost
from sessions.storage.statements import Statement, Values
from sessions.storage.tables import events, sessions

T = TypeVar("T")

_UNGUARDED = nullcontext()  # a connection of the application's engine


class SQLite(Driver):
    table_exists = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = '{}'"
    _begins_next = False  # BEGIN goes with a transaction's first statement, which spares a trip

    @property
    def in_transaction(self) -> bool:
        return bool(self.raw._connection and self.raw.in_transaction)

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        return await self.in_one_go(lambda db: db.run(statement, batch))

    async def in_one_go(self, work: Callable[[Appender], Coroutine[Any, Any, T]]) -> T:
        dialect, has_begun = self.dialect, self._has_begun
        return await self._in_thread(lambda db: _finish(work(_InThread(db, dialect, has_begun))))

    async def sql(self, text: str) -> list[Any]:
        return await self._in_thread(lambda db: db.execute(text).fetchall())

    async def append(self, claims: Sequence[Claim], now: int) -> set[int]:
        return await self.in_one_go(lambda db: db.append(claims, now))

    async def join(self) -> None:
        def begin(db: sqlite3.Connection) -> bool:
            commits_itself = db.isolation_level is None or getattr(db, "autocommit", None) is True
            if not (db.in_transaction or commits_itself):
                db.execute("BEGIN IMMEDIATE")  # Python's sqlite3 begins only at the first write
            return db.in_transaction

        self._is_joined = await self._in_thread(begin)

    async def _begin(self) -> None:
        if self._is_joined:
            await self.sql("SAVEPOINT sessions")
        else:
            self._begins_next = True

    async def _end(self, *, commit: bool) -> None:
        def end(db: sqlite3.Connection) -> None:
            if self._begins_next:  # it never began, so an open transaction is not ours
                self._begins_next = False
                return
            if self._is_joined:
                if not commit:
                    db.execute("ROLLBACK TO sessions")
                db.execute("RELEASE sessions")
                return
            if commit:
                db.execute("COMMIT")
            _clear(db)

        await self._in_thread(end, may_begin=False)

    async def close(self) -> None:
        await self.raw.close()  # in its thread, since the last one writes the log back

    def drop(self) -> None:
        self.raw._connection.close()
        self.raw._connection = None
        # Away from any event loop, where aiosqlite would have it told that the thread has ended.
        with suppress(RuntimeError):  # no thread starts while Python exits, and none needs ending
            threading.Thread(target=self.raw.stop, daemon=True).start()

    async def adopt(self) -> None:
        def use_wal(db: sqlite3.Connection) -> None:
            deadline = time.monotonic() + self.timeout
            while True:
                try:  # SQLite doesn't wait for the lock that this needs
                    db.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if _code(error) == sqlite3.SQLITE_READONLY:
                        return  # it can still be read
                    if not _is_busy(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

        await self._in_thread(use_wal)

    async def rewrite_file(self) -> None:
        """secure_delete is not enough: rows that move between pages leave copies behind."""

        def vacuum(db: sqlite3.Connection) -> None:
            with _outside_transaction(db):
                db.execute("VACUUM")

        await self._in_thread(vacuum)

    async def empty_log(self) -> bool:
        def checkpoint(db: sqlite3.Connection) -> bool:
            [(usual,)] = db.execute("PRAGMA busy_timeout")
            db.execute("PRAGMA busy_timeout = 100").fetchall()  # writers wait while this does
            try:
                with _outside_transaction(db):
                    [(blocked, *_)] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                return not blocked
            finally:
                db.execute(f"PRAGMA busy_timeout = {usual:d}").fetchall()

        return await self._in_thread(checkpoint)

    async def _in_thread(
        self, work: Callable[[sqlite3.Connection], T], *, may_begin: bool = True
    ) -> T:
        """One trip to aiosqlite's thread, where its public calls would make one per statement."""
        db, found = self.raw._connection, []
        if db is None:  # the application disposed of its engine
            self.is_broken = True
            raise Lost("it was closed")

        def run() -> None:  # aiosqlite logs its arguments and results, so there are none
            with getattr(db, "in_use", _UNGUARDED):
                if may_begin and self._begins_next:
                    _begin(db)
                    self._begins_next = False
                found.append(work(db))

        try:
            await self.raw._execute(run)
        except sqlite3.Error as error:
            raise translated(error) from error
        return found[0]


class _InThread(Struct):
    """Runs statements on the spot, in the connection's thread, so that nothing is suspended."""

    db: sqlite3.Connection
    dialect: Dialect
    has_begun: bool

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        sql, arguments = statement.bind(self.dialect, batch)
        found = []
        for each in arguments:
            found += self.db.execute(sql, each).fetchall()
        return found

    async def append(self, claims: Sequence[Claim], now: int) -> set[int]:
        db = self.db
        if self.has_begun:
            return _store(db, claims, now)
        _begin(db)
        try:
            won = _store(db, claims, now)
            db.execute("COMMIT")
            return won
        finally:
            _clear(db)


def _finish(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise RuntimeError("Work done in one go awaited something other than its runner.")


def _is_always_open(db: sqlite3.Connection) -> bool:
    """With Python 3.12's `autocommit=False`, a connection at rest is in an empty transaction."""
    return getattr(db, "autocommit", None) is False


def _leave_rest(db: sqlite3.Connection) -> None:
    if not _is_always_open(db):
        raise Busy(
            "The engine's only connection is in the application's transaction. Nothing was saved. "
            "Commit that first, or write inside it through store.using(connection)."
        )
    db.execute("COMMIT")


def _begin(db: sqlite3.Connection) -> None:
    if db.in_transaction:
        _leave_rest(db)
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.Error:
        _clear(db)
        raise


def _clear(db: sqlite3.Connection) -> None:
    """Put the connection back at rest, without whatever is uncommitted."""
    if db.in_transaction:
        db.execute("ROLLBACK")
    if _is_always_open(db):
        db.execute("BEGIN")


@contextmanager
def _outside_transaction(db: sqlite3.Connection) -> Iterator[None]:
    if db.in_transaction:
        _leave_rest(db)
    try:
        yield
    finally:
        _clear(db)


_CLAIM = (
    f"UPDATE {sessions.name} SET head = ?, active_at = ? WHERE id = ? AND head = ? AND erasures = ?"
)
# OR FAIL spares the journal of each statement: after a failure, we undo all of them anyway.
_INSERT = f"INSERT OR FAIL INTO {events.name} ({', '.join(COLUMNS)}) VALUES "
_MARKS = ["nullif(?, -1)" if events.c[name].nullable else "?" for name in COLUMNS]
_VALUES = f"({', '.join(_MARKS)})"
_AT_ONCE = 64 * len(COLUMNS)


def _store(db: sqlite3.Connection, claims: Sequence[Claim], now: int) -> set[int]:
    won, execute = [], db.cursor().execute
    for claim in claims:
        move = claim.rows[-1].seq, now, claim.session, claim.head, claim.erasures
        if execute(_CLAIM, move).rowcount:
            won.append(claim)
    _insert(db, won)
    return {claim.session for claim in won}


def _insert(db: sqlite3.Connection, claims: list[Claim]) -> None:
    """Many rows to a statement, since each statement waits for the GIL again.

    NULL is sent as -1, which no nullable column holds: sqlite3 seeks an adapter for every None.
    """
    values: list[int | str] = []
    for claim in claims:
        for row in claim.rows:
            format = -1 if row.format is None else row.format
            values += (claim.session, row.seq, row.parent, row.kind, row.version, format)
            values += (row.created_at, row.name or -1, row.outline or -1, row.extra or -1, row.body)
    for start in range(0, len(values), _AT_ONCE):
        some = values[start : start + _AT_ONCE]
        db.execute(_inserting(len(some) // len(COLUMNS)), some)


@cache
def _inserting(rows: int) -> str:
    return _INSERT + ", ".join([_VALUES] * rows)


def _code(error: BaseException) -> int:
    """SQLite's primary result code."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _is_busy(error: BaseException) -> bool:
    return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


def translated(error: BaseException) -> StorageError:
    if _is_busy(error):
        return Busy(
            "Another writer held the SQLite database for longer than the timeout. Nothing was "
            "saved. Retry, or give the Store a longer timeout."
        )
    if isinstance(error, sqlite3.IntegrityError) and "UNIQUE" in str(error):
        return Duplicate(f"SQLite refused a write: {error}.")
    # A decoding error goes on to quote the row, and would do so in a traceback too.
    error.args = (cause := str(error).partition(" with text ")[0],)
    return StorageError(f"SQLite failed: {cause}. Check the file, its permissions and its disk.")
