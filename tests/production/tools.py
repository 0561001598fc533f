"""Looking at a database from outside the library."""

import subprocess
import sys
import traceback
from pathlib import Path

from sqlalchemy import text

from devkit import encrypting
from sessions.storage.tables import metadata

ROOT = Path(__file__).resolve().parents[2]


def with_driver(url):
    return url.replace("sqlite:", "sqlite+aiosqlite:").replace("postgresql:", "postgresql+asyncpg:")


async def sql(engine, *statements):
    """Commit the statements, and return the last one's rows."""
    async with engine.begin() as connection:
        for statement in statements:
            result = await connection.execute(text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


async def every_row(engine, key=None):
    return repr(list((await every_table(engine, key)).values()))


async def every_table(engine, key=None):
    """With a key, or under `--encrypted`, what that key opens is shown in plain text."""
    tables = {}
    for name, table in metadata.tables.items():
        columns = ", ".join(f'"{column.name}"' for column in table.c)
        tables[name] = await sql(engine, f"SELECT {columns} FROM {name} ORDER BY 1, 2, 3")
    if key := key or encrypting.default_key():
        tables = encrypting.opened(tables, key)
    return tables


def file_bytes(path):
    """Read by another process, since closing the file here would drop SQLite's locks on it."""
    return subprocess.check_output(["cat", *path.parent.glob(f"{path.name}*")])


def as_logged(error):
    """An error with all its causes, but without the lines of source that led to it."""
    lines = traceback.format_exception(error)
    return "".join(line for line in lines if not line.startswith("  File"))


def python(*arguments, cwd=ROOT):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
