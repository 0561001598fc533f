"""SQLite, through aiosqlite.

This folder uses three private names of aiosqlite, whose version is therefore bounded: `_execute`
and `_connection` to run a commit in one trip to its thread, and `_thread` to make that a daemon.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from msgspec.structs import astuple

from sessions.errors import Busy, StorageError
from sessions.storage.clauses import Statement, Values
from sessions.storage.driver import COLUMNS, Claim, Driver, Duplicate, Lost, Read, ReadOnly
from sessions.storage.sqlite.engine import Connection
from sessions.storage.tables import events, sessions

T = TypeVar("T")


class SQLite(Driver):
    @property
    def in_transaction(self) -> bool:
        return bool(self.raw._connection and self.raw.in_transaction)

    async def _run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        sql, arguments = statement.bind(self.dialect, batch)
        return await self.in_thread(
            lambda db: [row for each in arguments for row in db.execute(sql, each).fetchall()]
        )

    async def _run_together(self, reads: Sequence[Read]) -> list[list[Any]]:
        bound = [statement.bind(self.dialect, [values]) for statement, values in reads]
        return await self.in_thread(
            lambda db: [db.execute(sql, arguments).fetchall() for sql, [arguments] in bound]
        )

    async def sql(self, text: str) -> list[Any]:
        return await self.in_thread(lambda db: db.execute(text).fetchall())

    async def append(self, claims: Sequence[Claim]) -> set[int]:
        def commit(db: sqlite3.Connection) -> set[int]:
            _begin(db)
            try:
                stored = _store(db, claims, is_locked=False)
                db.execute("COMMIT")
                return stored
            finally:
                _reset(db)

        if self._is_atomic:
            return await self.in_thread(lambda db: _store(db, claims, is_locked=True))
        return await self.in_thread(commit)

    async def join(self) -> None:
        def begin(db: sqlite3.Connection) -> bool:
            commits_itself = db.isolation_level is None or getattr(db, "autocommit", None) is True
            if not (db.in_transaction or commits_itself):
                db.execute("BEGIN IMMEDIATE")  # Python's sqlite3 begins only at the first write
            return db.in_transaction

        self._is_joined = await self.in_thread(begin)

    async def _begin(self) -> None:
        if self._is_joined:
            await self.sql("SAVEPOINT sessions")
        else:
            await self.in_thread(_begin)

    async def _end(self, *, commit: bool) -> None:
        def end(db: sqlite3.Connection) -> None:
            if self._is_joined:
                if not commit:
                    db.execute("ROLLBACK TO sessions")
                db.execute("RELEASE sessions")
                return
            if commit:
                db.execute("COMMIT")
            _reset(db)

        await self.in_thread(end)

    async def close(self) -> None:
        await self.raw.close()  # in its thread, since the last one writes the log back

    def drop(self) -> None:
        self.raw._connection.close()
        self.raw._connection = None
        # Away from any event loop, where aiosqlite would have it told that the thread has ended.
        with suppress(RuntimeError):  # no thread starts while Python exits, and none needs ending
            threading.Thread(target=self.raw.stop, daemon=True).start()

    async def configure(self) -> None:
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

        await self.in_thread(use_wal)

    async def in_thread(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """One trip to aiosqlite's thread, where its public calls would make one per statement."""
        db, found = self.raw._connection, []
        if db is None:  # the application disposed of its engine
            self.is_broken = True
            raise Lost("it was closed")

        def run() -> None:  # aiosqlite logs its arguments and results, so there are none
            with db.in_use if isinstance(db, Connection) else _deleting_securely(db):
                found.append(work(db))

        try:
            await self.raw._execute(run)
        except sqlite3.Error as error:
            raise translated(error) from error
        return found[0]


@contextmanager
def _deleting_securely(db: sqlite3.Connection) -> Iterator[None]:
    """For an application's connection. Even an update frees the pages that held a row's text."""
    [(usual,)] = db.execute("PRAGMA main.secure_delete")
    if usual != 1:
        db.execute("PRAGMA main.secure_delete = ON").fetchall()
    try:
        yield
    finally:
        if usual != 1:
            db.execute(f"PRAGMA main.secure_delete = {'FAST' if usual else 'OFF'}").fetchall()


def _is_always_open(db: sqlite3.Connection) -> bool:
    """With Python 3.12's `autocommit=False`, an idle connection is in an empty transaction."""
    return getattr(db, "autocommit", None) is False


def _end_empty_transaction(db: sqlite3.Connection) -> None:
    if not _is_always_open(db):
        raise Busy(
            "The engine's only connection is in the application's transaction. Nothing was saved. "
            "Commit that first, or write inside it through store.using(connection)."
        )
    db.execute("COMMIT")


def _begin(db: sqlite3.Connection) -> None:
    if db.in_transaction:
        _end_empty_transaction(db)
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.Error:
        _reset(db)
        raise


def _reset(db: sqlite3.Connection) -> None:
    """Undo whatever is uncommitted, and leave the connection as an idle one is."""
    if db.in_transaction:
        db.execute("ROLLBACK")
    if _is_always_open(db):
        db.execute("BEGIN")


@contextmanager
def outside_transaction(db: sqlite3.Connection) -> Iterator[None]:
    if db.in_transaction:
        _end_empty_transaction(db)
    try:
        yield
    finally:
        _reset(db)


_CLAIM = (
    f"UPDATE {sessions.name} SET head = ?, digest = ?, active_at = max(active_at, ?) "
    "WHERE id = ? AND head = ? AND digest = ? AND has_drafts <= ?"
)
_KEY_IS_USED = f"SELECT 1 FROM {events.name} WHERE session = ? AND kind = 0 AND name = ?"
# OR FAIL spares a journal for each statement: after a failure, we undo all of them anyway.
_INSERT = (
    f"INSERT OR FAIL INTO {events.name} ({', '.join(COLUMNS)}) "
    f"VALUES ({', '.join('?' * len(COLUMNS))})"
)


def _store(db: sqlite3.Connection, claims: Sequence[Claim], *, is_locked: bool) -> set[int]:
    held = []
    for claim in claims:
        if any(db.execute(_KEY_IS_USED, (claim.session, key)).fetchall() for key in claim.keys):
            continue
        move = claim.rows[-1].seq, claim.new_digest, claim.active_at
        if db.execute(_CLAIM, (*move, claim.session, claim.head, claim.digest, is_locked)).rowcount:
            held.append(claim)
    db.executemany(_INSERT, [(each.session, *astuple(row)) for each in held for row in each.rows])
    return {claim.session for claim in held}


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
    kind = ReadOnly if _code(error) == sqlite3.SQLITE_READONLY else StorageError
    return kind(f"SQLite failed: {cause}. Check the file, its permissions and its disk.")
