"""Every portable statement. Each is built on first use, compiled once, and run on the driver."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    ColumnElement,
    Dialect,
    Select,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    null,
    or_,
    select,
    tuple_,
    update,
)
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import GenericFunction

from sessions.log import rows
from sessions.storage.tables import annotations, events, sessions

Values = Mapping[str, Any]


class Statement:
    def __init__(self, build: Callable[[], ClauseElement]) -> None:
        self._build = build
        self._compiled: dict[str, tuple[str, list[str], dict[str, Any]]] = {}

    def bind(self, dialect: Dialect, batch: Sequence[Values]) -> tuple[str, list[list[Any]]]:
        """The SQL, and its arguments for each set of values."""
        if dialect.name not in self._compiled:
            compiled = self._build().compile(dialect=dialect)
            assert isinstance(compiled, SQLCompiler)
            names = list(compiled.positiontup or ())
            fixed = {n: compiled.binds[n].value for n in names if not compiled.binds[n].required}
            self._compiled[dialect.name] = compiled.string, names, fixed
        sql, names, fixed = self._compiled[dialect.name]
        return sql, [[fixed[n] if n in fixed else values[n] for n in names] for values in batch]


def _int(name: str) -> ColumnElement[int]:
    return bindparam(name, type_=BigInteger)


def _text(name: str) -> ColumnElement[str]:
    return bindparam(name, type_=Text)


def _fixed(number: int) -> ColumnElement[int]:
    """Written into the SQL, where the planner can match it to a partial index."""
    return literal_column(str(number))


def _insert(table: Table, *columns: str) -> ClauseElement:
    names = columns or table.c.keys()
    return insert(table).values({name: bindparam(name) for name in names}).inline()


s, e, a = sessions.c, events.c, annotations.c
_this = s.id == _int("session")
_own = e.session == _int("session")
_in_range = _own & e.seq.between(_int("first"), _int("last"))
_rows = select(*(e[name] for name in rows.Row.__struct_fields__))

# Sessions

DESCRIBED = (
    *("id", "name", "user_id", "agent_id", "format", "metadata", "created_at", "active_at"),
    *("forked_from", "rolled_from", "source_seq", "head", "erasures", "erased_through"),
)


def _described() -> Select[Any]:
    source = sessions.alias("source")
    is_source = source.c.id == func.coalesce(s.forked_from, s.rolled_from)
    return select(
        *(s[name] for name in DESCRIBED),
        select(source.c.name).where(is_source).scalar_subquery(),
    )


def _listing(*conditions: ColumnElement[bool]) -> Statement:
    return Statement(
        lambda: (
            _described()
            .where(s.namespace == _text("namespace"), *conditions)
            .where(or_(_text("agent_id").is_(None), s.agent_id == _text("agent_id")))
            .where(tuple_(s.active_at, s.id) < tuple_(_int("active_at"), _int("id")))
            .order_by(s.active_at.desc(), s.id.desc())
            .limit(_int("limit"))
        )
    )


@Statement
def namespaces_below() -> ClauseElement:
    # Not LIKE, which ignores case on SQLite, and not a range, which depends on the collation.
    start = func.substr(s.namespace, _fixed(1), func.length(_text("prefix")))
    return select(s.namespace).distinct().where(start == _text("prefix"))


@Statement
def lineage() -> ClauseElement:
    """A session and its ancestors by fork."""
    found = select(s.id, s.forked_from, s.source_seq).where(_this).cte("found", recursive=True)
    parent = found.c.forked_from
    # Given a join here, PostgreSQL may scan the whole table for each generation.
    its = [
        select(column).where(s.id == parent).scalar_subquery()
        for column in (s.forked_from, s.source_seq)
    ]
    found = found.union_all(select(parent, *its).where(parent.is_not(None)))
    return select(found)


@Statement
def rollover_source() -> ClauseElement:
    source = sessions.alias("source")
    return select(source.c.id).where(_this, source.c.id == s.rolled_from)


_in_namespace = s.namespace == _text("namespace")
_log_version = select(s.head, s.erasures, s.erased_through).where(_this)

add_session = Statement(lambda: _insert(sessions))
session_named = Statement(lambda: _described().where(_in_namespace, s.name == _text("name")))
session_by_id = Statement(lambda: _described().where(_this))
all_sessions = _listing()
sessions_of_user = _listing(s.user_id == _text("user_id"))
sessions_of_nobody = _listing(s.user_id.is_(None))
forks = Statement(lambda: select(s.id, s.source_seq).where(s.forked_from == _int("session")))
rollovers = Statement(lambda: select(s.id, s.source_seq).where(s.rolled_from == _int("session")))
log_version = Statement(lambda: _log_version)
lock = Statement(lambda: _log_version.with_for_update())
first_state = Statement(lambda: select(s.state).where(_this))
set_metadata = Statement(lambda: update(sessions).where(_this).values(metadata=_text("text")))

# Events


def _of_kind(kind: int) -> ColumnElement[bool]:
    return (e.kind != _fixed(rows.MESSAGE)) & (e.kind == _fixed(kind))


def _newest(*conditions: ColumnElement[bool]) -> ColumnElement[int]:
    newest = select(e.seq).where(_own, *conditions).order_by(e.seq.desc()).limit(_fixed(1))
    return func.coalesce(newest.correlate(None).scalar_subquery(), _fixed(0))


@Statement
def newest_events() -> ClauseElement:
    """Newest first, each with its annotation."""
    is_its_own = (a.session == e.session) & (a.seq == e.seq)
    annotated = _rows.add_columns(a.metadata).outerjoin_from(events, annotations, is_its_own)
    return annotated.where(_own, e.seq <= _int("last")).order_by(e.seq.desc()).limit(_int("limit"))


@Statement
def page_to_outline() -> ClauseElement:
    """Back from `last` to the outline at or before `far`, or to a nearer checkpoint."""
    within = e.seq <= _int("last")
    starts = (
        _newest(e.seq <= _int("far"), e.outline.is_not(None)),
        _newest(within, _of_kind(rows.CHECKPOINT)),
    )
    return _rows.where(_own, within, e.seq >= greatest(*starts))


class greatest(GenericFunction[int]):
    inherit_cache = True
    _register = False  # the application's own `func.greatest` stays as it is


events_between = Statement(lambda: _rows.where(_in_range))
kinds_between = Statement(lambda: select(e.seq, e.kind).where(_in_range))
rewinds_between = Statement(lambda: select(e.seq, e.parent).where(_in_range, _of_kind(rows.REWIND)))
checkpoints_between = Statement(lambda: _rows.where(_in_range, _of_kind(rows.CHECKPOINT)))
label_between = Statement(
    lambda: select(func.max(e.seq)).where(_in_range, _of_kind(rows.LABEL), e.name == _text("name"))
)
seq_of_key = Statement(
    lambda: select(e.seq).where(
        _own, e.kind == _fixed(rows.MESSAGE), e.name.is_not(None), e.name == _text("name")
    )
)

# Annotations

_annotated = (a.session == _int("session")) & a.seq.between(_int("first"), _int("last"))
annotations_between = Statement(lambda: select(a.session, a.seq, a.metadata).where(_annotated))
add_annotation = Statement(lambda: _insert(annotations))
drop_annotations = Statement(lambda: delete(annotations).where(_annotated))

# Erasure

ids_of_user = Statement(lambda: select(s.id).where(_in_namespace, s.user_id == _text("user_id")))
active_at = Statement(lambda: select(s.active_at).where(_this))
idle_ids = Statement(
    lambda: (
        select(s.id)
        .where(_in_namespace, s.active_at < _int("before"))
        .order_by(s.created_at.desc())
    )
)
begin_erasing = Statement(lambda: update(sessions).where(_this).values(erasing=_fixed(1)))
end_erasing = Statement(
    lambda: (
        update(sessions)
        .where(_this)
        .values(erasing=_fixed(0), erasures=s.erasures + _fixed(1), erased_through=s.head)
    )
)
# What can hold text that came from another message: our own events, and quotations of history.
derived_between = Statement(
    lambda: _rows.where(
        _in_range,
        or_(
            e.kind != _fixed(rows.MESSAGE),
            e.body.contains(_text("quotation")),
            e.body.startswith(_text("exact")),  # where a quotation may be in base64
        ),
    )
)
overwrite = Statement(
    lambda: (
        update(events)
        .where(_own, e.seq == _int("at"))
        .values(body=_text("new_body"), extra=_text("new_extra"), outline=_text("new_outline"))
    )
)
drop_outlines = Statement(
    lambda: (
        update(events)
        .where(_in_range, e.outline.is_not(None), e.kind != _fixed(rows.CHECKPOINT))
        .values(outline=null())
    )
)
drop_events = Statement(lambda: delete(events).where(_own))
drop_session = Statement(lambda: delete(sessions).where(_this))
