"""Which database a Store uses, from any usual way of naming it."""

import os
import re

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from sessions.errors import InvalidArgument
from sessions.storage.dialect import Dialect
from sessions.storage.postgres.dialect import POSTGRES
from sessions.storage.sqlite.dialect import SQLITE

DIALECTS = (SQLITE, POSTGRES)

_HELP = "Give a file's path, a sqlite:/// or postgresql:// URL, or an AsyncEngine."
_LONGEST_WAIT = 1_000_000  # seconds; both databases count milliseconds in 32 bits
# A mistyped URL or libpq's "key=value" form must not become a file named after a password.
_LOOKS_LIKE_URL = re.compile(
    r"://|^\s*+(?:[\w+]{2,}+:/|(?:postgres|sqlite)[\w+]*+:)|(?:^|[ ;])(?:dbname|password|host) ?=",
    re.IGNORECASE,
)


class Location:
    """A database, and the Store's options for connecting to it."""

    def __init__(
        self, given: object, *, create: bool, pool_size: int, timeout: float, scrubs: bool = True
    ) -> None:
        self.create, self.pool_size, self.scrubs = create, pool_size, scrubs
        self.timeout = min(timeout, _LONGEST_WAIT)
        self._given_engine = given if isinstance(given, AsyncEngine) else None
        self.owns_engine = self._given_engine is None
        if self._given_engine:
            self.dialect = dialect_of(self._given_engine)
            self._name = str(self._given_engine.url.set(query={}))  # an option may be a password
        else:
            url = _as_url(given)
            self.dialect = _dialect_for(url)
            self._address = self.dialect.address(url)
            self._name = str(self._address)

    def engine(self) -> AsyncEngine:
        """The application's engine, or a new one of our own."""
        return self._given_engine or self._address.engine(create=self.create, timeout=self.timeout)

    def __str__(self) -> str:
        return self._name


def dialect_of(given: AsyncEngine | AsyncConnection) -> Dialect:
    for dialect in DIALECTS:
        if dialect.dbapi == given.dialect.driver:
            return dialect
    raise InvalidArgument(
        f"The driver must be aiosqlite or asyncpg, not {given.dialect.driver}. Give the Store the "
        "database's URL instead, and it makes an engine of its own."
    )


def _dialect_for(url: URL) -> Dialect:
    scheme = url.get_backend_name().lower()
    for dialect in DIALECTS:
        if scheme in dialect.url_schemes:
            return dialect
    raise InvalidArgument(f"Databases of the kind {scheme!r} are not supported. {_HELP}")


def _as_url(given: object) -> URL:
    if isinstance(given, URL):
        return given
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        found = "an empty string" if given == "" else type(given).__name__
        raise InvalidArgument(f"The Store's target can't be {found}. {_HELP}")
    text = os.fsdecode(given)
    if not _LOOKS_LIKE_URL.search(text):
        return URL.create("sqlite", database=text)
    if text.partition("://")[2].partition(":")[2].count("@") > 1 and "postgres" in text:
        raise InvalidArgument("The database URL can't be read. Write @ in a password as %40.")
    try:
        return make_url(text.strip())
    except (ArgumentError, ValueError):
        raise InvalidArgument(f"The database URL can't be read. {_HELP}") from None
