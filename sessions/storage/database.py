"""Reads and transactions on an engine's connections."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable, Sequence, Set
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from sessions.errors import Busy, StorageError
from sessions.log import digest
from sessions.storage.clauses import Statement, Values
from sessions.storage.dialect import Dialect
from sessions.storage.driver import Collided, Driver, Lost, Read, Work
from sessions.storage.location import Location
from sessions.storage.pool import Pool
from sessions.storage.sealing.adopting import adopt
from sessions.storage.sealing.call_keys import CallKeys, KeysNeeded
from sessions.storage.sealing.key_table import Owner
from sessions.storage.sealing.keyring import Keyring
from sessions.storage.sealing.vault import StillPlain, Vault
from sessions.storage.slots import Slots

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

T = TypeVar("T")

_FOR_READS = 2  # connections that transactions may not take


class Database(ABC):
    blocks_other_writers = False  # if its transactions do, long work is best split into several

    def __init__(self, dialect: Dialect, timeout: float, keyring: Keyring) -> None:
        self.dialect, self.timeout, self.keyring = dialect, timeout, keyring
        self.tasks: set[asyncio.Future[Any]] = set()

    @property
    def is_distributed(self) -> bool:
        return self.dialect.driver.is_distributed

    @property
    def has_key(self) -> bool:
        return bool(self.keyring.given)

    def switch_to(self, dialect: Dialect) -> None:
        self.dialect = dialect

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        return await self.read(lambda driver: driver.run(statement, batch)) if batch else []

    async def run_together(self, reads: Sequence[Read]) -> list[list[Any]]:
        if len(reads) == 1:  # any statement may be run alone
            return [await self.run(reads[0][0], [reads[0][1]])]
        return await self.read(lambda driver: driver.run_together(reads))

    async def read(self, work: Work[T]) -> T:
        """Do work that is safe to repeat and to abandon."""
        return await self._with_keys(self._read, work)

    async def transaction(
        self, work: Work[T], subject: Hashable = None, owners: Iterable[Owner] = ()
    ) -> T:
        """Do all of the work or none. It is run again if it collides with another transaction.

        Transactions on one `subject` take turns, so that those waiting for its lock hold only one
        connection between them. `owners` are those for whom it adds sessions, so that a key
        service can be asked beforehand.
        """
        attempt = partial(self._transaction, subject=subject)
        return await self.to_the_end(self._with_keys(attempt, work, owners))

    async def adopt(self, session: int) -> None:
        """Give a plain session its data key. That changes its digest, as an erasure does."""
        await self.transaction(partial(adopt, session), session)

    async def key(self, id: int) -> "DataKey":
        return self.keyring.keys.get(id) or await self.read(lambda driver: driver.vault.key(id))

    async def key_of(self, session: int, seen: int) -> "DataKey | None":
        if not seen & digest.SEALED:
            return None
        return self.keyring.key_of(session) or await self.read(lambda db: db.key_of(session, seen))

    async def _with_keys(
        self,
        attempt: Callable[[Work[T]], Awaitable[T]],
        work: Work[T],
        owners: Iterable[Owner] = (),
    ) -> T:
        """Work that lacks a key is undone, and done again once it has that."""
        keys = CallKeys(self.keyring)

        def with_vault(driver: Driver) -> Awaitable[T]:
            driver.vault = Vault(driver, self.keyring, keys, shares=isinstance(self, Pooled))
            return work(driver)

        if owners and self.keyring.has_service:
            await keys.ask([(0, each) for each in owners if not self.keyring.holds_key_of(each)])
        try:
            while True:
                try:
                    return await attempt(with_vault)
                except KeysNeeded as needed:
                    await keys.ask(needed.requests)
                except StillPlain as plain:
                    await self.adopt(plain.session)
        finally:
            keys.forget()

    @abstractmethod
    async def _read(self, work: Work[T]) -> T: ...

    @abstractmethod
    async def _transaction(self, work: Work[T], subject: Hashable) -> T: ...

    @abstractmethod
    async def after_erasure(self, keys: Set[int]) -> None:
        """Called once for each call that erased something from these sessions."""

    async def once_committed(self, action: Callable[[], Awaitable[None]]) -> None:
        """Do it once the last transaction is committed, which through `using()` comes later."""
        await action()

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

    def __init__(self, location: Location, keyring: Keyring) -> None:
        super().__init__(location.dialect, location.timeout, keyring)
        self.loop = asyncio.get_running_loop()
        self._location, self.pool = location, Pool(location, self.spawn)
        # Writers queue here, since a database with one writer makes the others sleep and retry.
        self._turn_to_write: AbstractAsyncContextManager[None] = nullcontext()
        if self.dialect.has_one_writer:
            self.blocks_other_writers = True
            self._turn_to_write = Slots(1, self.timeout, "this Store's other writes")
        self._turns: WeakValueDictionary[Hashable, Slots] = WeakValueDictionary()
        # Transactions may wait for locks, so some connections are left for everything else.
        most = max(1, location.pool_size - _FOR_READS)
        self._open = Slots(most, self.timeout, "this Store's other transactions")
        self._scrubber = self.dialect.scrubber and self.dialect.scrubber(self.write, self.timeout)

    def switch_to(self, dialect: Dialect) -> None:
        self.dialect = self.pool.dialect = dialect

    async def _read(self, work: Work[T]) -> T:
        # After a restart each idle connection fails once. Where the database defaults to
        # SERIALIZABLE, even a read can collide.
        spare_connections, deadline = self._location.pool_size, self.loop.time() + self.timeout
        while True:
            try:
                return await self.pool.run(work)
            except Collided:
                if self.loop.time() > deadline:
                    raise
            except Lost as error:
                if not spare_connections or isinstance(error.__cause__, TimeoutError):
                    raise
                spare_connections -= 1

    async def write(self, work: Work[T]) -> T:
        """Do work that writes. Call it only from a task that no user can cancel."""
        async with self._turn_to_write:
            return await self.pool.run(work)

    async def _transaction(self, work: Work[T], subject: Hashable) -> T:
        turn = Slots(1, self.timeout, "another change to the same session")
        async with turn if subject is None else self._turns.setdefault(subject, turn), self._open:
            return await self._with_retries(work)

    async def _with_retries(self, work: Work[T]) -> T:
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

    async def after_erasure(self, keys: Set[int]) -> None:
        try:
            if self._location.scrubs:
                await self.scrub(rewrites=False)
        except StorageError as error:
            raise (Busy if isinstance(error, Busy) else StorageError)(
                "The erasure is committed, but the database's files may hold its text until "
                f"store.scrub() succeeds. This attempt failed: {error}"
            ) from error

    async def scrub(self, *, rewrites: bool) -> None:
        if self._scrubber:
            await self._scrubber.scrub(rewrites=rewrites)

    async def close(self, *, in_haste: bool = False) -> None:
        """With `in_haste`, connections are dropped at once, as the loop may stop at any moment."""
        while self.tasks:
            await asyncio.wait(self.tasks)
        if in_haste:
            self.pool.abandon()
        await self.pool.close()
