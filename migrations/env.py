"""Alembic's entry point.

A Store has the migrations written out as SQL and runs that in its own transaction, so a migration
must work in Alembic's offline mode.
"""

import asyncio
import os

from alembic import context
from sqlalchemy import Connection

from sessions.storage.location import Location
from sessions.storage.tables import VERSION_TABLE, metadata


def target() -> Location:
    named = context.get_x_argument(as_dictionary=True).get("db") or os.environ.get("SESSIONS_DB")
    given = named or context.config.get_main_option("sqlalchemy.url")
    return Location(given, create=True, pool_size=1, timeout=60)


def write_sql() -> None:
    dialect = context.config.attributes.get("dialect") or target().engine().dialect.name
    context.configure(dialect_name=dialect, version_table=VERSION_TABLE, literal_binds=True)
    context.run_migrations()


def migrate(connection: Connection) -> None:
    connection.exec_driver_sql(target().dialect.lock_schema)
    context.configure(
        connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        include_name=lambda name, kind, _: kind != "table" or name in metadata.tables,
    )
    context.run_migrations()


async def connect_and_migrate() -> None:
    engine = target().engine()
    try:
        async with engine.begin() as connection:
            await connection.run_sync(migrate)
    finally:
        await engine.dispose()


if context.is_offline_mode():
    write_sql()
else:
    asyncio.run(connect_and_migrate())
