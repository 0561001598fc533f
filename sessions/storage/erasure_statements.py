"""The statements of erasure. Unlike the others, they also see the rows of deleted sessions."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from sqlalchemy import ClauseElement, Table, case, delete, exists, func, null, or_, select, update

from sessions.log import digest, rows
from sessions.log.rows import Row
from sessions.storage.clauses import (
    IN_NAMESPACE,
    THIS_SESSION,
    Statement,
    Values,
    constant,
    in_range,
    insert_into,
    int_param,
    text_param,
)
from sessions.storage.expressions import among, greatest
from sessions.storage.sealing.columns import Sealed, as_stored, param_for
from sessions.storage.tables import BY_SEQ, events, search_index, sessions, sources


class Deleted(IntEnum):
    """A deleted session's row stays, hidden, while a fork or rollover of it does. It is stored."""

    NO = 0
    KEEPING = 1  # its forks and rollovers still show its text
    WHOLLY = 2  # its rollovers were emptied of its text
    UNNEEDED = 3  # it has no heir, and goes once its events have been deleted


class Relation(IntEnum):
    """What an event holds of its sources. It is stored."""

    TEXT = 0  # anything, so it is erased whole
    CARRIED = 1  # the same, in a rollover's copy or summary
    CARRIED_SYSTEM = 2  # a rollover's copy of a system message
    CLIP = 3  # a checkpoint's excerpt of one result
    ERROR = 4  # a compressor's error, in a checkpoint
    WAITING_CALL = 5  # a tool call, in a record that Pydantic AI's adapter of release 0.1 wrote
    COPY = 6  # the same payload, as when an adapter has had to move a message


COPIED = (Relation.CARRIED, Relation.CARRIED_SYSTEM, Relation.COPY)  # a redaction goes up these


class Source(NamedTuple):
    """Event `seq` of session `holder` was made from events `first` to `last` of `session`."""

    session: int
    holder: int
    seq: int
    relation: int
    first: int
    last: int


class Relative(NamedTuple):
    """A session's place in its family."""

    id: int
    forked_from: int | None
    rolled_from: int | None
    source_seq: int
    head: int
    active_at: int
    deleted: int
    has_sources: int
    metadata: str  # as stored
    data_key: int | None
    plain_through: int | None
    namespace: str
    user_id: str | None
    name: str  # as stored
    in_names: int

    @property
    def parent(self) -> int | None:
        return self.forked_from or self.rolled_from


s, e, i, o = sessions.c, events.c, search_index.c, sources.c
_key = int_param("session")
_relative = [as_stored(s.metadata) if name == "metadata" else s[name] for name in Relative._fields]
_change = update(sessions).where(THIS_SESSION)
_of_event = (o.holder == _key) & (o.seq == int_param("seq"))
_new_digest = int_param("new_digest") + case(
    (s.data_key.is_(None), constant(0)), else_=constant(digest.SEALED)
)

# Sessions

relative = Statement(lambda: select(*_relative).where(THIS_SESSION))
lock = Statement(lambda: _change.values(head=s.head).returning(*_relative))
heirs = Statement(
    lambda: select(*_relative).where(
        or_(among(s.forked_from, "keys"), among(s.rolled_from, "keys"))
    )
)
ids_of_user = Statement(
    lambda: select(s.id).where(IN_NAMESPACE, s.user_id == text_param("user_id"))
)
idle_ids = Statement(
    lambda: (
        select(s.id)
        .where(IN_NAMESPACE, s.active_at < int_param("before"))
        .order_by(s.created_at.desc())
    )
)
note_sources = Statement(lambda: _change.values(has_sources=constant(1)))
begin_erasing = Statement(lambda: _change.values(erasing=constant(1)))
end_erasing = Statement(
    lambda: _change.values(
        erasing=constant(0),
        erasures=s.erasures + constant(1),
        erased_through=s.head,
        digest=_new_digest,
    )
)
renew_digest = Statement(lambda: _change.values(digest=_new_digest))
hide = Statement(
    lambda: _change.values(deleted=int_param("how"), name=text_param("new_name"), metadata="{}")
)
shorten = Statement(lambda: _change.values(head=int_param("new_head")))
detach = Statement(
    lambda: _change.values(
        deleted=constant(Deleted.UNNEEDED), forked_from=null(), rolled_from=null()
    )
)
stop_erasing = Statement(lambda: _change.values(erasing=constant(0)))
drop_state = Statement(lambda: _change.values(state="{}"))
set_state = Statement(lambda: _change.values(state=param_for(s.state, "text", adopts=False)))
set_stored_state = Statement(lambda: _change.values(state=text_param("text")))
set_stored_metadata = Statement(lambda: _change.values(metadata=text_param("text")))
drop_session = Statement(lambda: delete(sessions).where(THIS_SESSION))


def hiding(keys: Iterable[int], how: int) -> list[Values]:
    """The values for `hide`. Their ids are free again, as `escape` never gives such a name."""
    return [{"session": key, "how": how, "new_name": f"\\-{key}"} for key in keys]


# Events

extras_between = Statement(lambda: select(e.kind, e.extra).where(in_range(events)))
_as_stored = [
    as_stored(e[n]) if isinstance(e[n].type, Sealed) else e[n] for n in Row.__struct_fields__
]
stored_events = Statement(lambda: select(*_as_stored).where(in_range(events)))
_OVERWRITTEN = "name", "body", "extra", "outline"
overwrite = Statement(
    lambda: (
        update(events)
        .where(e.session == _key, e.seq == int_param("at"))
        .values({name: text_param(f"new_{name}") for name in _OVERWRITTEN})
    )
)
drop_outlines = Statement(
    lambda: (
        update(events)
        .where(in_range(events), e.outline.is_not(None), e.kind != constant(rows.CHECKPOINT))
        .values(outline=null())
    )
)


def overwriting(session: int, stored: Iterable[Row]) -> list[Values]:
    """The values for `overwrite`, from rows as they are to be stored."""
    return [
        {"session": session, "at": row.seq, **{f"new_{n}": getattr(row, n) for n in _OVERWRITTEN}}
        for row in stored
    ]


@Statement
def drop_newest_events() -> ClauseElement:
    """Up to `count` of those past `head`."""
    newest = select(func.max(e.seq)).where(e.session == _key).correlate(None).scalar_subquery()
    start = greatest(int_param("head"), newest - int_param("count"))
    return (
        delete(events)
        .where(e.session == _key, e.seq > start)
        .returning(e.session, as_stored(e.extra))
    )


@Statement
def unpurged() -> ClauseElement:
    has_events = exists().where(e.session == s.id, e.seq > s.head)
    is_unneeded = s.deleted == constant(Deleted.UNNEEDED)
    found = select(s.id).where(s.deleted != constant(Deleted.NO), or_(is_unneeded, has_events))
    return found.limit(constant(1_000))


def _dropping_after(table: Table) -> Statement:
    def build() -> ClauseElement:
        return delete(table).where(table.c.session == _key, table.c.seq > int_param("new_head"))

    return Statement(build)


drop_after = [_dropping_after(table) for table in BY_SEQ]
drop_index_between = Statement(
    lambda: delete(search_index).where(
        i.session == _key, i.first_seq <= int_param("last"), i.last_seq >= int_param("first")
    )
)

# Sources

add_source = Statement(lambda: insert_into(sources))
made_from_session = Statement(lambda: select(sources).where(o.session == _key))
sources_of_session = Statement(lambda: select(sources).where(o.holder == _key))
sources_of_event = Statement(lambda: select(sources).where(_of_event))
# These two go to every shard of a cluster, so each takes a list.
drop_sources_of_events = Statement(
    lambda: delete(sources).where(o.holder == _key, among(o.seq, "seqs"))
)
drop_sources = Statement(
    lambda: delete(sources).where(or_(among(o.session, "keys"), among(o.holder, "keys")))
)
