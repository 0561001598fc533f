"""Connections and transactions: from an engine's pool, or the application's own."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from sqlalchemy import StaticPool
from sqlalchemy import exc as sqlalchemy_errors
from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import Busy, SessionsError, StorageError
from sessions.storage.driver import Driver, Lost
from sessions.storage.postgres import Postgres
from sessions.storage.sqlite import SQLite
from sessions.storage.statements import Statement, Values
from sessions.storage.target import Target

T = TypeVar("T")
Work = Callable[[Driver], Awaitable[T]]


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

    async def transaction(self, work: Work[T], *, erases: bool = False) -> T:
        """Do all of the work or none. It runs to its end even if the caller is cancelled."""
        return await asyncio.shield(self.spawn(self._transaction(work, erases)))

    @abstractmethod
    async def _transaction(self, work: Work[T], erases: bool) -> T: ...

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
        self._target, self._engine = target, target.engine()
        # Checking a connection out costs more than a query, so those of our own engine are held.
        self._idle: list[Driver] = []
        self._holds = target.is_own
        self._waiting = 0
        # SQLite takes one writer at a time, and makes the others sleep and retry.
        self._writing = asyncio.Lock() if self._engine.dialect.name == "sqlite" else None
        self._is_single = isinstance(self._engine.pool, StaticPool)

    async def read(self, work: Work[T]) -> T:
        attempts = self._target.pool_size  # after a restart, each pooled connection fails once
        while True:
            try:
                return await (self.write(work) if self._is_single else self._on_connection(work))
            except Lost as error:
                attempts -= 1
                if attempts < 0 or isinstance(error.__cause__, TimeoutError):
                    raise

    async def write(self, work: Work[T]) -> T:
        """Do work that writes. The caller must not be cancelled."""
        if self._writing is None:
            return await self._on_connection(work)
        await acquire(self._writing, self.timeout, "this Store's other writes")
        try:
            return await self._on_connection(work)
        finally:
            self._writing.release()

    async def _transaction(self, work: Work[T], erases: bool) -> T:
        has_begun = False

        async def whole(driver: Driver) -> T:
            nonlocal has_begun
            try:
                await driver.begin()
                has_begun = True
                result = await work(driver)
                await driver.end(commit=True)
            except Lost:
                raise
            except BaseException:
                with suppress(Lost):
                    await driver.end(commit=False)
                raise
            if erases:
                await driver.purge()
            return result

        for _ in range(self._target.pool_size):
            try:
                return await self.write(whole)
            except Lost as error:
                if has_begun or isinstance(error.__cause__, TimeoutError):
                    raise
        return await self.write(whole)

    async def close(self) -> None:
        self._holds = False
        while self.tasks:
            await asyncio.wait(self.tasks)
        while self._idle:
            await _give_back(self._idle.pop(), broken=False)
        if self._target.is_own:
            await self._engine.dispose()

    async def _on_connection(self, work: Work[T]) -> T:
        driver = self._idle.pop() if self._idle else await self._check_out()
        broken = False
        try:
            return await work(driver)
        except Lost:
            broken = True
            raise
        finally:
            if returning := self._release(driver, broken):
                await asyncio.shield(returning)

    def _release(self, driver: Driver, broken: bool) -> asyncio.Task[None] | None:
        if self._holds and not broken and not self._waiting:
            self._idle.append(driver)
            return None
        return self.spawn(_give_back(driver, broken=broken))

    async def _check_out(self) -> Driver:
        def unwanted(task: asyncio.Task[Driver]) -> None:
            if not task.cancelled() and not task.exception():
                self._release(task.result(), False)

        self._waiting += 1
        connecting = self.spawn(self._connect())
        try:
            return await asyncio.shield(connecting)
        except asyncio.CancelledError:
            connecting.add_done_callback(unwanted)
            raise

    async def _connect(self) -> Driver:
        try:
            return await _driver_of(await self._engine.connect(), self.timeout)
        except SessionsError:
            raise
        except sqlalchemy_errors.TimeoutError as error:
            raise Busy(
                "No connection of the pool came free in time. Retry, or raise pool_size."
            ) from error
        except Exception as error:
            cause = getattr(error, "orig", None) or error
            raise StorageError(
                f"The database at {self._target} could not be opened: "
                f"{str(cause).rstrip('.') or type(cause).__name__}. Check the address, the "
                "permissions, and that any server is running."
            ) from cause
        finally:
            self._waiting -= 1


class Borrowed(Database):
    """The application's connection. Each write is a savepoint in its transaction."""

    def __init__(self, connection: AsyncConnection, timeout: float) -> None:
        super().__init__(timeout)
        self._connection = connection
        self._turn = asyncio.Lock()
        self.has_schema = False

    async def read(self, work: Work[T]) -> T:
        async def alone() -> T:
            async with self._turn:
                return await work(await self._driver())

        # Cancelling a statement would abort the application's transaction.
        return await asyncio.shield(self.spawn(alone()))

    async def transaction(self, work: Work[T], *, erases: bool = False) -> T:
        running = self.spawn(self._transaction(work, erases))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            await asyncio.wait([running])  # the application is about to use its connection
            raise

    async def _transaction(self, work: Work[T], erases: bool) -> T:
        async with self._turn:
            driver = await self._driver()
            if not self._connection.in_transaction():
                await self._connection.begin()
            await driver.join()
            await driver.sql("SAVEPOINT sessions_write")
            try:
                return await work(driver)
            except Exception:
                await driver.sql("ROLLBACK TO SAVEPOINT sessions_write")
                raise
            finally:
                await driver.sql("RELEASE SAVEPOINT sessions_write")

    async def _driver(self) -> Driver:
        if self._connection.closed:
            raise StorageError(
                "The connection given to using() is closed. Open the session from the Store itself."
            )
        return await _driver_of(self._connection, self.timeout)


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


async def _driver_of(connection: AsyncConnection, timeout: float) -> Driver:
    raw = (await connection.get_raw_connection()).driver_connection
    return (SQLite if connection.dialect.name == "sqlite" else Postgres)(connection, raw, timeout)


async def _give_back(driver: Driver, *, broken: bool) -> None:
    with suppress(sqlalchemy_errors.DBAPIError):
        if broken:
            await driver.connection.invalidate()
        await driver.connection.close()
