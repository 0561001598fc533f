"""Reading a log's shape, and then any of its messages, each in one statement."""

from collections.abc import Collection

from sqlalchemy import ClauseElement, null, select, union_all

from sessions.errors import SessionNotFound
from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import decode
from sessions.messages.message import Message
from sessions.storage.catalog import Record
from sessions.storage.clauses import (
    IS_LIVE,
    ROW_COLUMNS,
    THIS_SESSION,
    Statement,
    constant,
    int_param,
    of_kind,
)
from sessions.storage.driver import Runner
from sessions.storage.expressions import among, listed
from sessions.storage.tables import annotations, events, sessions

s, e, a = sessions.c, events.c, annotations.c
_in_family = among(e.session, "owners")


@Statement
def _turning_points() -> ClauseElement:
    """The pins, the rewinds, and one row with no session that holds the head."""
    columns = e.session, e.seq, e.parent
    is_live = THIS_SESSION & IS_LIVE
    return union_all(
        select(*columns, e.body).where(_in_family, of_kind(rows.PIN)),
        select(*columns, null()).where(_in_family, of_kind(rows.REWIND)),
        select(null(), s.head, null(), null()).where(is_live),
    )


@Statement
def _other_events() -> ClauseElement:
    is_other = e.kind != constant(rows.MESSAGE)
    return select(e.session, e.seq).where(_in_family, is_other, e.seq >= int_param("first"))


@Statement
def _messages() -> ClauseElement:
    # In a subquery, which a cluster reads first: a fork's annotation is not on its event's shard.
    own = select(annotations).where(among(a.session, "owners"), among(a.seq, "seqs")).subquery()
    found = select(e.session, *own.c, *ROW_COLUMNS)
    found = found.outerjoin_from(events, own, own.c.seq == e.seq)
    return found.where(_in_family, among(e.seq, "seqs"))


async def turning_points(
    db: Runner, log: Record
) -> tuple[int, list[tuple[int, int]], list[tuple[int, str]]]:
    """The head, each rewind's seq and target, and each pin's seq and body."""
    found = await db.run(_turning_points, [{"owners": listed(log.owners), "session": log.key}])
    heads = [seq for session, seq, _, _ in found if session is None]
    if not heads:
        raise SessionNotFound(log.name)
    own = sorted(tuple(row[1:]) for row in found if row[0] == log.owner_of(row[1]))
    rewinds = [(seq, parent) for seq, parent, body in own if not body]
    return heads[0], rewinds, [(seq, body) for seq, _, body in own if body]


async def other_events(db: Runner, log: Record, first: int) -> set[int]:
    """The seqs from `first` on that are not of messages."""
    found = await db.run(_other_events, [{"owners": listed(log.owners), "first": first}])
    return {seq for session, seq in found if session == log.owner_of(seq)}


async def messages(db: Runner, log: Record, seqs: Collection[int]) -> dict[int, Message]:
    """With their metadata as last updated, and without their attachments' bytes."""
    found = await db.run(_messages, [{"owners": listed(log.owners), "seqs": listed(seqs)}])
    depth = {owner: at for at, owner in enumerate(log.owners)}
    by_seq: dict[int, Message] = {}
    # A fork's metadata for an inherited message overrides its ancestors'.
    found = sorted(found, key=lambda row: depth.get(row[1], -1))
    for session, annotator, _, metadata, *columns in found:
        if session == log.owner_of(seq := columns[0]):
            message = by_seq.get(seq) or rows.message_of(Row(*columns))
            applies = annotator and depth[annotator] >= depth[session]
            by_seq[seq] = message.with_extra(metadata=decode(metadata)) if applies else message
    if len(by_seq) < len(seqs):
        raise SessionNotFound(log.name)  # deleted since its head was read
    return by_seq
