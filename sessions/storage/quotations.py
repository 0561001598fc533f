"""What memory chose for each turn, as references to messages."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ClauseElement, delete, or_, select

from sessions.log import rows
from sessions.log.branches import Branches, Span
from sessions.storage import statements
from sessions.storage.catalog import Record
from sessions.storage.driver import Runner
from sessions.storage.statements import Statement, constant, insert_into, int_param
from sessions.storage.tables import events, quotations, sessions, unescape

NOTHING = "[]"  # the references of a turn for which nothing was found
_LOOK_BACK = 32  # quotations, to find the newest that is on the branch


class Stored(NamedTuple):
    seq: int  # of the user's message or, if that wasn't stored yet, the next that was free
    asked: int  # 16 bits of a checksum of its text, to tell whether that message did come
    refs: str


class Live(NamedTuple):
    name: str
    head: int
    branches: Branches  # from its own rewinds, which are all that can have come since it was quoted


q, s, e = quotations.c, sessions.c, events.c
_within = (q.session == int_param("session")) & q.seq.between(int_param("first"), int_param("last"))

drop_between = Statement(lambda: delete(quotations).where(_within))
_add = Statement(lambda: insert_into(quotations))


@Statement
def _newest() -> ClauseElement:
    found = select(quotations).where(_within, or_(q.seq >= int_param("near"), q.refs != NOTHING))
    return found.order_by(q.seq.desc()).limit(constant(_LOOK_BACK))


@Statement
def _rewinds() -> ClauseElement:
    """A live session's name and head, with each of its own rewinds."""
    is_rewind = (e.kind != constant(rows.MESSAGE)) & (e.kind == constant(rows.REWIND))
    found = select(s.id, s.name, s.head, e.seq, e.parent)
    found = found.outerjoin_from(sessions, events, (e.session == s.id) & is_rewind)
    return found.where(s.id == int_param("session"), s.deleted == constant(0))


async def newest(db: Runner, record: Record, first: int, near: int, last: int) -> list[Stored]:
    """Those from `first` to `last`, newest first. Before `near`, only those with references."""
    asked = [
        {"session": owner, "first": first, "last": min(last, end), "near": near}
        for owner, end in zip(record.owners, record.ends, strict=True)
        if end >= first
    ]
    # A fork may choose for a turn that it inherited, and its choice comes before its ancestors'.
    found = sorted(
        await db.run(_newest, asked), key=lambda row: (row[1], record.owners.index(row[0]))
    )
    return [Stored(*row[1:]) for row in reversed(found)]


async def add(db: Runner, record: Record, new: Stored) -> Stored:
    """In a transaction. If another process chose for this turn first, its choice is returned."""
    own = {"session": record.key, "first": new.seq, "last": new.seq, "near": new.seq}
    if await db.run(statements.lock, [own]):
        for _, *row in await db.run(_newest, [own]):
            if (first := Stored(*row)).asked == new.asked:
                return first
            await db.run(drop_between, [own])  # for a message that never came
        await db.run(_add, [{**own, **new._asdict()}])
    return new


async def live(db: Runner, keys: Collection[int]) -> dict[int, Live]:
    """Those of these sessions that have not been deleted."""
    found = await db.run(_rewinds, [{"session": key} for key in keys]) if keys else ()
    rewinds: defaultdict[tuple[int, str, int], list[Span]] = defaultdict(list)
    for key, name, head, seq, parent in found:
        rewinds[key, name, head] += [(seq, parent)] if seq else []
    return {
        key: Live(unescape(name), head, Branches(own)) for (key, name, head), own in rewinds.items()
    }
