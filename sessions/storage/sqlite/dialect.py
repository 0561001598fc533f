"""SQLite's choices."""

from typing import Any

from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from sessions.storage.dialect import Dialect
from sessions.storage.sqlite.driver import SQLite
from sessions.storage.sqlite.engine import address_of
from sessions.storage.sqlite.scrubber import Scrubber
from sessions.storage.statements import greatest

SQLITE = Dialect(
    url_schemes=("sqlite",),
    dbapi="aiosqlite",
    driver=SQLite,
    address=address_of,
    has_one_writer=True,
    table_exists="SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = '{}'",
    lock_schema="BEGIN IMMEDIATE",
    scrubber=Scrubber,
)


@compiles(greatest, "sqlite")
def _greatest(element: greatest, compiler: SQLCompiler, **options: Any) -> str:
    return f"max({compiler.process(element.clauses, **options)})"
