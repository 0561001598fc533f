"""PostgreSQL's choices."""

from sessions.storage.dialect import Dialect
from sessions.storage.postgres.driver import Postgres
from sessions.storage.postgres.engine import Server

POSTGRES = Dialect(
    url_schemes=("postgres", "postgresql"),
    dbapi="asyncpg",
    driver=Postgres,
    address=Server,
    has_one_writer=False,
    # Not to_regclass(), whose cache can miss a table made while we waited for the schema's lock.
    table_exists="SELECT 1 FROM pg_class WHERE relname = '{}' AND pg_table_is_visible(oid)",
    lock_schema="SELECT pg_advisory_xact_lock(8315179235205656179)",  # "sessions" as a number
    scrubber=None,
)
