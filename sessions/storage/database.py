"""Reads and transactions on an engine's connections."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, TypeVar

from sessions.errors import Busy, StorageError
from sessions.storage.dialect import Dialect
from sessions.storage.driver import Collided, Driver, Lost, Work
from sessions.storage.location import Location
from sessions.storage.pool import Pool
from sessions.storage.slots import Slots
from sessions.storage.statements import Statement, Values

T = TypeVar("T")


class Database(ABC):
    def __init__(self, dialect: Dialect, timeout: float) -> None:
        self.dialect, self.timeout = dialect, timeout
        self.tasks: set[asyncio.Future[Any]] = set()

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        return await self.read(lambda driver: driver.run(statement, batch))

    @abstractmethod
    async def read(self, work: Work[T]) -> T:
        """Do work that is safe to repeat and to abandon."""

    async def transaction(self, work: Work[T]) -> T:
        """Do all of the work or none. It is run again if it collides with another transaction."""
        return await self.to_the_end(self._transaction(work))

    @abstractmethod
    async def _transaction(self, work: Work[T]) -> T: ...

    async def after_erasure(self) -> None:
        """Remove what the database's files still hold of the erased rows, if that can be done."""

    async def to_the_end(self, work: Coroutine[Any, Any, T]) -> T:
        """The work goes on even if the caller is cancelled."""
        return await asyncio.shield(self.spawn(work))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled():
            task.exception()  # its caller may have gone, and asyncio would complain


class Pooled(Database):
    """An engine's connections, for one event loop."""

    def __init__(self, location: Location) -> None:
        super().__init__(location.dialect, location.timeout)
        self.loop = asyncio.get_running_loop()
        self._location, self.pool = location, Pool(location, self.spawn)
        # Writers queue here, since a database with one writer makes the others sleep and retry.
        self._turn_to_write: AbstractAsyncContextManager[None] = nullcontext()
        if self.dialect.has_one_writer:
            self._turn_to_write = Slots(1, self.timeout, "this Store's other writes")
        self._rewrites = 0

    async def read(self, work: Work[T]) -> T:
        for _ in range(
            self._location.pool_size
        ):  # after a restart, each idle connection fails once
            try:
                return await self.pool.run(work)
            except Lost as error:
                if isinstance(error.__cause__, TimeoutError):
                    raise
        return await self.pool.run(work)

    async def write(self, work: Work[T]) -> T:
        """Do work that writes. Call it only from a task that no user can cancel."""
        async with self._turn_to_write:
            return await self.pool.run(work)

    async def _transaction(self, work: Work[T]) -> T:
        is_committing = False

        async def noted(driver: Driver) -> T:
            nonlocal is_committing
            result = await work(driver)
            is_committing = True
            return result

        for _ in range(self._location.pool_size + 2):
            try:
                return await self.write(lambda driver: driver.atomically(noted))
            except Collided:
                continue
            except Lost as error:
                if is_committing or isinstance(error.__cause__, TimeoutError):
                    raise
        return await self.write(lambda driver: driver.atomically(work))

    async def after_erasure(self) -> None:
        try:
            if self._location.scrubs:
                await self.scrub()
        except StorageError as error:
            raise (Busy if isinstance(error, Busy) else StorageError)(
                "The erasure is committed, but SQLite's files may hold its text until "
                f"store.scrub() succeeds. This attempt failed: {error}"
            ) from error

    async def scrub(self) -> None:
        seen, loop = self._rewrites, self.loop

        async def rewrite(driver: Driver) -> None:
            if self._rewrites == seen:  # erasures that wait together share one
                await driver.rewrite_file()
                self._rewrites += 1

        await self.write(rewrite)
        deadline = loop.time() + self.timeout
        while not await self.write(lambda driver: driver.empty_log()):
            if loop.time() > deadline:
                raise Busy("A long read kept SQLite from emptying its write-ahead log. End it.")
            await asyncio.sleep(0.1)

    async def close(self, *, in_haste: bool = False) -> None:
        """With `in_haste`, connections are dropped at once, as the loop may stop at any moment."""
        while self.tasks:
            await asyncio.wait(self.tasks)
        if in_haste:
            self.pool.abandon()
        await self.pool.close()
