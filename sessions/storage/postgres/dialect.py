"""PostgreSQL's choices."""

from typing import Any

from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from sessions.storage.dialect import Dialect
from sessions.storage.expressions import Announcement, Clock, IsAmong, OutlinedSeqs
from sessions.storage.postgres.driver import CLOCK, Postgres, announcement
from sessions.storage.postgres.engine import Server

POSTGRES = Dialect(
    url_schemes=("postgres", "postgresql"),
    dbapi="asyncpg",
    driver=Postgres,
    address=Server,
    has_one_writer=False,
    announces=True,
    # Not to_regclass(), whose cache can miss a table made while we waited for the schema's lock.
    table_exists="SELECT 1 FROM pg_class WHERE relname = '{}' AND pg_table_is_visible(oid)",
    lock_schema="SELECT pg_advisory_xact_lock(8315179235205656179)",  # "sessions" as a number
    scrubber=None,
)


@compiles(IsAmong, "postgresql")
def _is_among(element: IsAmong, compiler: SQLCompiler, **options: Any) -> str:
    """In a subquery, so that the list is parsed once."""
    number, numbers = (compiler.process(each, **options) for each in element.clauses)
    return f"{number} = ANY((SELECT string_to_array({numbers}, ',')::int8[])::int8[])"


@compiles(OutlinedSeqs, "postgresql")
def _outlined_seqs(element: OutlinedSeqs, compiler: SQLCompiler, **options: Any) -> str:
    outline = compiler.process(element.clauses, **options)
    lists = "concat_ws(',', o -> 'prompt', o -> 'steps', o -> 'checkpoint')"
    return f"(SELECT translate({lists}, '[]', '') FROM CAST({outline} AS json) o)"


@compiles(Clock, "postgresql")
def _clock(element: Clock, compiler: SQLCompiler, **options: Any) -> str:
    return CLOCK


@compiles(Announcement, "postgresql")
def _announcement(element: Announcement, compiler: SQLCompiler, **options: Any) -> str:
    return announcement(*(compiler.process(each, **options) for each in element.clauses))
