"""PostgreSQL, through asyncpg."""

from collections.abc import Awaitable, Sequence
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import URL
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from sessions.errors import Busy, StorageError
from sessions.storage.driver import Claim, Driver, Duplicate, Lost
from sessions.storage.statements import Statement, Values

_GRACE = 5  # seconds, so that the server's own timeouts come before ours
_DURABLE = (
    "CASE current_setting('synchronous_commit') WHEN 'off' "
    "THEN set_config('synchronous_commit', 'on', true) ELSE '' END"
)
_COLUMNS = "session, seq, parent, kind, version, format, created_at, name, outline, extra, body"
_TYPES = ("int8", "int8", "int2", "int2", "int2", "int8", "text", "text", "text", "text")
_APPEND_ONE = f"""
WITH won AS (
    UPDATE sessions_sessions SET head = $5, active_at = $4
    WHERE id = (
        SELECT id FROM sessions_sessions WHERE id = $1 AND head = $2 AND erasures = $3
        FOR UPDATE SKIP LOCKED
    )
    RETURNING id
)
INSERT INTO sessions_events ({_COLUMNS})
SELECT id, {", ".join(f"${at}::{type}" for at, type in enumerate(_TYPES, 5))} FROM won
RETURNING session, {_DURABLE}
"""
_APPEND_MANY = f"""
WITH held AS (
    SELECT s.id, claim.new_head
    FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[])
        AS claim (id, head, erasures, new_head),
    LATERAL (
        SELECT id FROM sessions_sessions
        WHERE id = claim.id AND head = claim.head AND erasures = claim.erasures
        FOR UPDATE SKIP LOCKED
    ) AS s
), won AS (
    UPDATE sessions_sessions SET head = held.new_head, active_at = $5 FROM held
    WHERE sessions_sessions.id = held.id AND sessions_sessions.id = ANY($1)
    RETURNING held.id
), added AS (
    INSERT INTO sessions_events ({_COLUMNS})
    SELECT * FROM unnest($6::int8[], {", ".join(f"${n}::{t}[]" for n, t in enumerate(_TYPES, 7))})
        AS event ({_COLUMNS})
    WHERE session IN (SELECT id FROM won)
)
SELECT id, {_DURABLE} FROM won
"""


def make_engine(url: URL, *, timeout: float, **pool: Any) -> AsyncEngine:
    import asyncpg

    # asyncpg reads libpq's spelling of the options, so the others' are translated or left out.
    query = {"sslmode" if key == "ssl" else key: value for key, value in url.query.items()}
    patience = float(str(query.pop("connect_timeout", timeout))) or timeout
    for foreign in ("pgbouncer", "prepared_statement_cache_size"):
        query.pop(foreign, None)
    address = url.set(drivername="postgresql", query={}).render_as_string(hide_password=False)
    dsn = f"{address}?{urlencode(query, doseq=True)}" if query else address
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
        "postgresql+asyncpg://", connect_args={"async_creator_fn": connect, **unnamed}, **pool
    )


class Postgres(Driver):
    table_exists = "SELECT 1 WHERE to_regclass('{}') IS NOT NULL"

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        sql, arguments = statement.bind(self.dialect, batch)
        if len(arguments) == 1:
            return await self._fetch(sql, *arguments[0])
        return await self._guarded(
            self.raw.fetchmany(sql, arguments, timeout=self.timeout + _GRACE)
        )

    async def sql(self, text: str) -> list[Any]:
        return await self._fetch(text)

    async def append(self, claims: Sequence[Claim], now: int) -> set[int]:
        if len(claims) == 1 and len(claims[0].rows) == 1:
            session, head, erasures, [row] = claims[0]
            won = await self._fetch(_APPEND_ONE, session, head, erasures, now, *row)
        else:
            heads = zip(*[(*claim[:3], claim.rows[-1].seq) for claim in claims], strict=True)
            columns = zip(*[(c.session, *row) for c in claims for row in c.rows], strict=True)
            won = await self._fetch(_APPEND_MANY, *heads, now, *columns)
        return {row[0] for row in won}

    async def begin(self) -> None:
        milliseconds = min(int(self.timeout * 1000) + 1, 2**30)
        await self._execute(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {milliseconds}; "
            # A writer that vanishes must not keep its session locked.
            f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds + 60_000}; "
            f"SELECT {_DURABLE}"
        )

    async def join(self) -> None:
        if not self.raw.is_in_transaction():  # SQLAlchemy begins only at its first statement
            await self._guarded(self.connection.exec_driver_sql("SELECT 1"))

    async def end(self, *, commit: bool) -> None:
        await self._execute("COMMIT" if commit else "ROLLBACK")

    async def _execute(self, script: str) -> None:
        await self._guarded(self.raw.execute(script, timeout=self.timeout + _GRACE))

    async def _fetch(self, sql: str, *arguments: Any) -> list[Any]:
        return await self._guarded(self.raw.fetch(sql, *arguments, timeout=self.timeout + _GRACE))

    async def _guarded(self, work: Awaitable[Any]) -> list[Any]:
        try:
            rows: list[Any] = await work
            return rows
        except Exception as error:
            if isinstance(error, TimeoutError):
                self.raw.terminate()
            raise translated(error, broken=self.raw.is_closed()) from error


def translated(error: BaseException, *, broken: bool = False) -> StorageError:
    error = getattr(error, "orig", None) or error
    state = getattr(error, "sqlstate", None) or ""
    # Only the first line: the details after it can quote a row.
    cause = str(error).partition("\n")[0] or type(error).__name__
    if broken or isinstance(error, OSError) or state.startswith(("08", "57P")):
        return Lost(
            f"The connection to PostgreSQL failed ({cause}). A write may have been committed: "
            "retry an append with the same key."
        )
    if state in ("55P03", "40P01", "40001"):
        return Busy(f"PostgreSQL could not get a lock ({cause}). Nothing was saved. Retry.")
    if state == "23505":
        return Duplicate(f"PostgreSQL refused a write: {cause}.")
    return StorageError(f"PostgreSQL failed: {cause}. Nothing was saved.")
