"""Alembic's entry point.

A Store has the migrations written out as SQL and runs that in its own transaction, so a migration
must work in Alembic's offline mode.
"""

import asyncio
import os

from alembic import context
from sqlalchemy import Connection

from sessions.storage.citus import distributing
from sessions.storage.location import Location
from sessions.storage.schema import LANDMARKS, is_distributed
from sessions.storage.tables import VERSION_TABLE, metadata


def target() -> Location:
    named = context.get_x_argument(as_dictionary=True).get("db") or os.environ.get("SESSIONS_DB")
    given = named or context.config.get_main_option("sqlalchemy.url")
    return Location(given, create=True, pool_size=1, timeout=60)


def run_migrations(*, is_distributed: bool) -> None:
    for statement in distributing.BEFORE_CHANGES if is_distributed else ():
        context.execute(statement)
    context.run_migrations()
    for statement in distributing.after_migrations() if is_distributed else ():
        context.execute(statement)


def write_sql() -> None:
    dialect = context.config.attributes.get("dialect") or target().engine().dialect.name
    context.configure(dialect_name=dialect, version_table=VERSION_TABLE, literal_binds=True)
    run_migrations(is_distributed=context.config.attributes.get("is_distributed", False))


def migrate(connection: Connection) -> None:
    dialect = target().dialect
    connection.exec_driver_sql(dialect.lock_schema)
    present = set(connection.exec_driver_sql(dialect.relations.format(LANDMARKS)).scalars())
    context.configure(
        connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        include_name=lambda name, kind, _: kind != "table" or name in metadata.tables,
    )
    run_migrations(is_distributed=is_distributed(present))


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
