"""Working on the application's own connection, inside its transaction."""

import asyncio
from collections.abc import Coroutine, Hashable, Set
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import StaticPool
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import StorageError
from sessions.storage.after_commit import Action, after_commit
from sessions.storage.database import Database
from sessions.storage.driver import Driver, Lost, Work
from sessions.storage.location import dialect_of
from sessions.storage.pool import driver_of
from sessions.storage.sealing.keyring import Keyring

T = TypeVar("T")


@dataclass
class _Shared:
    """What all the `using()` views of one connection have in common."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # one statement at a time
    erased: set[int] = field(default_factory=set)  # the keys of sessions, perhaps not yet committed


_shared: WeakKeyDictionary[AsyncConnection, _Shared] = WeakKeyDictionary()


class Borrowed(Database):
    """Each write is a savepoint, so one that fails leaves the application's transaction usable."""

    def __init__(self, connection: AsyncConnection, timeout: float, keyring: Keyring) -> None:
        super().__init__(dialect_of(connection), timeout, keyring)
        self._connection = connection
        shared = _shared.setdefault(connection, _Shared())
        self._turn, self.erased = shared.turn, shared.erased
        self._is_pending = False  # the last write awaits a commit, as it doesn't in autocommit
        self.has_schema = False
        self.made_schema = False  # so it is checked on each call: a rollback would undo it

    async def _read(self, work: Work[T]) -> T:
        async def alone() -> T:
            async with self._turn:
                return await work(await self._driver(joins=False))

        return await self.to_the_end(alone())

    async def _transaction(self, work: Work[T], subject: Hashable) -> T:
        async with self._turn:
            driver = await self._driver(joins=True)
            was_open = self._is_pending = driver.in_transaction
            try:
                return await driver.atomically(work)
            except StorageError as error:
                if isinstance(error, Lost) or driver.in_transaction or not was_open:
                    raise
                # On a full disk SQLite may undo the whole transaction. The connection must then
                # refuse more work, or the application would commit only what follows.
                if not isinstance(self._connection.engine.pool, StaticPool):  # it would be wiped
                    await self._connection.invalidate()
                raise StorageError(
                    f"{error} The database rolled back the application's whole transaction with "
                    "it. Roll the connection back, and start again."
                ) from error

    async def after_erasure(self, keys: Set[int]) -> None:
        self.erased |= keys

    async def once_committed(self, action: Action) -> None:
        if self._is_pending and self._connection.sync_connection:
            after_commit(self._connection.sync_connection, action)
        else:
            await action()

    async def to_the_end(self, work: Coroutine[Any, Any, T]) -> T:
        running = self.spawn(work)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            await asyncio.wait([running])  # the application is about to use its connection
            raise

    async def _driver(self, *, joins: bool) -> Driver:
        try:
            driver = await driver_of(self._connection, self.dialect, self.timeout)
            if joins and not self._connection.in_transaction():
                await self._connection.begin()
        except SQLAlchemyError as error:
            raise StorageError(
                "The connection given to using() is closed, or its transaction has ended. Open "
                "the session from the Store itself, or from a new view."
            ) from error
        if joins:
            await driver.join()
        return driver
