"""SQLite's choices."""

from typing import Any

from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from sessions.storage.dialect import Dialect
from sessions.storage.expressions import Clock, IsAmong, OnOneServer, OutlinedSeqs, greatest
from sessions.storage.sqlite.driver import SQLite
from sessions.storage.sqlite.engine import address_of
from sessions.storage.sqlite.scrubber import Scrubber

SQLITE = Dialect(
    url_schemes=("sqlite",),
    dbapi="aiosqlite",
    driver=SQLite,
    address=address_of,
    has_one_writer=True,
    announces=False,
    relations="SELECT name FROM sqlite_master WHERE name IN ({})",
    lock_schema="BEGIN IMMEDIATE",
    scrubber=Scrubber,
)


@compiles(greatest, "sqlite")
def _greatest(element: greatest, compiler: SQLCompiler, **options: Any) -> str:
    return f"max({compiler.process(element.clauses, **options)})"


@compiles(IsAmong, "sqlite")
def _is_among(element: IsAmong, compiler: SQLCompiler, **options: Any) -> str:
    number, numbers = (compiler.process(each, **options) for each in element.clauses)
    return f"{number} IN (SELECT value FROM json_each('[' || {numbers} || ']'))"


@compiles(OutlinedSeqs, "sqlite")
def _outlined_seqs(element: OutlinedSeqs, compiler: SQLCompiler, **options: Any) -> str:
    outline = compiler.process(element.clauses, **options)
    lists = f"json_extract({outline}, '$.prompt', '$.steps', '$.checkpoint')"
    return f"replace(replace({lists}, '[', ''), ']', '')"


@compiles(OnOneServer, "sqlite")
def _on_one_server(element: OnOneServer, compiler: SQLCompiler, **options: Any) -> str:
    return compiler.process(element.clauses, **options)


@compiles(Clock, "sqlite")
def _clock(element: Clock, compiler: SQLCompiler, **options: Any) -> str:
    return "CAST((julianday('now') - julianday('1970-01-01')) * 86400e6 AS INTEGER)"
