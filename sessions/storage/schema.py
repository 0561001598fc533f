"""Checking the schema's version, and upgrading it under a lock."""

import asyncio
import threading
from functools import partial
from importlib import import_module
from io import StringIO
from pathlib import Path

from sessions.errors import SchemaError
from sessions.storage.database import Database
from sessions.storage.dialect import Dialect
from sessions.storage.driver import Driver
from sessions.storage.tables import NAME_INDEX, REVISION, REVISIONS, VERSION_TABLE, names

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has them inside the package, and a checkout beside it.
MIGRATIONS = next(filter(Path.is_dir, [_PACKAGE / "migrations"]), _PACKAGE.parent / "migrations")

LANDMARKS = f"'{VERSION_TABLE}', '{NAME_INDEX}', '{names.name}'"

_migrating = threading.Lock()  # Alembic's `op` is one global for the whole process


async def ensure(database: Database, *, migrate: bool, is_own: bool) -> bool:
    """Returns whether it had to be upgraded. Nothing is changed in a database that is refused.

    `is_own` if the Store opened the database itself, and so may change its settings.
    """
    found, is_spread = await database.read(partial(_revision, database.dialect))
    if found != REVISION and not migrate:
        raise SchemaError(
            f"The database's schema is {f'at version {found}' if found else 'missing'}, and this "
            f"library needs version {REVISION}. Run `sessions db upgrade`, or pass migrate=True."
        )
    if is_spread and database.dialect.distributed:
        database.switch_to(database.dialect.distributed)
    if is_own:
        await database.read(lambda driver: driver.configure())
    if found != REVISION:
        await asyncio.to_thread(import_module, "alembic.command")
        await database.transaction(partial(_upgrade, database.dialect))
    return found != REVISION


def is_distributed(landmarks: set[str]) -> bool:
    """`landmarks` are those names in `LANDMARKS` that the database has."""
    return names.name in landmarks and NAME_INDEX not in landmarks


async def _revision(dialect: Dialect, driver: Driver) -> tuple[str | None, bool]:
    """The schema's revision, and whether the database is distributed."""
    present = {name for (name,) in await driver.sql(dialect.relations.format(LANDMARKS))}
    if VERSION_TABLE not in present:
        return None, False
    rows = await driver.sql(f"SELECT version_num FROM {VERSION_TABLE}")
    found = max((str(row[0]) for row in rows), default=None)
    if found and found not in REVISIONS:
        raise SchemaError(
            f"The database's schema is at version {found}, newer than this library's {REVISION}. "
            "Nothing was changed. Upgrade llm-sessions."
        )
    return found, is_distributed(present)


async def _upgrade(dialect: Dialect, driver: Driver) -> None:
    if not dialect.has_one_writer:  # or the transaction is already the lock
        await driver.sql(dialect.lock_schema)
    found, is_spread = await _revision(dialect, driver)
    if found != REVISION:
        for statement in await asyncio.to_thread(_script, driver.dialect.name, found, is_spread):
            await driver.sql(statement)


def _script(dialect_name: str, found: str | None, is_spread: bool) -> list[str]:
    """The statements that lead from a revision to the newest, by Alembic's offline mode."""
    from alembic import command
    from alembic.config import Config

    output = StringIO()
    attributes = {"dialect": dialect_name, "is_distributed": is_spread}
    config = Config(output_buffer=output, attributes=attributes)
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _migrating:
        command.upgrade(config, f"{found}:head" if found else "head", sql=True)
    return [statement for statement in output.getvalue().split(";\n\n") if statement.strip()]
