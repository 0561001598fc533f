"""Notifying followers, in a statement of its own: a NOTIFY on a Citus worker would reach nobody."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from sessions.messages.message import now
from sessions.storage.clauses import Statement, int_param
from sessions.storage.driver import Runner
from sessions.storage.expressions import Announcement

_SKEW = 60_000_000  # microseconds by which this machine's clock may be ahead of the database's

notify = Statement(lambda: select(Announcement(int_param("session"), int_param("until"))))


def may_be_followed(until: int) -> bool:
    return until > now() - _SKEW


async def announce(db: Runner, changed: Iterable[Sequence[int]]) -> None:
    """`changed` has pairs of a session's key and its `followed_until`."""
    batch = [{"session": key, "until": at} for key, at in changed if may_be_followed(at)]
    await db.run(notify, batch)
