"""A bounded set of an engine's connections, for one event loop."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from ssl import SSLCertVerificationError
from typing import Any, TypeVar

from sqlalchemy import Connection, QueuePool, StaticPool
from sqlalchemy import exc as sqlalchemy_errors
from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import Busy, SessionsError
from sessions.storage.dialect import Dialect
from sessions.storage.driver import Driver, Unreachable, Work
from sessions.storage.location import Location
from sessions.storage.slots import Slots

T = TypeVar("T")
Spawn = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]


class Pool:
    """`spawn` starts a task that outlives a cancelled caller."""

    def __init__(self, location: Location, spawn: Spawn) -> None:
        self._location, self._spawn, self.engine = location, spawn, location.engine()
        is_single = isinstance(self.engine.pool, StaticPool)
        size = 1 if is_single else location.pool_size
        self._slots = Slots(size, location.timeout, "a connection of the pool")
        # Checking a connection out costs more than a query, so our own are pooled here instead.
        # Giving back a StaticPool's only one would roll back the application's work on it.
        self._keeps_idle = location.owns_engine or is_single
        self._idle: list[Driver] = []
        self.dialect = location.dialect  # until the database is found to be distributed
        given = self.engine.pool.size() if isinstance(self.engine.pool, QueuePool) else size
        self.can_spare_one = min(size, given) > 2  # for as long as anyone follows a session

    async def run(self, work: Work[T]) -> T:
        await self._slots.acquire()
        driver = self._idle.pop() if self._idle else await self._check_out()
        if type(driver) is not self.dialect.driver:
            driver = self.dialect.driver(driver.connection, driver.raw, driver.timeout)
        try:
            result = await work(driver)
        except asyncio.CancelledError:
            self._spawn(self._release(driver, is_busy=True))
            raise
        except BaseException:
            await self._finish_with(driver)
            raise
        await self._finish_with(driver)
        return result

    async def close(self) -> None:
        self._keeps_idle = False
        while self._idle:
            await self._give_back(self._idle.pop())

    def abandon(self) -> None:
        """Close our own connections without the event loop's help."""
        self._keeps_idle = False
        while self._idle and self._location.owns_engine:
            self._idle.pop().drop()

    async def _finish_with(self, driver: Driver) -> None:
        if self._keeps_idle and not driver.is_broken:
            self._idle.append(driver)
            self._slots.release()
        else:
            await asyncio.shield(self._spawn(self._release(driver)))

    async def _release(self, driver: Driver, *, is_busy: bool = False) -> None:
        """`is_busy` if a cancelled statement may still be running on it."""
        try:
            if is_busy:
                await driver.drain()
            if self._keeps_idle and not driver.is_broken:
                self._idle.append(driver)
            else:
                await self._give_back(driver)
        finally:
            self._slots.release()

    async def _give_back(self, driver: Driver) -> None:
        if self._location.owns_engine:
            await driver.close()
            return
        with suppress(sqlalchemy_errors.SQLAlchemyError):
            if driver.is_broken:
                await driver.connection.invalidate()
            await driver.connection.close()

    async def _check_out(self) -> Driver:
        """For the holder of a slot, which is freed if this fails."""

        def unwanted(task: asyncio.Task[Driver]) -> None:
            if task.cancelled() or task.exception():
                self._slots.release()
            else:
                self._spawn(self._release(task.result()))

        connecting: asyncio.Task[Driver] = self._spawn(self._connect())
        try:
            return await asyncio.shield(connecting)
        except BaseException:
            connecting.add_done_callback(unwanted)
            raise

    async def _connect(self) -> Driver:
        try:
            driver = await driver_of(
                await self.engine.connect(), self.dialect, self._location.timeout
            )
            if self._location.owns_engine:  # from here on it is ours to close, not SQLAlchemy's
                await driver.connection.run_sync(Connection.detach)
            return driver
        except SessionsError:
            raise
        except sqlalchemy_errors.TimeoutError as error:
            raise Busy("No connection of the engine's pool came free in time. Retry.") from error
        except Exception as error:
            cause = getattr(error, "orig", None) or error
            advice = "Check the address, the permissions, and that any server is running."
            if isinstance(cause, SSLCertVerificationError):
                advice = "Give the file of the authority that signed it as the URL's sslrootcert."
            raise Unreachable(
                f"The database at {self._location} could not be opened: "
                f"{str(cause).rstrip('.') or type(cause).__name__}. {advice}"
            ) from cause


async def driver_of(connection: AsyncConnection, dialect: Dialect, timeout: float) -> Driver:
    raw = (await connection.get_raw_connection()).driver_connection
    return dialect.driver(connection, raw, timeout)
