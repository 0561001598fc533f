"""Committing changes to sessions.

A plain append is built on the cached snapshot and sent with every other one that is waiting, in
one round trip that checks that each session still stands there. Whatever fails that check, and
every other kind of change, is built again under the session's lock.
"""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from sessions.errors import Busy, SessionNotFound, StorageError
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.message import now
from sessions.storage.cache import Cache
from sessions.storage.database import Database, Pooled
from sessions.storage.driver import Claim, Collided, Driver, Lost, Unreachable
from sessions.storage.log import Log

# Builds a change under the session's lock. A seq in its place is reported, and nothing is written.
Change = Callable[[Log, Snapshot], Awaitable[Written | int]]
Shortcut = Callable[[Snapshot], Written]
Outcome = tuple[int, Written]  # the seq to report, and what was written

MAX_WAITING = 512  # appends in the queue; further ones wait outside it
_AT_ONCE = 2048  # rows to a statement: encoding them holds the event loop
_CROWD = 32  # appends; more go in two commits, so that one is built while the other is stored
_EVERYONES = (Busy, Lost, Unreachable, SessionNotFound)  # faults that no one job caused


class _Job(Struct):
    log: Log
    change: Change
    shortcut: Shortcut | None
    outcome: asyncio.Future[Outcome]
    unconfirmed: list[Row] | None = None  # sent on a connection that broke


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: list[_Job] = []
        self._is_flushing = False
        self._behind_lock: dict[int, list[_Job]] = {}
        self.room = asyncio.Semaphore(MAX_WAITING)

    async def write(self, log: Log, change: Change, shortcut: Shortcut | None = None) -> Outcome:
        """`shortcut` builds the same change without reading anything, or raises."""
        job = _Job(log, change, shortcut, asyncio.get_running_loop().create_future())
        if not isinstance(self._database, Pooled):
            await self._commit_locked([job])
        else:
            self._enqueue(self._database, [job])
        return await job.outcome

    def _enqueue(self, database: Pooled, jobs: list[_Job]) -> None:
        self._queue += jobs
        if not self._is_flushing:
            self._is_flushing = True
            database.spawn(self._flush(database))

    async def _flush(self, database: Pooled) -> None:
        jobs: list[_Job] = []
        try:
            while self._queue:
                jobs, self._queue = self._queue, []
                if len(jobs) >= _CROWD and database.works_in_parallel:
                    await asyncio.gather(
                        *(self._commit_together(database, half) for half in self._halves(jobs))
                    )
                else:
                    await self._commit_together(database, jobs)
        except BaseException as error:
            _fail([*jobs, *self._queue], error)
            self._queue = []
            raise
        finally:
            self._is_flushing = False

    def _halves(self, jobs: list[_Job]) -> tuple[list[_Job], list[_Job]]:
        """A session's jobs stay together. Keys are random, so the halves are even.

        Those behind a lock join its line now: it may be lifted before the halves start.
        """
        halves: tuple[list[_Job], list[_Job]] = [], []
        for job in jobs:
            key = job.log.record.key
            self._behind_lock.get(key, halves[key % 2]).append(job)
        return halves

    async def _commit_together(self, database: Pooled, jobs: list[_Job]) -> None:
        by_session: dict[int, list[_Job]] = {}
        for job in jobs:
            if not job.outcome.cancelled():
                by_session.setdefault(job.log.record.key, []).append(job)
        claims, built = [], {}
        for key, own in by_session.items():
            base = own[0].log.cached
            if base and key not in self._behind_lock and (writes := _shortcuts(own, base)):
                rows = [row for written in writes for row in written.rows]
                claims.append(Claim(key, base.tip, base.erasures, rows))
                built[key] = writes
            else:
                self._lock(database, key, own)
        if not claims:
            return
        won: set[int] = set()
        try:
            won = await database.write(lambda driver: driver.append(claims, now()))
        except Lost:
            for key, writes in built.items():
                for job, written in zip(by_session[key], writes, strict=True):
                    job.unconfirmed = written.rows
        except Exception as error:
            if isinstance(error, Busy | Unreachable) and not isinstance(error, Collided):
                _fail([job for key in built for job in by_session[key]], error)
                return
            # Under their locks, any other fault falls on the job that caused it.
        for key, writes in built.items():
            own = by_session[key]
            if key not in won:
                self._lock(database, key, own)
                continue
            own[0].log.cache.remember(key, writes[-1].snapshot)
            for job, written in zip(own, writes, strict=True):
                _settle(job, (written.snapshot.tip, written))

    def _lock(self, database: Pooled, key: int, jobs: list[_Job]) -> None:
        async def run() -> None:
            try:
                await self._commit_locked(jobs)
            finally:
                later, self._queue = self._behind_lock.pop(key) + self._queue, []
                if later:
                    self._enqueue(database, later)

        if key in self._behind_lock:
            self._behind_lock[key] += jobs
        else:
            self._behind_lock[key] = []
            database.spawn(run())

    async def _commit_locked(self, jobs: list[_Job]) -> None:
        log = jobs[0].log
        try:
            outcomes, snapshot = await self._database.transaction(lambda db: _apply(db, jobs))
        except Exception as error:
            if len(jobs) > 1 and not isinstance(error, _EVERYONES):
                for job in jobs:
                    await self._commit_locked([job])
            else:
                _fail(jobs, error)
            return
        except BaseException as error:
            _fail(jobs, error)
            raise
        log.cache.remember(log.record.key, snapshot)
        for job, outcome in zip(jobs, outcomes, strict=True):
            _settle(job, outcome)


def _shortcuts(jobs: list[_Job], snapshot: Snapshot) -> list[Written] | None:
    writes = []
    for job in jobs:
        if job.shortcut is None:
            return None
        try:
            writes.append(job.shortcut(snapshot))
        except Exception:  # the snapshot may be stale, so this is no verdict yet
            return None
        snapshot = writes[-1].snapshot
    return writes


async def _apply(driver: Driver, jobs: list[_Job]) -> tuple[list[Outcome | Exception], Snapshot]:
    log = jobs[0].log.on(driver)
    snapshot = await log.current(lock=True)
    outcomes: list[Outcome | Exception] = []
    for job in jobs:
        if (sent := job.unconfirmed) and await _is_stored(log, snapshot, sent[-1]):
            outcomes.append((sent[-1].seq, Written(sent, snapshot)))
            continue
        try:
            made = await job.change(log, snapshot)
        except StorageError:
            raise
        except Exception as error:
            outcomes.append(error)
            continue
        if isinstance(made, int):
            outcomes.append((made, Written([], snapshot)))
            continue
        await store(driver, log.record.key, snapshot, made)
        snapshot, log.cache = made.snapshot, Cache()  # what is read now may never be committed
        outcomes.append((snapshot.tip, made))
    return outcomes, snapshot


async def store(driver: Driver, key: int, base: Snapshot, made: Written) -> None:
    """Add rows to a session that this transaction has locked."""
    head, rows = base.tip, made.rows
    for start in range(0, len(rows), _AT_ONCE):
        some = rows[start : start + _AT_ONCE]
        if not await driver.append([Claim(key, head, base.erasures, some)], now()):
            raise StorageError("The session changed while it was locked. Nothing was saved. Retry.")
        head = some[-1].seq


async def _is_stored(log: Log, head: Snapshot, row: Row) -> bool:
    return row.seq <= head.tip and await log.rows([(row.seq, row.seq)]) == [row]


def _settle(job: _Job, outcome: Outcome | BaseException) -> None:
    if job.outcome.done():
        return
    if isinstance(outcome, asyncio.CancelledError):
        job.outcome.cancel()
    elif isinstance(outcome, BaseException):
        job.outcome.set_exception(outcome)
    else:
        job.outcome.set_result(outcome)


def _fail(jobs: list[_Job], error: BaseException) -> None:
    for job in jobs:
        # The cause may say that nothing was saved, which can't be known of an unconfirmed job.
        if job.unconfirmed and isinstance(error, StorageError) and not isinstance(error, Lost):
            lost = Lost("it broke, and the write could not be looked up afterwards")
            lost.__cause__ = error
            _settle(job, lost)
        else:
            _settle(job, error)
