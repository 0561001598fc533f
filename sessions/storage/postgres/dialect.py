"""PostgreSQL's choices."""

from dataclasses import replace
from typing import Any

from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from sessions.storage.citus.driver import Citus, is_distributed
from sessions.storage.dialect import Dialect
from sessions.storage.expressions import Announcement, Clock, IsAmong, OnOneServer, OutlinedSeqs
from sessions.storage.postgres.driver import CLOCK, Postgres, announcement
from sessions.storage.postgres.engine import Server

_ONE_SERVER = Dialect(
    url_schemes=("postgres", "postgresql"),
    dbapi="asyncpg",
    driver=Postgres,
    address=Server,
    has_one_writer=False,
    announces=True,
    # Not to_regclass(), whose cache can miss a table made while we waited for the schema's lock.
    relations="SELECT relname FROM pg_class WHERE relname IN ({}) AND pg_table_is_visible(oid)",
    lock_schema="SELECT pg_advisory_xact_lock(8315179235205656179)",  # "sessions" as a number
    scrubber=None,
)
POSTGRES = replace(_ONE_SERVER, distributed=replace(_ONE_SERVER, driver=Citus))


@compiles(IsAmong, "postgresql")
def _is_among(element: IsAmong, compiler: SQLCompiler, **options: Any) -> str:
    """In a subquery, so that the list is parsed once. A cluster must see it, to choose shards."""
    number, numbers = (compiler.process(each, **options) for each in element.clauses)
    if is_distributed(compiler):
        return f"{number} = ANY(string_to_array({numbers}, ',')::int8[])"
    return f"{number} = ANY((SELECT string_to_array({numbers}, ',')::int8[])::int8[])"


@compiles(OutlinedSeqs, "postgresql")
def _outlined_seqs(element: OutlinedSeqs, compiler: SQLCompiler, **options: Any) -> str:
    outline = compiler.process(element.clauses, **options)
    lists = "concat_ws(',', o -> 'prompt', o -> 'steps', o -> 'checkpoint')"
    return f"(SELECT translate({lists}, '[]', '') FROM CAST({outline} AS json) o)"


@compiles(OnOneServer, "postgresql")
def _on_one_server(element: OnOneServer, compiler: SQLCompiler, **options: Any) -> str:
    return "NULL" if is_distributed(compiler) else compiler.process(element.clauses, **options)


@compiles(Clock, "postgresql")
def _clock(element: Clock, compiler: SQLCompiler, **options: Any) -> str:
    return CLOCK


@compiles(Announcement, "postgresql")
def _announcement(element: Announcement, compiler: SQLCompiler, **options: Any) -> str:
    return announcement(*(compiler.process(each, **options) for each in element.clauses))
