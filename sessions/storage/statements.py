"""The statements that read and write a session's row, its events and their annotations."""

from typing import Any

from sqlalchemy import (
    ClauseElement,
    Select,
    delete,
    exists,
    func,
    select,
    update,
)

from sessions.log import rows
from sessions.storage.clauses import (
    IN_NAMESPACE,
    IS_LIVE,
    ROW_COLUMNS,
    THIS_SESSION,
    Statement,
    constant,
    in_range,
    insert_into,
    int_param,
    is_below,
    of_kind,
    text_param,
)
from sessions.storage.expressions import OnOneServer, among
from sessions.storage.sealing.columns import param_for
from sessions.storage.tables import annotations, events, quotations, sessions

s, e, a = sessions.c, events.c, annotations.c
_own = e.session == int_param("session")
_rows = select(*ROW_COLUMNS)

# Sessions

LOG_VERSION = ("head", "erasures", "erased_through", "digest")
DESCRIBED = (
    *("id", "name", "user_id", "agent_id", "format", "metadata", "created_at", "active_at"),
    *("forked_from", "rolled_from", "source_seq", "cleared_from", *LOG_VERSION),
)


def described() -> Select[Any]:
    source = sessions.alias("source")
    is_source = source.c.id == func.coalesce(s.forked_from, s.rolled_from)
    named = select(source.c.name).where(is_source, source.c.deleted == constant(0))
    columns = (s[name] for name in DESCRIBED)
    return select(*columns, OnOneServer(named.scalar_subquery())).where(IS_LIVE)


@Statement
def lineage() -> ClauseElement:
    """A session and its ancestors by fork."""
    found = (
        select(s.id, s.forked_from, s.source_seq).where(THIS_SESSION).cte("found", recursive=True)
    )
    parent = found.c.forked_from
    # Given a join here, PostgreSQL may scan the whole table for each generation.
    its = [
        select(column).where(s.id == parent).scalar_subquery()
        for column in (s.forked_from, s.source_seq)
    ]
    found = found.union_all(select(parent, *its).where(parent.is_not(None)))
    return select(found)


_log_version = [*(s[name] for name in LOG_VERSION), s.has_drafts]

_given = [column.key for column in s if column is not s.in_names]  # which the schema decides
add_session = Statement(lambda: insert_into(sessions, *_given).returning(s.in_names))
session_named = Statement(lambda: described().where(IN_NAMESPACE, s.name == text_param("name")))
session_by_id = Statement(lambda: described().where(THIS_SESSION))
_has_quoted = exists().where(quotations.c.session == int_param("session"))
log_version = Statement(lambda: select(*_log_version, _has_quoted).where(THIS_SESSION, IS_LIVE))
# An update, so that a transaction with an older snapshot fails when it takes the same lock. With a
# mere FOR UPDATE it would go on, blind to the forks and annotations that were made under this one.
lock = Statement(
    lambda: (
        update(sessions).where(THIS_SESSION, IS_LIVE).values(head=s.head).returning(*_log_version)
    )
)
namespaces_below = Statement(lambda: select(s.namespace).distinct().where(is_below(s.namespace)))
heads = Statement(lambda: select(s.id, s.head).where(among(s.id, "keys")))
first_state = Statement(lambda: select(s.state).where(THIS_SESSION))
set_metadata = Statement(
    lambda: update(sessions).where(THIS_SESSION).values(metadata=param_for(s.metadata, "text"))
)

# Events


@Statement
def newest_events() -> ClauseElement:
    """Newest first, each with its annotation."""
    is_its_own = (a.session == e.session) & (a.seq == e.seq)
    annotated = _rows.add_columns(a.metadata).outerjoin_from(events, annotations, is_its_own)
    found = annotated.where(_own, e.seq <= int_param("last"), exists().where(THIS_SESSION, IS_LIVE))
    return found.order_by(e.seq.desc()).limit(int_param("limit"))


events_between = Statement(lambda: _rows.where(in_range(events)))
kinds_between = Statement(lambda: select(e.seq, e.kind).where(in_range(events)))
rewinds_between = Statement(
    lambda: select(e.seq, e.parent).where(in_range(events), of_kind(rows.REWIND))
)
pins_between = Statement(lambda: select(e.seq, e.body).where(in_range(events), of_kind(rows.PIN)))
checkpoints_between = Statement(lambda: _rows.where(in_range(events), of_kind(rows.CHECKPOINT)))
label_between = Statement(
    lambda: select(func.max(e.seq)).where(
        in_range(events), of_kind(rows.LABEL), e.name == param_for(e.name, "name")
    )
)
seq_of_key = Statement(
    lambda: select(e.seq).where(
        _own,
        e.kind == constant(rows.MESSAGE),
        e.name.is_not(None),
        e.name == param_for(e.name, "name"),
    )
)

# Annotations

_annotated = in_range(annotations)
annotations_between = Statement(lambda: select(a.session, a.seq, a.metadata).where(_annotated))
add_annotation = Statement(lambda: insert_into(annotations))
drop_annotations = Statement(lambda: delete(annotations).where(_annotated))
