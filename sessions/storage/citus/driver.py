"""What a connection to Citus's coordinator does otherwise than one to a single PostgreSQL."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import Dialect
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.sql.compiler import SQLCompiler

from sessions.errors import Busy, StorageError
from sessions.storage.announcing import may_be_followed, notify
from sessions.storage.citus.routines import CALL_APPEND
from sessions.storage.driver import Claim, Lost
from sessions.storage.postgres.driver import Postgres

_PASSED_ON = "SET LOCAL synchronous_commit", "SET LOCAL lock_timeout"


class Citus(Postgres):
    is_distributed = True
    # Only a plain SET LOCAL reaches the workers, so this can't depend on their own settings.
    _settings = "SET LOCAL citus.propagate_set_commands = local; SET LOCAL synchronous_commit = on"

    def __init__(self, connection: AsyncConnection, raw: Any, timeout: float) -> None:
        super().__init__(connection, raw, timeout)
        self.dialect = distributed_dialect()

    async def join(self) -> None:
        await super().join()
        if await self.misses_newer_commits():
            raise StorageError(
                "On Citus, a write through using() needs READ COMMITTED: each worker takes its "
                "snapshot at another time, so a fork or an erasure could be missed. Nothing was "
                "saved."
            )

    async def _claim(self, claims: Sequence[Claim]) -> set[int]:
        [claim] = claims  # the writer sends each alone, so that none needs a second shard
        rows = [[None if each is None else str(each) for each in astuple(r)] for r in claim.rows]
        columns = zip(*rows, strict=True)
        [(followed_until,)] = await self._query(
            self.raw.fetch, CALL_APPEND, *claim.move, int(self._is_atomic), *columns
        )
        if followed_until is None:
            return set()
        if may_be_followed(followed_until):
            try:
                await self._run(notify, [{"session": claim.session, "until": followed_until}])
            except StorageError as error:  # it must not say that nothing was saved
                raise Lost("its followers could not be told") from error
        return {claim.session}

    async def _execute(self, script: str) -> None:
        """Citus passes a setting on by sending its whole script, so those go apart."""
        for _, statements in groupby(script.split("; "), lambda each: each.startswith(_PASSED_ON)):
            await super()._execute("; ".join(statements))

    def _translated(self, error: Any) -> StorageError:
        failure, state = super()._translated(error), getattr(error, "sqlstate", None)
        if state == "55006":
            return Busy(
                "A worker has yet to finish a two-phase commit, as happens for up to "
                "citus.recover_2pc_interval after it restarts. Nothing was saved. Retry."
            )
        # Citus has no code of its own for a worker that was lost while it committed.
        return Lost(str(error).partition("\n")[0]) if state == "XX000" else failure


@cache
def distributed_dialect() -> Dialect:
    """PostgreSQL's, as a class of its own, so that statements are compiled apart for a cluster."""
    from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg  # slow to import

    class Distributed(PGDialect_asyncpg):
        pass

    return Distributed(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


def is_distributed(compiler: SQLCompiler) -> bool:
    return compiler.dialect is distributed_dialect()
