"""Committing changes to sessions.

A plain append is built on the cached snapshot and sent with every other one that is waiting, in
one round trip that checks that each session still stands there. One that fails that check catches
up with the session and goes again. If it fails twice it is built under the session's lock, as is
every other kind of change.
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
_EVERYONES = (Busy, Lost, Unreachable, SessionNotFound)  # faults that no one job caused


class _Job(Struct):
    log: Log
    change: Change
    shortcut: Shortcut | None
    outcome: asyncio.Future[Outcome]
    built: Written = Written([], Snapshot())  # by the shortcut
    has_caught_up: bool = False
    unconfirmed: list[Row] | None = None  # sent on a connection that broke


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lanes: list[_Lane] = []
        if isinstance(database, Pooled):
            # With two, one lane's commit is built while the other's is stored.
            self._lanes = [_Lane(database) for _ in range(2 if database.works_in_parallel else 1)]
        self.room = asyncio.Semaphore(MAX_WAITING)

    def write(
        self, log: Log, change: Change, shortcut: Shortcut | None = None
    ) -> Awaitable[Outcome]:
        """`shortcut` builds the same change without reading anything, or raises."""
        job = _Job(log, change, shortcut, asyncio.get_running_loop().create_future())
        if not self._lanes:
            return self._write_alone(job)
        self._lanes[log.record.key % len(self._lanes)].enqueue([job])  # keys are random
        return job.outcome

    async def _write_alone(self, job: _Job) -> Outcome:
        await _commit_locked(self._database, [job])
        return await job.outcome


class _Lane:
    """Commits its sessions' changes, each session's in the order that they came."""

    def __init__(self, database: Pooled) -> None:
        self._database = database
        self._queue: list[_Job] = []
        self._is_flushing = False
        self._set_aside: dict[int, list[_Job]] = {}  # by session: what waits behind a slow job

    def enqueue(self, jobs: list[_Job]) -> None:
        self._queue += jobs
        if not self._is_flushing:
            self._is_flushing = True
            self._database.spawn(self._flush())

    async def _flush(self) -> None:
        jobs: list[_Job] = []
        try:
            while self._queue:
                jobs, self._queue = self._queue, []
                await self._commit_together(jobs)
        except BaseException as error:
            _fail([*jobs, *self._queue], error)
            self._queue = []
            raise
        finally:
            self._is_flushing = False

    async def _commit_together(self, jobs: list[_Job]) -> None:
        by_session: dict[int, list[_Job]] = {}
        for job in jobs:
            if not job.outcome.cancelled():
                by_session.setdefault(job.log.record.key, []).append(job)
        claims: list[Claim] = []
        for key, own in by_session.items():
            base = own[0].log.memory.likely_current
            if key in self._set_aside:
                self._set_aside[key] += own
            elif base and (claim := _claim(key, base, own)):
                claims.append(claim)
            else:
                self._put_aside(key, own, is_behind=not base)
        if not claims:
            return
        won: set[int] | None = None
        try:
            won = await self._database.write(lambda driver: driver.append(claims, now()))
        except Exception as error:
            sent = [job for claim in claims for job in by_session[claim.session]]
            if isinstance(error, Lost):
                for job in sent:
                    job.unconfirmed = job.built.rows
            elif isinstance(error, Busy | Unreachable) and not isinstance(error, Collided):
                _fail(sent, error)
                return
            # Under their locks, any other fault falls on the job that caused it.
        for claim in claims:
            key, own = claim.session, by_session[claim.session]
            if not (won and key in won):
                self._put_aside(key, own, is_behind=won is not None)
                continue
            own[0].log.cache.remember(key, own[-1].built.snapshot)
            for job in own:
                _settle(job, (job.built.snapshot.tip, job.built))

    def _put_aside(self, key: int, jobs: list[_Job], *, is_behind: bool) -> None:
        """Work on one session's jobs in a task of their own, so that they hold up no other."""

        async def run() -> None:
            again = []
            try:
                if is_behind and all(job.shortcut and not job.has_caught_up for job in jobs):
                    again = await _caught_up(jobs)
                else:
                    await _commit_locked(self._database, jobs)
            finally:
                later, self._queue = again + self._set_aside.pop(key) + self._queue, []
                if later:
                    self.enqueue(later)

        self._set_aside[key] = []
        self._database.spawn(run())


async def _caught_up(jobs: list[_Job]) -> list[_Job]:
    """The jobs to send again. That takes fewer round trips than a lock, and shares a commit."""
    try:
        await jobs[0].log.current()
    except BaseException as error:
        _fail(jobs, error)
        raise
    for job in jobs:
        job.has_caught_up = True
    return jobs


async def _commit_locked(database: Database, jobs: list[_Job]) -> None:
    log = jobs[0].log
    try:
        outcomes, snapshot = await database.transaction(lambda db: _apply(db, jobs))
    except Exception as error:
        if len(jobs) > 1 and not isinstance(error, _EVERYONES):
            for job in jobs:
                await _commit_locked(database, [job])
        else:
            _fail(jobs, error)
        return
    except BaseException as error:
        _fail(jobs, error)
        raise
    log.cache.remember(log.record.key, snapshot)
    for job, outcome in zip(jobs, outcomes, strict=True):
        _settle(job, outcome)


def _claim(key: int, snapshot: Snapshot, jobs: list[_Job]) -> Claim | None:
    """Build one session's jobs on the snapshot, if all of them can be."""
    claim = Claim(key, snapshot.tip, snapshot.erasures, [])
    for job in jobs:
        if job.shortcut is None:
            return None
        try:
            job.built = job.shortcut(snapshot)
        except Exception:  # the snapshot may be stale, so this is no verdict yet
            return None
        snapshot = job.built.snapshot
        claim.rows.extend(job.built.rows)
    return claim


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
