"""A bounded set of an engine's connections, for one event loop."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import Connection, StaticPool
from sqlalchemy import exc as sqlalchemy_errors
from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import Busy, SessionsError
from sessions.storage.driver import Driver, Unreachable, Work
from sessions.storage.location import Location
from sessions.storage.postgres.driver import Postgres
from sessions.storage.slots import Slots
from sessions.storage.sqlite.driver import SQLite

T = TypeVar("T")
Spawn = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]


class Pool:
    """`spawn` starts a task that outlives a cancelled caller."""

    def __init__(self, target: Location, spawn: Spawn) -> None:
        self._target, self._spawn, self.engine = target, spawn, target.engine()
        self._is_single = isinstance(self.engine.pool, StaticPool)
        size = 1 if self._is_single else target.pool_size
        self._slots = Slots(size, target.timeout, "a connection of the pool")
        # Checking a connection out costs more than a query, so our own are pooled here instead.
        # Giving back a StaticPool's only one would roll back the application's work on it.
        self._holds = target.is_own or self._is_single
        self._idle: list[Driver] = []
        self.saw_uncommitted = False  # the only connection was in the application's transaction

    async def run(self, work: Work[T], turn: Slots | None = None) -> T:
        """`turn` is taken first, and held until nothing is left of the work, even if cancelled."""
        if turn and not turn.take():
            await turn.wait()
        try:
            if not self._slots.take():
                await self._slots.wait()
            driver = self._idle.pop() if self._idle else await self._check_out()
            was_cancelled = False
            try:
                return await work(driver)
            except asyncio.CancelledError:
                was_cancelled = True
                raise
            finally:
                if self._is_single and driver.in_transaction:
                    self.saw_uncommitted = True
                if was_cancelled:
                    self._spawn(self._settle(driver, turn))
                    turn = None
                elif self._holds and not driver.is_broken:
                    self._idle.append(driver)
                    self._slots.release()
                else:
                    await asyncio.shield(self._spawn(self._release(driver)))
        finally:
            if turn:
                turn.release()

    async def close(self) -> None:
        self._holds = False
        while self._idle:
            await self._give_back(self._idle.pop())

    def abandon(self) -> None:
        """Close our own connections without the event loop's help."""
        self._holds = False
        while self._idle and self._target.is_own:
            self._idle.pop().drop()

    async def _settle(self, driver: Driver, turn: Slots | None) -> None:
        try:
            await driver.settle()
        finally:
            if turn:
                turn.release()
            await self._release(driver)

    async def _release(self, driver: Driver) -> None:
        try:
            if self._holds and not driver.is_broken:
                self._idle.append(driver)
            else:
                await self._give_back(driver)
        finally:
            self._slots.release()

    async def _give_back(self, driver: Driver) -> None:
        if self._target.is_own:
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
            driver = await driver_of(await self.engine.connect(), self._target.timeout)
            if self._target.is_own:  # from here on it is ours to close, not SQLAlchemy's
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


async def driver_of(connection: AsyncConnection, timeout: float) -> Driver:
    raw = (await connection.get_raw_connection()).driver_connection
    return (SQLite if connection.dialect.name == "sqlite" else Postgres)(connection, raw, timeout)
