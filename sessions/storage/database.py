"""Reads and transactions on an engine's connections."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection, StaticPool
from sqlalchemy import exc as sqlalchemy_errors
from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import Busy, SessionsError, StorageError
from sessions.storage.driver import Collided, Driver, Lost, Unreachable, Work
from sessions.storage.postgres import Postgres
from sessions.storage.sqlite import SQLite
from sessions.storage.statements import Statement, Values
from sessions.storage.target import Target

T = TypeVar("T")


class Reader(Protocol):
    """A database, or the driver of one of its transactions."""

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]: ...


class Database(ABC):
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.tasks: set[asyncio.Task[Any]] = set()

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

    def __init__(self, target: Target) -> None:
        super().__init__(target.timeout)
        self.loop = asyncio.get_running_loop()
        self._target, self._engine = target, target.engine()
        is_single = isinstance(self._engine.pool, StaticPool)
        self._slots = asyncio.Semaphore(1 if is_single else target.pool_size)
        # Checking a connection out costs more than a query, so our own are pooled here instead.
        # Giving back a StaticPool's only one would roll back the application's work on it.
        self._holds = target.is_own or is_single
        self._idle: list[Driver] = []
        # SQLite takes one writer at a time, and makes the others sleep and retry.
        self._writing = asyncio.Lock() if self._engine.dialect.name == "sqlite" else None
        self._rewrites = 0

    async def read(self, work: Work[T]) -> T:
        for _ in range(self._target.pool_size):  # after a restart, each idle connection fails once
            try:
                return await self._on_connection(work)
            except Lost as error:
                if isinstance(error.__cause__, TimeoutError):
                    raise
        return await self._on_connection(work)

    async def write(self, work: Work[T]) -> T:
        """Do work that writes. The caller must not be cancelled."""
        if self._writing is None:
            return await self._on_connection(work)
        await acquire(self._writing, self.timeout, "this Store's other writes")
        try:
            return await self._on_connection(work)
        finally:
            self._writing.release()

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
        self._holds = False
        if in_haste:
            self.abandon()
        while self._idle:
            await self._give_back(self._idle.pop())

    def abandon(self) -> None:
        """Close our own connections without the event loop's help."""
        self._holds = False
        while self._idle and self._target.is_own:
            self._idle.pop().drop()

    async def _on_connection(self, work: Work[T]) -> T:
        await acquire(self._slots, self.timeout, "a connection of the pool")
        driver = self._idle.pop() if self._idle else await self._check_out()
        was_cancelled = False
        try:
            return await work(driver)
        except asyncio.CancelledError:
            was_cancelled = True
            raise
        finally:
            if was_cancelled:
                self.spawn(self._release(driver, settles=True))
            elif self._holds and not driver.is_broken:
                self._idle.append(driver)
                self._slots.release()
            else:
                await self.to_the_end(self._release(driver))

    async def _release(self, driver: Driver, *, settles: bool = False) -> None:
        try:
            if settles:
                await driver.settle()
        finally:
            try:
                if self._holds and not driver.is_broken:
                    self._idle.append(driver)
                else:
                    await self._give_back(driver)
            finally:
                self._slots.release()

    async def _give_back(self, driver: Driver) -> None:
        with suppress(sqlalchemy_errors.SQLAlchemyError):
            if driver.is_broken and not self._target.is_own:
                await driver.connection.invalidate()
            await driver.connection.close()

    async def _check_out(self) -> Driver:
        """For the holder of a slot, which is freed if this fails."""

        def unwanted(task: asyncio.Task[Driver]) -> None:
            if task.cancelled() or task.exception():
                self._slots.release()
            else:
                self.spawn(self._release(task.result()))

        connecting = self.spawn(self._connect())
        try:
            return await asyncio.shield(connecting)
        except BaseException:
            connecting.add_done_callback(unwanted)
            raise

    async def _connect(self) -> Driver:
        try:
            driver = await driver_of(await self._engine.connect(), self.timeout)
            if self._target.is_own:  # or SQLAlchemy would complain of one that is never closed
                await driver.connection.run_sync(Connection.detach)
            return driver
        except SessionsError:
            raise
        except sqlalchemy_errors.TimeoutError as error:
            raise Busy("No connection of the engine's pool came free in time. Retry.") from error
        except Exception as error:
            cause = getattr(error, "orig", None) or error
            raise Unreachable(
                f"The database at {self._target} could not be opened: "
                f"{str(cause).rstrip('.') or type(cause).__name__}. Check the address, the "
                "permissions, and that any server is running."
            ) from cause


async def acquire(lock: asyncio.Lock | asyncio.Semaphore, timeout: float, what: str) -> None:
    if not lock.locked():  # a timeout is slow to set up
        await lock.acquire()
        return
    try:
        async with asyncio.timeout(timeout):
            await lock.acquire()
    except TimeoutError:
        raise Busy(
            f"Waited {timeout:g} s for {what}. Nothing was saved. Slow down and retry, or give "
            "the Store a longer timeout."
        ) from None


async def driver_of(connection: AsyncConnection, timeout: float) -> Driver:
    raw = (await connection.get_raw_connection()).driver_connection
    return (SQLite if connection.dialect.name == "sqlite" else Postgres)(connection, raw, timeout)
