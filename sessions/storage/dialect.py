"""What differs between databases. Each database's folder fills in one `Dialect`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import URL
from sqlalchemy.ext.asyncio import AsyncEngine

from sessions.storage.driver import Driver, Work

Write = Callable[[Work[Any]], Awaitable[Any]]  # runs work that writes, on a pooled connection


class Address(Protocol):
    """Where one database is. Its `str` holds no password."""

    def engine(self, *, create: bool, timeout: float) -> AsyncEngine:
        """A new engine, with no pool of its own."""


class Scrubber(Protocol):
    async def scrub(self, *, rewrites: bool) -> None:
        """Remove what the database's files still hold of erased rows."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    url_schemes: tuple[str, ...]
    dbapi: str  # the one library that `driver` works with
    driver: type[Driver]
    address: Callable[[URL], Address]
    has_one_writer: bool  # a write locks the whole database, and not only its rows
    announces: bool  # it can notify a connection of others' commits
    relations: str  # SQL for those of the tables and indexes named in `{}` that exist
    lock_schema: str  # SQL that makes other migrations wait until the transaction ends
    scrubber: Callable[[Write, float], Scrubber] | None  # None where we can't reach the files
    distributed: "Dialect | None" = None  # the one to use once the tables are on a cluster
