"""A change to a session that waits to be committed."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from sessions.errors import StorageError
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.storage.driver import Lost
from sessions.storage.session_log import SessionLog

Build = Callable[[SessionLog, Snapshot], Awaitable[Written | None]]
BuildFromCache = Callable[[Snapshot], Written | None]


class Job(Struct):
    """`build` makes the rows from the newest snapshot, under the lock. Its None writes nothing.

    `build_from_cache` makes the same rows from a snapshot that may be stale. Its None asks for the
    lock.
    """

    log: SessionLog
    build: Build
    build_from_cache: BuildFromCache | None
    outcome: asyncio.Future[Written | None]
    reach: int = 0  # characters of the window that are worth loading, if it isn't cached
    has_caught_up: bool = False
    unconfirmed: Written | None = None  # sent on a connection that then broke

    def succeed(self, written: Written | None) -> None:
        if not self.outcome.done():  # its caller may have been cancelled
            self.outcome.set_result(written)

    def fail(self, error: BaseException) -> None:
        if self.outcome.done():
            return
        if isinstance(error, asyncio.CancelledError):
            self.outcome.cancel()
        elif self.unconfirmed and isinstance(error, StorageError) and not isinstance(error, Lost):
            # This error may say that nothing was saved, which nobody knows.
            lost = Lost("it broke, and the write could not be looked up afterwards")
            lost.__cause__ = error
            self.outcome.set_exception(lost)
        else:
            self.outcome.set_exception(error)
