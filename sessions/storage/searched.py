"""Reading what is to be searched: an owner's sessions, their events, and the messages found."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, ColumnElement, Select, func, or_, select

from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import decode
from sessions.messages.message import Message
from sessions.storage import attachments
from sessions.storage.clauses import (
    IN_NAMESPACE,
    ROW_COLUMNS,
    THIS_SESSION,
    Statement,
    Values,
    constant,
    int_param,
    is_at_or_below,
    namespace_values,
    of_kind,
    text_param,
)
from sessions.storage.driver import Runner
from sessions.storage.expressions import among, listed
from sessions.storage.tables import annotations, events, sessions

Version = tuple[int, int]  # a session's head and digest


class Listed(NamedTuple):
    """What a search needs of a session's own row."""

    key: int
    name: str  # as stored
    head: int
    forked_from: int | None
    source_seq: int
    deleted: int


s, e, a = sessions.c, events.c, annotations.c
_LISTED = s.id, s.name, s.head, s.forked_from, s.source_seq, s.deleted


def of_owner() -> ColumnElement[bool]:
    is_agents = or_(
        int_param("any_agent") == constant(1),
        s.agent_id.is_not_distinct_from(text_param("agent_id")),
    )
    return IN_NAMESPACE & (s.user_id == text_param("user_id")) & is_agents


@Statement
def _version_of_owner() -> ClauseElement:
    sums = func.sum(s.head), func.sum(s.digest % constant(2**40)), func.sum(s.id % constant(2**40))
    return select(*sums).where(of_owner(), s.id != int_param("session"))


def versioned_events() -> Select[*tuple[Any, ...]]:
    """A range of a session's own events, as `by_session` takes them."""
    found = select(e.session, s.head, s.digest, *ROW_COLUMNS)
    return found.join_from(sessions, events, e.session == s.id).where(
        THIS_SESSION,
        e.seq.between(int_param("first"), int_param("last")),
        e.seq <= s.head,  # those past it are of a deleted session, and about to go
    )


@Statement
def _messages() -> ClauseElement:
    found = select(e.session, *ROW_COLUMNS)
    return found.where(
        e.session == int_param("session"), among(e.seq, "seqs"), e.kind == constant(rows.MESSAGE)
    )


_sessions_below = Statement(lambda: select(*_LISTED).where(is_at_or_below(s.namespace)))
_sessions_of_owner = Statement(
    lambda: select(*_LISTED).where(of_owner()).order_by(s.created_at, s.id)
)
_rewinds_of_owner = Statement(
    lambda: (
        select(e.session, e.seq, e.parent)
        .join_from(sessions, events, e.session == s.id)
        .where(of_owner(), of_kind(rows.REWIND))
    )
)
_annotations = Statement(
    lambda: select(a.session, a.seq, a.metadata).where(
        a.session == int_param("session"), among(a.seq, "seqs")
    )
)
_events = Statement(versioned_events)


async def sessions_of(db: Runner, owner: Values) -> list[Listed]:
    """Oldest first. `owner` has the namespace, user_id and agent_id as stored, and any_agent."""
    return list(map(Listed._make, await db.run(_sessions_of_owner, [owner])))


async def version_of(db: Runner, owner: Values, but_for: int) -> tuple[int, ...]:
    """Numbers that change with any of an owner's sessions but one."""
    return tuple((await db.run(_version_of_owner, [{**owner, "session": but_for}]))[0])


async def rewinds_of(db: Runner, owner: Values) -> list[tuple[int, int, int]]:
    """Each with its session, its seq and its parent."""
    return await db.run(_rewinds_of_owner, [owner])


async def sessions_below(db: Runner, namespace: str) -> list[Listed]:
    found = await db.run(_sessions_below, [namespace_values(namespace)])
    return list(map(Listed._make, found))


async def events_in(
    db: Runner, pieces: Iterable[tuple[int, int, int]]
) -> tuple[dict[int, list[Row]], dict[int, Version]]:
    """For ranges of sessions' own seqs: each session's events, and its version before them."""
    batch = [{"session": key, "first": first, "last": last} for key, first, last in pieces]
    return by_session(await db.run(_events, batch))


def by_session(read: Iterable[Any]) -> tuple[dict[int, list[Row]], dict[int, Version]]:
    found: dict[int, list[Row]] = {}
    versions: dict[int, Version] = {}
    for key, head, seen, *row in read:
        found.setdefault(key, []).append(Row(*row))
        versions.setdefault(key, (head, seen))
    return {key: sorted(each) for key, each in found.items()}, versions


async def messages_in(
    db: Runner, pieces: Iterable[tuple[int, int, int]]
) -> dict[tuple[int, int], Message]:
    """The messages that haven't been erased, by session and seq."""
    seqs = defaultdict[int, list[int]](list)
    for key, first, last in pieces:
        seqs[key] += range(first, last + 1)
    batch = [{"session": key, "seqs": listed(own)} for key, own in seqs.items()]
    found = await db.run(_messages, batch)
    messages = [(row[0], rows.message_of(Row(*row[1:]))) for row in found]
    return {(key, each.seq): each for key, each in messages if not each.erased}


async def annotated(db: Runner, asked: Sequence[tuple[Sequence[int], Message]]) -> list[Message]:
    """Each message with its metadata as last updated, by the last of some sessions that did."""
    seqs = defaultdict(list)
    for keys, message in asked:
        for key in keys:
            seqs[key].append(message.seq)
    batch = [{"session": key, "seqs": listed(own)} for key, own in seqs.items()]
    found = await db.run(_annotations, batch)
    newer = {(key, seq): text for key, seq, text in found}
    messages = []
    for keys, message in asked:
        if texts := [newer[key, message.seq] for key in keys if (key, message.seq) in newer]:
            message = message.with_extra(metadata=decode(texts[-1]))
        messages.append(message)
    return await attachments.filled(db, messages)
