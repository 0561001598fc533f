"""Reads and transactions on an engine's connections."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Protocol, TypeVar

from sessions.errors import Busy, StorageError
from sessions.storage.driver import Collided, Driver, Lost, Reads, Runner, Work
from sessions.storage.location import Location
from sessions.storage.pool import Pool
from sessions.storage.slots import Slots
from sessions.storage.statements import Statement, Values

T = TypeVar("T")


class Reader(Runner, Protocol):
    """A database, or the driver of one of its transactions."""

    async def in_one_go(self, reads: Reads[T]) -> T: ...


class Database(ABC):
    works_in_parallel = False  # with Python's own work. SQLite's thread would wait for the GIL

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.tasks: set[asyncio.Future[Any]] = set()

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        return await self.read(lambda driver: driver.run(statement, batch))

    async def in_one_go(self, reads: Reads[T]) -> T:
        return await self.read(lambda driver: driver.in_one_go(reads))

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

    def hold_open(self) -> Callable[[], None]:
        """For work in a caller's task: closing waits until the function returned is called."""
        held = asyncio.get_running_loop().create_future()
        self.tasks.add(held)

        def finished() -> None:
            self.tasks.discard(held)
            held.set_result(None)

        return finished

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled():
            task.exception()  # its caller may have gone, and asyncio would complain


class Pooled(Database):
    """An engine's connections, for one event loop."""

    def __init__(self, target: Location) -> None:
        super().__init__(target.timeout)
        self.loop = asyncio.get_running_loop()
        self._target, self.pool = target, Pool(target, self.spawn)
        is_sqlite = self.pool.engine.dialect.name == "sqlite"
        self.works_in_parallel = not is_sqlite
        # SQLite takes one writer at a time, and makes the others sleep and retry.
        self._writing = Slots(1, self.timeout, "this Store's other writes") if is_sqlite else None
        self._rewrites = 0

    async def read(self, work: Work[T]) -> T:
        for _ in range(self._target.pool_size):  # after a restart, each idle connection fails once
            try:
                return await self.pool.run(work)
            except Lost as error:
                if isinstance(error.__cause__, TimeoutError):
                    raise
        return await self.pool.run(work)

    def write(self, work: Work[T]) -> Awaitable[T]:
        """Do work that writes. If the caller is cancelled, it may or may not be done."""
        return self.pool.run(work, self._writing)

    async def _transaction(self, work: Work[T]) -> T:
        is_committing = False

        async def noted(driver: Driver) -> T:
            nonlocal is_committing
            result = await work(driver)
            is_committing = True
            return result

        for _ in range(self._target.pool_size + 2):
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
            if self._target.scrubs:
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
        """`in_haste` awaits as little as it can, for a loop that may stop at any moment."""
        while self.tasks:
            await asyncio.wait(self.tasks)
        if in_haste:
            self.pool.abandon()
        await self.pool.close()
