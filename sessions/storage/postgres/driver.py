"""PostgreSQL, through asyncpg."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import astuple, replace
from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.errors import Busy, StorageError
from sessions.storage.clauses import Statement, Values
from sessions.storage.driver import (
    COLUMNS,
    Claim,
    Collided,
    Driver,
    Duplicate,
    Lost,
    Read,
    ReadOnly,
)
from sessions.storage.postgres import encodings, joined_reads
from sessions.storage.tables import events

_ROWS_WORTH_A_COPY = 256
_GRACE = 5  # seconds, so that the server's own timeouts come before ours
# An expression that makes this transaction wait for the disk, even if the server would not.
DURABLE = (
    "CASE current_setting('synchronous_commit') WHEN 'off' "
    "THEN set_config('synchronous_commit', 'on', true) ELSE '' END"
)
CLOCK = "(date_part('epoch', statement_timestamp()) * 1e6)::int8"
_CHANNEL = "sessions"
_COLUMNS = ", ".join(COLUMNS)
COLUMN_TYPES = (
    "int8",
    "int8",
    "int8",
    "int2",
    "int2",
    "int2",
    "int8",
    "text",
    "text",
    "text",
    "text",
)


def announcement(key: str, followed_until: str) -> str:
    """An expression that notifies only if someone follows, since that makes commits take turns."""
    notify = f"pg_notify('{_CHANNEL}', ({key})::text)::text"
    return f"CASE WHEN {followed_until} > {CLOCK} THEN {notify} END"


def _arrays(first: int, types: Sequence[str]) -> str:
    """Array parameters, in subqueries. If the planner saw their lengths, it would replan."""
    return ", ".join(f"(SELECT ${at}::{type}[])" for at, type in enumerate(types, first))


# Both statements move each claimed session's head if its claim holds, then insert its rows. They
# pass over a locked session, so that it holds up no other. The first is for a lone row, the usual
# case, which it stores a sixth quicker. The second also passes over a session that repeats a key,
# since that would fail the statement for every session in it.
_APPEND_ROW = f"""
WITH held AS (
    UPDATE sessions_sessions SET head = $4, digest = $5, active_at = greatest(active_at, $6)
    WHERE id = (
        SELECT id FROM sessions_sessions WHERE id = $1 AND head = $2 AND digest = $3
            AND has_drafts <= $17
        FOR UPDATE SKIP LOCKED
    )
    RETURNING id, {announcement("id", "followed_until")}
)
INSERT INTO {events.name} ({_COLUMNS})
SELECT id, {", ".join(f"${at}::{type}" for at, type in enumerate(COLUMN_TYPES[1:], 7))} FROM held
RETURNING session, {DURABLE}
"""
_APPEND = f"""
WITH event AS (
    SELECT * FROM unnest({_arrays(7, COLUMN_TYPES)}) AS event ({_COLUMNS})
), repeating AS (
    SELECT event.session FROM event, LATERAL (
        SELECT FROM {events.name}
        WHERE session = event.session AND kind = 0 AND name = event.name LIMIT 1
    ) AS earlier
    WHERE event.kind = 0 AND event.name IS NOT NULL
), held AS (
    UPDATE sessions_sessions SET head = claim.new_head, digest = claim.new_digest,
        active_at = greatest(active_at, claim.time)
    FROM unnest({_arrays(1, ["int8"] * 6)}) AS claim (id, head, digest, new_head, new_digest, time),
    LATERAL (
        SELECT id FROM sessions_sessions
        WHERE id = claim.id AND head = claim.head AND digest = claim.digest AND has_drafts <= $18
        FOR UPDATE SKIP LOCKED
    ) AS locked
    WHERE sessions_sessions.id = locked.id
        AND sessions_sessions.id = ANY({_arrays(1, ["int8"])}::int8[])
        AND claim.id NOT IN (SELECT session FROM repeating)
    RETURNING locked.id, {announcement("locked.id", "followed_until")}
), added AS (
    INSERT INTO {events.name} ({_COLUMNS})
    SELECT * FROM event WHERE session IN (SELECT id FROM held)
)
SELECT id, {DURABLE} FROM held
"""


class Postgres(Driver):
    _usual_lock_timeout = "0"  # in the application's transaction
    _settings = f"SELECT {DURABLE}"  # of each transaction

    def __init__(self, connection: AsyncConnection, raw: Any, timeout: float) -> None:
        super().__init__(connection, raw, timeout)
        self._patience = timeout + _GRACE
        self._holds_any_text = raw.get_settings().server_encoding in ("UTF8", "SQL_ASCII")

    @property
    def in_transaction(self) -> bool:
        return bool(self.raw.is_in_transaction())

    async def _run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        sql, arguments = statement.bind(self.dialect, batch)
        if len(arguments) == 1:
            return await self._query(self.raw.fetch, sql, *arguments[0])
        return await self._query(self.raw.fetchmany, sql, arguments)

    async def _run_together(self, reads: Sequence[Read]) -> list[list[Any]]:
        bound = [statement.bind(self.dialect, [values]) for statement, values in reads]
        sql = joined_reads.joined(tuple([sql for sql, _ in bound]))
        given = [argument for _, [arguments] in bound for argument in arguments]
        rows = await self._query(self.raw.fetch, sql, *given)
        return joined_reads.parted(rows, [statement.width for statement, _ in reads])

    async def sql(self, text: str) -> list[Any]:
        return await self._query(self.raw.fetch, text)

    async def append(self, claims: Sequence[Claim]) -> set[int]:
        if len(claims) == 1 and self._is_atomic and len(claims[0].rows) > _ROWS_WORTH_A_COPY:
            return await self._copy(claims[0])
        return await self._claim(claims)

    async def _claim(self, claims: Sequence[Claim]) -> set[int]:
        moves = [claim.move for claim in claims]
        rows = [(claim.session, *astuple(row)) for claim in claims for row in claim.rows]
        is_locked = int(self._is_atomic)
        if len(rows) == 1:
            held = await self._query(
                self.raw.fetch, _APPEND_ROW, *moves[0], *rows[0][1:], is_locked
            )
        else:
            held = await self._query(
                self.raw.fetch,
                _APPEND,
                *zip(*moves, strict=True),
                *zip(*rows, strict=True),
                is_locked,
            )
        return {row[0] for row in held}

    async def _copy(self, claim: Claim) -> set[int]:
        """COPY is quicker than an INSERT for many rows, but needs a transaction around it."""
        session, rows = claim.session, claim.rows
        if not await self.append([replace(claim, rows=rows[-1:])]):
            return set()
        records = self._storable([(session, *astuple(row)) for row in rows[:-1]])
        await self._guarded(
            self.raw.copy_records_to_table(
                events.name, records=records, columns=COLUMNS, timeout=self._patience
            )
        )
        return {session}

    async def join(self) -> None:
        # This also makes SQLAlchemy send its BEGIN, which waits for the first statement.
        shown = await self._guarded(self.connection.exec_driver_sql("SHOW lock_timeout"))
        [(self._usual_lock_timeout,)] = shown
        self._is_joined = self.in_transaction

    async def listen(self, on_change: Callable[[int], None], on_end: Callable[[], None]) -> bool:
        # A pooler announces a process id of its own making, and a standby takes no listeners.
        is_direct = f"pg_backend_pid() = {self.raw.get_server_pid():d}"
        shown = f"SELECT WHERE {is_direct} AND NOT pg_is_in_recovery()"
        if not await self.sql(shown):
            return False

        def heard(_connection: object, _pid: int, _channel: str, payload: str) -> None:
            if payload.isdecimal():
                on_change(int(payload))

        self.raw.add_termination_listener(lambda _: on_end())
        await self._guarded(self.raw.add_listener(_CHANNEL, heard))
        return True

    async def misses_newer_commits(self) -> bool:
        if not self._is_joined:  # our own transactions are READ COMMITTED
            return False
        [(level,)] = await self.sql("SHOW transaction_isolation")
        return level in ("repeatable read", "serializable")

    async def _begin(self) -> None:
        milliseconds = int(self.timeout * 1000) + 1
        opening = "SAVEPOINT sessions"
        if not self._is_joined:  # a writer that vanishes must not keep its session locked
            opening = (
                "BEGIN ISOLATION LEVEL READ COMMITTED; "
                f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds + 60_000}"
            )
        try:
            await self._execute(
                f"{opening}; {self._settings}; SET LOCAL lock_timeout = {milliseconds}"
            )
        except StorageError:
            self.is_broken = True  # it may be left in a failed transaction
            raise

    async def _end(self, *, commit: bool) -> None:
        if not self._is_joined:
            await self._execute("COMMIT" if commit else "ROLLBACK")
        elif commit:
            usual = self._usual_lock_timeout
            await self._execute(f"SET LOCAL lock_timeout = '{usual}'; RELEASE sessions")
        else:
            await self._execute("ROLLBACK TO sessions; RELEASE sessions")

    def drop(self) -> None:
        with suppress(RuntimeError):  # from a closed loop, once the server has been told
            self.raw.terminate()

    async def _execute(self, script: str) -> None:
        await self._guarded(self.raw.execute(script, timeout=self._patience))

    async def _query(
        self, fetch: Callable[..., Awaitable[Any]], sql: str, *given: Any
    ) -> list[Any]:
        rows = await self._guarded(fetch(sql, *self._storable(given), timeout=self._patience))
        return rows if self._holds_any_text else encodings.unescaped(rows)

    def _storable(self, values: Any) -> Any:
        return values if self._holds_any_text else encodings.escaped(values)

    async def _guarded(self, work: Awaitable[Any]) -> list[Any]:
        try:
            rows: list[Any] = await work
            return rows
        except Exception as error:
            if isinstance(error, TimeoutError):
                self.raw.terminate()
            failure = self._translated(getattr(error, "orig", None) or error)
            self.is_broken |= isinstance(failure, Lost)
            raise failure from error

    def _translated(self, error: Any) -> StorageError:
        return _translated(error, self.raw.is_closed())


def _translated(error: Any, is_closed: bool) -> StorageError:
    if state := getattr(error, "sqlstate", None) or "":
        error.detail = None  # it can quote a row, and would do so in a traceback
    cause = str(error).partition("\n")[0] or type(error).__name__
    if is_closed or isinstance(error, OSError) or state.startswith(("08", "57P")):
        return Lost(cause)
    if state in ("40P01", "40001"):
        return Collided(f"PostgreSQL undid a write ({cause}). Nothing was saved. Retry.")
    if state == "55P03":
        return Busy(
            "Another writer held the session for longer than the timeout. Nothing was saved. "
            "Retry, or give the Store a longer timeout."
        )
    if state == "23505":
        return Duplicate(f"PostgreSQL refused a write: {cause}.")
    if state == "0A000":  # what Citus says to a statement that was written for one server
        cause += ". If the database was distributed after this Store opened, restart the process"
    kind = ReadOnly if state == "25006" else StorageError
    return kind(f"PostgreSQL failed: {cause}. Nothing was saved.")
