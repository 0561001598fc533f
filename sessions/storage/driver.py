"""What the library needs from one connection, whichever the database."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import StorageError
from sessions.log.rows import Row
from sessions.storage.statements import Statement, Values


class Lost(StorageError):
    """The connection broke. A write that was under way may or may not have been committed."""


class Duplicate(StorageError):
    """A unique key was taken."""


class Claim(NamedTuple):
    """New rows for a session, to be stored only if it still stands where they were built."""

    session: int
    head: int
    erasures: int
    rows: list[Row]


class Driver(ABC):
    """Runs statements on the driver's connection beneath one of SQLAlchemy's.

    Every method raises a `StorageError` in place of the driver's own.
    """

    table_exists: str  # SQL, with `{}` for the name

    def __init__(self, connection: AsyncConnection, raw: Any, timeout: float) -> None:
        self.connection, self.raw, self.timeout = connection, raw, timeout
        self.dialect = connection.dialect

    @abstractmethod
    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        """The rows that the statement gives for each set of values, in one round trip."""

    @abstractmethod
    async def sql(self, text: str) -> list[Any]:
        """The rows of one statement with no parameters."""

    @abstractmethod
    async def append(self, claims: Sequence[Claim], now: int) -> set[int]:
        """Store the claims that still hold, in one round trip, and return their sessions.

        Outside a transaction this commits, and passes over a session that someone has locked.
        """

    @abstractmethod
    async def begin(self) -> None:
        """Begin a durable write transaction."""

    @abstractmethod
    async def join(self) -> None:
        """Make sure that the transaction which SQLAlchemy's caller began is really open."""

    @abstractmethod
    async def end(self, *, commit: bool) -> None: ...

    async def purge(self) -> None:
        """After an erasure, remove what the database's own files still hold of it."""
