"""Reading the events that may have a usage, without their messages."""

from collections.abc import AsyncIterator, Sequence

from sqlalchemy import ClauseElement, case, or_, select

from sessions.log import rows
from sessions.storage import statements
from sessions.storage.catalog import UNSET, Unset
from sessions.storage.clauses import IN_NAMESPACE, Statement, constant, int_param, text_param
from sessions.storage.driver import Runner
from sessions.storage.expressions import among, listed
from sessions.storage.tables import escape, events, sessions

_SESSIONS_AT_ONCE = 200
_FIRST_EVENTS, _LATER_EVENTS = 256, 4_096  # of each session, in one query

s, e = sessions.c, events.c
# With the deleted sessions whose events a fork still shows.
_keys = select(s.id).where(IN_NAMESPACE)
_of_all = Statement(lambda: _keys)
_of_user = Statement(lambda: _keys.where(s.user_id == text_param("user_id")))
_of_nobody = Statement(lambda: _keys.where(s.user_id.is_(None)))


@Statement
def _billed() -> ClauseElement:
    has_summary = or_(e.kind == constant(rows.CHECKPOINT), e.kind == constant(rows.REWIND))
    return select(e.kind, e.created_at, case((has_summary, e.body)), e.extra).where(
        among(e.session, "keys"),
        e.seq.between(int_param("first"), int_param("last")),
        e.created_at >= int_param("since"),
        or_(has_summary, (e.kind == constant(rows.MESSAGE)) & e.extra.is_not(None)),
    )


async def keys_of(db: Runner, namespace: str, user_id: str | Unset | None) -> list[int]:
    asked, statement = {"namespace": namespace}, _of_all if user_id is UNSET else _of_nobody
    if isinstance(user_id, str):
        statement, asked["user_id"] = _of_user, escape(user_id)
    return [key for (key,) in await db.run(statement, [asked])]


async def billed_events(
    db: Runner, keys: Sequence[int], since: int
) -> AsyncIterator[list[tuple[int, int, str]]]:
    """Pages of these sessions' own events: each one's kind, time, and the JSON with its usage."""
    for at in range(0, len(keys), _SESSIONS_AT_ONCE):
        heads = await db.run(
            statements.heads, [{"keys": listed(keys[at : at + _SESSIONS_AT_ONCE])}]
        )
        ranges = [(listed(key for key, _ in heads), 1, _FIRST_EVENTS)] + [
            (str(key), first, first + _LATER_EVENTS - 1)
            for key, head in heads
            for first in range(_FIRST_EVENTS + 1, head + 1, _LATER_EVENTS)
        ]
        for some, first, last in ranges:
            asked = {"keys": some, "first": first, "last": last, "since": since}
            if page := await db.run(_billed, [asked]):
                yield [(kind, time, body or extra or "{}") for kind, time, body, extra in page]
