"""Waiting out a cluster's half-visible commits.

Citus commits a transaction on each worker in turn, so a reader may see its rows on one and not yet
on another. It is then prepared on all the rest. So whoever has seen one part, and needs another,
waits for the transactions that are prepared at that moment.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from sqlalchemy import Boolean, func, select

from sessions.storage.clauses import Statement
from sessions.storage.expressions import among, listed
from sessions.storage.tables import sessions

if TYPE_CHECKING:
    from sessions.storage.driver import Runner

_waiting = select(sessions.c.id).where(~func.sessions_settle(type_=Boolean))
_everywhere = Statement(lambda: _waiting)
_beside = Statement(lambda: _waiting.where(among(sessions.c.id, "keys")))


async def settle(db: "Runner", keys: Collection[int] | None = None) -> None:
    """Wait on the workers that hold these values of a distribution column, or on all workers."""
    if db.is_distributed and keys is None:
        await db.run(_everywhere, [{}])
    elif db.is_distributed and keys:
        await db.run(_beside, [{"keys": listed(keys)}])
