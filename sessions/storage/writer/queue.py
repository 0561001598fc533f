"""The queue that every change goes through. It keeps each session's changes in order."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.storage.database import Database, Pooled
from sessions.storage.session_log import SessionLog
from sessions.storage.slots import Slots
from sessions.storage.writer.jobs import BuildFromCache, Job
from sessions.storage.writer.locked import commit_locked
from sessions.storage.writer.shared import Share, caught_up, commit_shared, share_of

W = TypeVar("W", bound=Written | None)

MAX_WAITING = 512  # appends in the queue; further ones wait outside it


class Writer:
    def __init__(self, database: Database) -> None:
        self.room = Slots(MAX_WAITING, database.timeout, "room in the write queue")
        self._database = database
        self._queue: list[Job] = []
        self._is_flushing = False
        self._behind: dict[int, list[Job]] = {}  # by session: those waiting for jobs set aside

    async def write(
        self,
        log: SessionLog,
        build: Callable[[SessionLog, Snapshot], Awaitable[W]],
        build_from_cache: BuildFromCache | None = None,
        reach: int = 0,
    ) -> W:
        """Commit a change, and return what was written. `Job` describes the arguments."""
        job = Job(log, build, build_from_cache, asyncio.get_running_loop().create_future(), reach)
        if isinstance(self._database, Pooled):
            self._queue.append(job)
            self._flush_soon(self._database)
        else:  # in the application's transaction, nothing is cached or shared
            await commit_locked(self._database, [job])
        return cast(W, await job.outcome)

    def _flush_soon(self, database: Pooled) -> None:
        if self._queue and not self._is_flushing:
            self._is_flushing = True
            database.spawn(self._flush(database))

    async def _flush(self, database: Pooled) -> None:
        """Whatever arrives during one commit shares the next."""
        jobs: list[Job] = []
        try:
            while self._queue:
                jobs, self._queue = self._queue, []
                shares = []
                for key, own in _by_session(jobs).items():
                    if key in self._behind:
                        self._behind[key] += own
                    elif not (share := share_of(own, database.keyring)):
                        self._set_aside(database, key, own, may_be_stale=not own[0].log.cached)
                    elif database.is_distributed:  # a commit of several shards takes two phases
                        self._set_aside(database, key, own, may_be_stale=True, first=share)
                    else:
                        shares.append(share)
                for share in await commit_shared(database, shares) if shares else ():
                    self._set_aside(database, share.claim.session, share.jobs, may_be_stale=True)
        except BaseException as error:
            for job in (*jobs, *self._queue):
                job.fail(error)
            self._queue = []
            raise
        finally:
            self._is_flushing = False

    def _set_aside(
        self,
        database: Pooled,
        key: int,
        jobs: list[Job],
        *,
        may_be_stale: bool,
        first: Share | None = None,
    ) -> None:
        """Commit one session's jobs in a task of their own, so that they hold up no other's.

        It tries the commit `first`, if given. Then, if the cache `may_be_stale` and proves to be,
        the jobs go back to the head of the queue. Otherwise they take the lock.
        """

        async def run() -> None:
            try:
                if first and not await commit_shared(database, [first]):
                    return
                if may_be_stale and await caught_up(jobs):
                    self._behind[key][:0] = jobs
                else:
                    await commit_locked(database, jobs)
            except Exception as error:
                for job in jobs:
                    job.fail(error)
            finally:
                self._queue = self._behind.pop(key) + self._queue
                self._flush_soon(database)

        self._behind[key] = []
        database.spawn(run())


def _by_session(jobs: list[Job]) -> dict[int, list[Job]]:
    by_session: dict[int, list[Job]] = {}
    for job in jobs:
        if not job.outcome.cancelled():
            by_session.setdefault(job.log.record.key, []).append(job)
    return by_session
