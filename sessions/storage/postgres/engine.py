"""Connecting to PostgreSQL, directly or through a pooler."""

from typing import Any
from urllib.parse import urlencode

from sqlalchemy import URL, NullPool
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from sessions.errors import InvalidArgument
from sessions.storage.postgres import tls

# Other clients' options. asyncpg would pass them to the server, which would refuse them.
_FOREIGN = {
    *("pgbouncer", "connection_limit", "pool_timeout", "supa"),
    *("prepared_statement_cache_size", "statement_cache_size"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
}


class Server:
    def __init__(self, url: URL) -> None:
        self.url = url

    def __str__(self) -> str:
        return str(self.url.set(query={}))  # an option may be a password

    def engine(self, *, create: bool, timeout: float) -> AsyncEngine:
        import asyncpg

        dsn, patience = _for_asyncpg(self.url, timeout)
        is_pooled = False

        async def connect(**_: Any) -> Any:
            nonlocal is_pooled
            if not is_pooled:
                connection = await asyncpg.connect(dsn, timeout=patience)
                # A pooler such as PgBouncer announces a process id of its own making.
                probe = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid():d}"
                try:
                    if await connection.execute(probe, timeout=patience) == "SELECT 1":
                        return connection
                except BaseException:
                    connection.terminate()
                    raise
                is_pooled = True
                await connection.close()
            return await asyncpg.connect(dsn, timeout=patience, statement_cache_size=0)

        unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": str}
        return create_async_engine(
            "postgresql+asyncpg://",
            connect_args={"async_creator_fn": connect, **unnamed},
            poolclass=NullPool,
        )


def _for_asyncpg(url: URL, timeout: float) -> tuple[str, float]:
    """The URL in libpq's spelling, and the seconds to wait for a connection."""
    given = {key: ",".join(each) for key, each in url.normalized_query.items()}
    query = tls.for_asyncpg({key: value for key, value in given.items() if key not in _FOREIGN})
    if schema := query.pop("schema", None):
        query["search_path"] = schema
    try:
        patience = float(query.pop("connect_timeout", timeout)) or timeout
    except ValueError:
        raise InvalidArgument("The URL's connect_timeout must be a number of seconds.") from None
    address = url.set(drivername="postgresql", query={}).render_as_string(hide_password=False)
    return f"{address}?{urlencode(query)}" if query else address, patience
