"""Which database a Store uses, from any usual way of naming it."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, Dialect, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.asyncio import AsyncEngine

from sessions.errors import InvalidArgument
from sessions.storage.postgres import engine as postgres_engine
from sessions.storage.sqlite import engine as sqlite_engine
from sessions.storage.sqlite.engine import InMemory

_HELP = "Give a file's path, a sqlite:/// or postgresql:// URL, or an AsyncEngine."
_LONGEST_WAIT = 1_000_000  # seconds; both databases count milliseconds in 32 bits
# A mistyped URL or libpq's "key=value" form must not become a file named after a password.
_ADDRESS = re.compile(
    r"://|^\s*+(?:[\w+]{2,}+:/|(?:postgres|sqlite)[\w+]*+:)|(?:^|[ ;])(?:dbname|password|host) ?=",
    re.IGNORECASE,
)


class Location:
    def __init__(
        self, given: object, *, create: bool, pool_size: int, timeout: float, scrubs: bool = True
    ) -> None:
        self.create, self.pool_size, self.scrubs = create, pool_size, scrubs
        self.timeout = min(timeout, _LONGEST_WAIT)
        self._place = _parsed(given)
        self.is_own = not isinstance(self._place, AsyncEngine)

    def engine(self) -> AsyncEngine:
        """The application's engine, or a new one of our own, which leaves pooling to its user."""
        place = self._place
        if isinstance(place, AsyncEngine):
            return place
        if isinstance(place, URL):
            return postgres_engine.make_engine(place, timeout=self.timeout)
        return sqlite_engine.make_engine(place, create=self.create, timeout=self.timeout)

    def __str__(self) -> str:
        """Without the password, which may also stand among the options."""
        place = self._place.url if isinstance(self._place, AsyncEngine) else self._place
        return str(place.set(query={})) if isinstance(place, URL) else str(place)


def check_driver(dialect: Dialect) -> None:
    if dialect.driver not in ("aiosqlite", "asyncpg"):
        raise InvalidArgument(
            f"The driver must be aiosqlite or asyncpg, not {dialect.driver}. Give the Store the "
            "database's URL instead, and it makes an engine of its own."
        )


def _parsed(given: object) -> AsyncEngine | URL | Path | InMemory:
    if isinstance(given, AsyncEngine):
        check_driver(given.dialect)
        return given
    if isinstance(given, URL):
        return _from_url(given)
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        found = "an empty string" if given == "" else type(given).__name__
        raise InvalidArgument(f"The Store's target can't be {found}. {_HELP}")
    text = os.fsdecode(given)
    if not _ADDRESS.search(text):
        return _file(text)
    if text.partition("://")[2].partition(":")[2].count("@") > 1 and "postgres" in text:
        raise InvalidArgument("The database URL can't be read. Write @ in a password as %40.")
    try:
        return _from_url(make_url(text.strip()))
    except InvalidArgument:
        raise
    except (ArgumentError, ValueError):
        raise InvalidArgument(f"The database URL can't be read. {_HELP}") from None


def _from_url(url: URL) -> URL | Path | InMemory:
    backend = url.get_backend_name().lower()
    if backend in ("postgres", "postgresql"):
        return url
    if backend != "sqlite":
        raise InvalidArgument(f"Databases of the kind {backend!r} are not supported. {_HELP}")
    if url.host or "uri" in url.query:
        raise InvalidArgument("Write a SQLite URL as sqlite:///relative or sqlite:////absolute.")
    return _file(url.database or ":memory:")


def _file(name: str) -> Path | InMemory:
    return InMemory() if name == ":memory:" else Path(os.path.expanduser(name)).absolute()
