"""What memory chose for each turn, as references to messages."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ClauseElement, delete, or_, select

from sessions.log import rows
from sessions.log.branches import Branches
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


async def still_shown(db: Runner, asked: Sequence[tuple[int, int]]) -> dict[tuple[int, int], str]:
    """Of these pairs of a session and a seq, those on its branch, each with the session's name."""
    keys = {key for key, _ in asked}
    found: Iterable[tuple[int, str, int, int, int]] = (
        await db.run(_rewinds, [{"session": key} for key in keys]) if keys else ()
    )
    live: dict[int, tuple[str, int, list[tuple[int, int]]]] = {}
    for key, name, head, seq, parent in found:
        live.setdefault(key, (unescape(name), head, []))[2].extend([(seq, parent)] if seq else [])
    branches = {key: Branches(rewinds) for key, (_, _, rewinds) in live.items()}
    return {
        (key, seq): live[key][0]
        for key, seq in asked
        if key in live and branches[key].leads_to(seq, live[key][1])
    }
