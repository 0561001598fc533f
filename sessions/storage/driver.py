"""What the library needs from one connection, whichever the database."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec import Struct
from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import Busy, StorageError
from sessions.log import digest
from sessions.log.rows import LABEL, MESSAGE, STATE, Row
from sessions.messages.message import now
from sessions.storage.clauses import Statement, Values
from sessions.storage.sealing.vault import Vault

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

T = TypeVar("T")
Work = Callable[["Driver"], Awaitable[T]]
Read = tuple[Statement, Values]  # a SELECT, and its values


class Runner(Protocol):
    """A database, or the driver of one of its transactions."""

    @property
    def is_distributed(self) -> bool: ...

    @property
    def has_key(self) -> bool: ...

    async def key_of(self, session: int, seen: int) -> "DataKey | None":
        """The key of a session whose digest is `seen`. None if that is a plain one's."""

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]: ...

    async def run_together(self, reads: Sequence[Read]) -> list[list[Any]]: ...


class Unreachable(StorageError):
    """No connection could be made."""


class Lost(StorageError):
    """The connection broke. A write that was under way may or may not have been committed."""

    def __str__(self) -> str:
        return (
            f"The connection to the database failed ({self.args[0]}). A write may have been "
            "committed: retry an append with the same key."
        )


class Collided(Busy):
    """The database undid this transaction in favour of another. It can be repeated at once."""


class ReadOnly(StorageError):
    """The database takes no writes, as a standby doesn't."""


class Duplicate(StorageError):
    """A write would have repeated a unique key."""


COLUMNS = ("session", *Row.__struct_fields__)  # of the events' table, as appends send them
_ADDING = MESSAGE, STATE, LABEL
_NEVER = -(2**63)  # an `active_at` that leaves the session's as it is


class Claim(Struct, frozen=True):
    """New rows for a session, to be stored only if its head and digest are still these."""

    session: int
    head: int
    digest: int
    new_digest: int
    rows: list[Row]
    active_at: int  # the session's `active_at` becomes at least this

    @classmethod
    def of(cls, session: int, head: int, digest: int, new_digest: int, rows: list[Row]) -> "Claim":
        """Only what adds to a session makes it active: a rewind or a checkpoint doesn't."""
        times = [row.created_at for row in rows if row.kind in _ADDING]
        return cls(
            session, head, digest, new_digest, rows, min(max(times), now()) if times else _NEVER
        )

    @property
    def move(self) -> tuple[int, ...]:
        """The change to the session's row: key, old head and digest, new ones, and the time."""
        last = self.rows[-1].seq
        return self.session, self.head, self.digest, last, self.new_digest, self.active_at

    @property
    def keys(self) -> list[str]:
        """The idempotency keys of its appends. If one has been used, the claim doesn't hold."""
        return [row.name for row in self.rows if row.name and row.kind == MESSAGE]


class Driver(ABC):
    """Runs statements on the driver's connection beneath one of SQLAlchemy's.

    Every method raises a `StorageError` in place of the driver's own.
    """

    vault: Vault  # of the read or transaction that it is doing
    is_distributed = False  # the tables are spread over a cluster's workers

    def __init__(self, connection: AsyncConnection, raw: Any, timeout: float) -> None:
        self.connection, self.raw, self.timeout = connection, raw, timeout
        self.dialect = connection.dialect
        self.is_broken = False
        self._is_joined = False  # to the application's transaction
        self._is_atomic = False  # inside `atomically`

    @property
    def has_key(self) -> bool:
        return bool(self.vault.keyring.given)

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    async def key_of(self, session: int, seen: int) -> "DataKey | None":
        id = (await self.vault.state(session)).data_key if seen & digest.SEALED else None
        return await self.vault.key(id) if id else None

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        """The rows that the statement gives for each set of values, in one round trip.

        Content is sealed on its way to the database, and opened on its way back. An empty batch
        sends nothing.
        """
        if not batch:
            return []
        if (plan := statement.plan).parameters:
            batch = await self.vault.sealed(plan, batch)
        return await self.vault.opened(plan, await self._run(statement, batch))

    async def run_together(self, reads: Sequence[Read]) -> list[list[Any]]:
        """The rows of each of several reads of one session, in one round trip.

        No read sees an older database than the one before it. Their rows may come in any order.
        """
        plans, found = [each.plan for each, _ in reads], await self._run_together(reads)
        assert not any(plan.parameters for plan in plans), "a name may take two reads to look up"
        return [await self.vault.opened(*each) for each in zip(plans, found, strict=True)]

    @abstractmethod
    async def _run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]: ...

    @abstractmethod
    async def _run_together(self, reads: Sequence[Read]) -> list[list[Any]]: ...

    @abstractmethod
    async def sql(self, text: str) -> list[Any]:
        """The rows of one statement with no parameters."""

    @abstractmethod
    async def append(self, claims: Sequence[Claim]) -> set[int]:
        """Store the claims that still hold, in one round trip, and return their sessions.

        Outside a transaction this commits, and passes over a session that someone has locked or
        that has drafts.
        """

    async def atomically(self, work: Work[T]) -> T:
        """Do the work in a durable transaction, or in a savepoint of one that was joined."""
        await self._begin()
        self._is_atomic = True
        try:
            result = await work(self)
            await self._end(commit=True)
            return result
        except BaseException:
            try:
                await self._end(commit=False)
            except StorageError:
                self.is_broken = True
            raise
        finally:
            self._is_atomic = False

    @abstractmethod
    async def join(self) -> None:
        """Work inside the transaction that SQLAlchemy has begun, unless it is in autocommit."""

    @abstractmethod
    async def _begin(self) -> None: ...

    @abstractmethod
    async def _end(self, *, commit: bool) -> None: ...

    @abstractmethod
    def drop(self) -> None:
        """Close an idle connection without its event loop."""

    async def close(self) -> None:
        self.drop()

    async def listen(self, on_change: Callable[[int], None], on_end: Callable[[], None]) -> bool:
        """Hear the keys of followed sessions as they change. False if this connection can't."""
        return False

    async def misses_newer_commits(self) -> bool:
        """Whether this transaction can write without seeing what others have since committed."""
        return False

    async def drain(self) -> None:
        """Wait until nothing is left of a cancelled statement."""
        try:
            await self.sql("SELECT 1")
        except StorageError:
            self.is_broken = True

    async def configure(self) -> None:
        """Make the lasting settings that suit a database which the Store opened itself."""
