"""Reading many sessions at once: a page of them, their last messages, and their totals."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    ColumnElement,
    case,
    cast,
    func,
    or_,
    select,
    tuple_,
)

from sessions.log import rows
from sessions.log.rows import Row
from sessions.storage.catalog import LARGEST, UNSET, Unset, with_sources
from sessions.storage.clauses import (
    IN_NAMESPACE,
    IS_LIVE,
    ROW_COLUMNS,
    THIS_SESSION,
    Statement,
    constant,
    int_param,
    text_param,
)
from sessions.storage.driver import Runner
from sessions.storage.expressions import among, listed
from sessions.storage.statements import described, heads
from sessions.storage.tables import escape, events, sessions


class Place(NamedTuple):
    """A session's place in the list, which has the highest first."""

    active_at: int = LARGEST
    key: int = LARGEST


_LONGEST_PAGE = 64  # events

s, e = sessions.c, events.c


def _page(*conditions: ColumnElement[bool]) -> Statement:
    def build() -> ClauseElement:
        order = s.active_at.desc(), s.id.desc()
        # Only the keys are sorted, and the rest is read for the page alone.
        keys = (
            select(s.id)
            .where(IN_NAMESPACE, IS_LIVE, *conditions)
            .where(or_(text_param("agent_id").is_(None), s.agent_id == text_param("agent_id")))
            .where(tuple_(s.active_at, s.id) < tuple_(int_param("active_at"), int_param("key")))
            .order_by(*order)
            .limit(int_param("limit"))
            .correlate(None)
        )
        return described().where(s.id.in_(keys)).order_by(*order)

    return Statement(build)


_of_all = _page()
_of_user = _page(s.user_id == text_param("user_id"))
_of_nobody = _page(s.user_id.is_(None))


@Statement
def _last_messages() -> ClauseElement:
    """Walks back from each head, through rewinds and into a fork's ancestors."""
    start = s.id.label("listed"), s.id.label("session"), s.head.label("seq")
    first = select(*start, cast(constant(0), BigInteger).label("passed"))
    walk = first.where(among(s.id, "keys")).cte("walk", recursive=True)
    is_here = (e.session == walk.c.session) & (e.seq == walk.c.seq)
    # Given joins here, PostgreSQL may scan a whole table for each step.
    parent = select(e.parent).where(is_here).scalar_subquery()
    is_message = e.kind == constant(rows.MESSAGE)
    found = select(func.count()).where(is_here, is_message).scalar_subquery()
    ancestor = select(s.forked_from).where(s.id == walk.c.session).scalar_subquery()
    steps = walk.union_all(
        select(
            walk.c.listed,
            case((parent.is_(None), ancestor), else_=walk.c.session),
            func.coalesce(parent, walk.c.seq),
            walk.c.passed + found,
        ).where(
            walk.c.seq > constant(0),
            walk.c.session.is_not(None),
            walk.c.passed + found < int_param("count"),
        )
    )
    reached = (e.session == steps.c.session) & (e.seq == steps.c.seq)
    return select(steps.c.listed, *ROW_COLUMNS).join_from(steps, events, reached).where(is_message)


@Statement
def _page_or_parent() -> ClauseElement:
    """A session's parent, beside each of its own events in a range."""
    is_in_page = (e.session == s.id) & e.seq.between(int_param("first"), int_param("last"))
    found = select(s.id, s.forked_from, *ROW_COLUMNS)
    return found.outerjoin_from(sessions, events, is_in_page).where(THIS_SESSION)


@Statement
def _totals() -> ClauseElement:
    inherited = case((s.forked_from.is_(None), constant(0)), else_=s.source_seq)
    figures = func.count(), func.count(s.forked_from), func.sum(s.head - inherited)
    users = select(func.count(s.user_id.distinct())).where(IN_NAMESPACE, IS_LIVE).correlate(None)
    found = select(s.format, *figures, users.scalar_subquery())
    return found.where(IN_NAMESPACE, IS_LIVE).group_by(s.format)


async def page(
    db: Runner,
    namespace: str,
    user_id: str | Unset | None,
    agent_id: str | None,
    limit: int,
    after: Place,
) -> Sequence[Any]:
    """Rows for `catalog.info_of`."""
    values = {
        "namespace": namespace,
        "agent_id": agent_id and escape(agent_id),
        "limit": min(limit, LARGEST),
        **after._asdict(),
    }
    statement = _of_all if user_id is UNSET else _of_nobody
    if isinstance(user_id, str):
        statement, values["user_id"] = _of_user, escape(user_id)
    return await with_sources(db, await db.run(statement, [values]))


async def last_messages(db: Runner, keys: Collection[int], count: int) -> list[tuple[int, Row]]:
    """The last `count` of each session's branch with the session's key, newest first."""
    if db.is_distributed:
        return await _walked_back(db, keys, count)
    found = await db.run(_last_messages, [{"keys": listed(keys), "count": count}])
    return sorted([(key, Row(*row)) for key, *row in found], reverse=True)


async def _walked_back(db: Runner, keys: Collection[int], count: int) -> list[tuple[int, Row]]:
    """The walk of `_last_messages`, which no one shard can make, by growing pages."""
    starts = await db.run(heads, [{"keys": listed(keys)}])
    places = {key: (key, head) for key, head in starts if head}  # a session and a seq
    messages: dict[int, list[Row]] = {key: [] for key in places}
    size = count
    while places:
        asked = [{"session": s, "first": n - size + 1, "last": n} for s, n in set(places.values())]
        found = await db.run(_page_or_parent, asked)
        parents = {row[0]: row[1] for row in found}
        events = {(row[0], row[2]): Row(*row[2:]) for row in found if row[2]}
        for key, (session, seq) in list(places.items()):
            if (session, seq) not in events:
                session = parents.get(session) or 0
            while len(messages[key]) < count and (row := events.get((session, seq))):
                messages[key] += [row] if row.kind == rows.MESSAGE else []
                seq = row.parent
            places[key] = session, seq
            if not (session and seq and len(messages[key]) < count):
                del places[key]
        size = min(4 * size, _LONGEST_PAGE)
    return [(key, row) for key, own in messages.items() for row in own]


async def totals(db: Runner, namespace: str) -> list[Any]:
    """For each format: its name, its sessions, forks and events, and the users of all formats."""
    return await db.run(_totals, [{"namespace": namespace}])
