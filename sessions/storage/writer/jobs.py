"""A change that waits to be committed, and what its caller is told."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from sessions.errors import StorageError
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.storage.driver import Lost
from sessions.storage.session_log import SessionLog

# Builds a change under the session's lock. A seq in its place is reported, and nothing is written.
Change = Callable[[SessionLog, Snapshot], Awaitable[Written | int]]
# Builds the same from the snapshot alone, or raises. It may be called in SQLite's thread.
Shortcut = Callable[[Snapshot], Written]
Outcome = tuple[int, Written]  # the seq to report, and what was written


class Undecided(Exception):
    """A shortcut can't use this snapshot, and might use one with the events that it lacks."""


class Job(Struct):
    log: SessionLog
    change: Change
    shortcut: Shortcut | None
    outcome: asyncio.Future[Outcome]
    built: Written = Written([], Snapshot())  # by the shortcut
    has_reloaded: bool = False
    unconfirmed: list[Row] | None = None  # sent on a connection that broke

    def settle(self, outcome: Outcome | BaseException) -> None:
        if self.outcome.done():
            return
        if isinstance(outcome, tuple):
            self.outcome.set_result(outcome)
        elif isinstance(outcome, asyncio.CancelledError):
            self.outcome.cancel()
        else:
            self.outcome.set_exception(outcome)


def fail(jobs: list[Job], error: BaseException) -> None:
    for job in jobs:
        # The cause may say that nothing was saved, which can't be known of an unconfirmed job.
        if job.unconfirmed and isinstance(error, StorageError) and not isinstance(error, Lost):
            lost = Lost("it broke, and the write could not be looked up afterwards")
            lost.__cause__ = error
            job.settle(lost)
        else:
            job.settle(error)
