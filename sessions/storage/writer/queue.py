"""Committing changes to sessions.

A change that needs no reading is built on the cached snapshot, and shares a commit with every
other that is waiting. One that can't be stored that way is built under its session's lock.
"""

import asyncio
from collections.abc import Awaitable

from sessions.errors import Busy, SessionNotFound, StorageError
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.message import now
from sessions.storage.cache import Cache
from sessions.storage.database import Database, Pooled
from sessions.storage.driver import Claim, Collided, Driver, Lost, Unreachable
from sessions.storage.session_log import SessionLog
from sessions.storage.slots import Slots
from sessions.storage.writer.bids import Bid, send
from sessions.storage.writer.jobs import Change, Job, Outcome, Shortcut, fail

MAX_WAITING = 512  # appends in the queue; further ones wait outside it
_AT_ONCE = 2048  # rows to a statement: encoding them holds the event loop
_EVERYONES = (Busy, Lost, Unreachable, SessionNotFound)  # faults that no one job caused


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lanes: list[_Lane] = []
        if isinstance(database, Pooled):
            # With two, one lane's commit is built while the other's is stored.
            self._lanes = [_Lane(database) for _ in range(2 if database.works_in_parallel else 1)]
        self.room = Slots(MAX_WAITING, database.timeout, "room in the write queue")

    def write(
        self, log: SessionLog, change: Change, shortcut: Shortcut | None = None
    ) -> Awaitable[Outcome]:
        job = Job(log, change, shortcut, asyncio.get_running_loop().create_future())
        if not self._lanes:
            return self._write_alone(job)
        lane = self._lanes[log.record.key % len(self._lanes)]  # keys are random
        if lane.is_quiet:
            return lane.commit_at_once(job)
        lane.enqueue([job])
        return job.outcome

    async def _write_alone(self, job: Job) -> Outcome:
        await _commit_locked(self._database, [job])
        return await job.outcome


class _Lane:
    """Commits its sessions' changes, each session's in the order that they came."""

    def __init__(self, database: Pooled) -> None:
        self._database = database
        self._queue: list[Job] = []
        self._is_flushing = False
        self._set_aside: dict[int, list[Job]] = {}  # by session: what waits behind a slow job
        self._last_shared_by = 0  # jobs

    @property
    def is_quiet(self) -> bool:
        """Whether a job is likely to have its commit to itself."""
        return not self._is_flushing and self._last_shared_by < 2

    async def commit_at_once(self, job: Job) -> Outcome:
        """In the caller's own task, which spares starting one."""
        self._is_flushing, finished = True, self._database.hold_open()
        try:
            await self._commit_together([job])
        finally:
            self._is_flushing = False
            self._flush_soon()
            finished()
        return await job.outcome

    def enqueue(self, jobs: list[Job]) -> None:
        self._queue += jobs
        self._flush_soon()

    def _flush_soon(self) -> None:
        if self._queue and not self._is_flushing:
            self._is_flushing = True
            self._database.spawn(self._flush())

    async def _flush(self) -> None:
        jobs: list[Job] = []
        try:
            while self._queue:
                jobs, self._queue = self._queue, []
                self._last_shared_by = len(jobs)
                await self._commit_together(jobs)
        except BaseException as error:
            fail([*jobs, *self._queue], error)
            self._queue = []
            raise
        finally:
            self._is_flushing = False

    async def _commit_together(self, jobs: list[Job]) -> None:
        if not (bids := self._bids(jobs)):
            return
        fault = None
        try:
            await self._database.write(lambda driver: driver.in_one_go(lambda db: send(db, bids)))
        except Exception as error:
            fault = error
        for bid in bids:
            if bid.is_won:
                last = bid.jobs[-1]
                last.log.cache.remember(bid.key, last.built.snapshot.within(bid.keep))
                for job in bid.jobs:
                    job.settle((job.built.snapshot.tip, job.built))
            elif isinstance(fault, Busy | Unreachable) and not isinstance(fault, Collided):
                fail(bid.jobs, fault)
            else:  # under the lock, any other fault falls on the job that caused it
                if isinstance(fault, Lost) and bid.claim:
                    for job in bid.jobs:
                        job.unconfirmed = job.built.rows
                self._put_aside(bid.key, bid.jobs, is_behind=bid.is_far_behind)

    def _bids(self, jobs: list[Job]) -> list[Bid]:
        """A session's jobs that can't bid are put aside."""
        by_session: dict[int, list[Job]] = {}
        for job in jobs:
            if not job.outcome.cancelled():
                by_session.setdefault(job.log.record.key, []).append(job)
        bids = []
        for key, own in by_session.items():
            entry = own[0].log.cache_entry
            if key in self._set_aside:
                self._set_aside[key] += own
            elif not (base := entry.snapshot):
                self._put_aside(key, own, is_behind=True)
            else:
                bid = Bid(key, own, base, entry.keep)
                if _can_bid(own) if base.tip < entry.head else bid.build():
                    bids.append(bid)
                else:
                    self._put_aside(key, own, is_behind=False)
        return bids

    def _put_aside(self, key: int, jobs: list[Job], *, is_behind: bool) -> None:
        """Work on one session's jobs in a task of their own, so that they hold up no other."""

        async def run() -> None:
            again = []
            try:
                if is_behind and _can_bid(jobs) and not any(job.has_reloaded for job in jobs):
                    again = await _reloaded(jobs)
                else:
                    await _commit_locked(self._database, jobs)
            finally:
                self._queue = again + self._set_aside.pop(key) + self._queue
                self._flush_soon()

        self._set_aside[key] = []
        self._database.spawn(run())


def _can_bid(jobs: list[Job]) -> bool:
    return all(job.shortcut for job in jobs)


async def _reloaded(jobs: list[Job]) -> list[Job]:
    """The jobs to send again. That takes fewer round trips than a lock, and shares a commit."""
    try:
        await jobs[0].log.current()
    except BaseException as error:
        fail(jobs, error)
        raise
    for job in jobs:
        job.has_reloaded = True
    return jobs


async def _commit_locked(database: Database, jobs: list[Job]) -> None:
    log = jobs[0].log
    try:
        outcomes, snapshot = await database.transaction(lambda db: _apply(db, jobs))
    except Exception as error:
        if len(jobs) > 1 and not isinstance(error, _EVERYONES):
            for job in jobs:
                await _commit_locked(database, [job])
        else:
            fail(jobs, error)
        return
    except BaseException as error:
        fail(jobs, error)
        raise
    log.cache.remember(log.record.key, snapshot)
    for job, outcome in zip(jobs, outcomes, strict=True):
        job.settle(outcome)


async def _apply(driver: Driver, jobs: list[Job]) -> tuple[list[Outcome | Exception], Snapshot]:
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


async def _is_stored(log: SessionLog, head: Snapshot, row: Row) -> bool:
    return row.seq <= head.tip and await log.rows([(row.seq, row.seq)]) == [row]
