"""Every portable statement. Each is built on first use, compiled once, and run on the driver."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    ColumnElement,
    Dialect,
    Insert,
    Select,
    Table,
    Text,
    bindparam,
    delete,
    exists,
    func,
    insert,
    literal_column,
    select,
    update,
)
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement, GenericFunction

from sessions.log import rows
from sessions.storage.sealing.columns import param_for
from sessions.storage.sealing.plans import Plan, plan_of
from sessions.storage.tables import annotations, events, quotations, sessions

Values = Mapping[str, Any]


class Statement:
    def __init__(self, build: Callable[[], ClauseElement]) -> None:
        self._build = build
        self._compiled: dict[type, tuple[str, list[str], dict[str, Any]]] = {}

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self._build())

    @cached_property
    def width(self) -> int:
        """The number of columns, if it is a SELECT."""
        built = self.plan.clause
        assert isinstance(built, Select)
        return len(built.selected_columns)

    def bind(self, dialect: Dialect, batch: Sequence[Values]) -> tuple[str, list[list[Any]]]:
        """The SQL, and its arguments for each set of values."""
        if type(dialect) not in self._compiled:
            compiled = self.plan.clause.compile(dialect=dialect)
            assert isinstance(compiled, SQLCompiler)
            names = list(compiled.positiontup or ())
            fixed = {n: compiled.binds[n].value for n in names if not compiled.binds[n].required}
            self._compiled[type(dialect)] = compiled.string, names, fixed
        sql, names, fixed = self._compiled[type(dialect)]
        return sql, [[fixed[n] if n in fixed else values[n] for n in names] for values in batch]


def int_param(name: str) -> ColumnElement[int]:
    return bindparam(name, type_=BigInteger)


def text_param(name: str) -> ColumnElement[str]:
    return bindparam(name, type_=Text)


def constant(number: int) -> ColumnElement[int]:
    """Written into the SQL, where the planner can match it to a partial index."""
    return literal_column(f"{number:d}")


def insert_into(table: Table, *columns: str) -> Insert:
    names = columns or table.c.keys()
    return (
        insert(table)
        .values({name: bindparam(name, type_=table.c[name].type) for name in names})
        .inline()
    )


s, e, a = sessions.c, events.c, annotations.c
_this = s.id == int_param("session")
_is_live = s.deleted == constant(0)
_own = e.session == int_param("session")
_in_range = _own & e.seq.between(int_param("first"), int_param("last"))
_rows = select(*(e[name] for name in rows.Row.__struct_fields__))

# Sessions

LOG_VERSION = ("head", "erasures", "erased_through", "digest")
DESCRIBED = (
    *("id", "name", "user_id", "agent_id", "format", "metadata", "created_at", "active_at"),
    *("forked_from", "rolled_from", "source_seq", "cleared_from", *LOG_VERSION),
)


class on_one_server(FunctionElement[Any]):
    """A value from another session's row. On a cluster, which can't join the two, it is NULL."""

    inherit_cache = True


def described() -> Select[Any]:
    source = sessions.alias("source")
    is_source = source.c.id == func.coalesce(s.forked_from, s.rolled_from)
    named = select(source.c.name).where(is_source, source.c.deleted == constant(0))
    columns = (s[name] for name in DESCRIBED)
    return select(*columns, on_one_server(named.scalar_subquery())).where(_is_live)


@Statement
def namespaces_below() -> ClauseElement:
    # Not LIKE, which ignores case on SQLite, and not a range, which depends on the collation.
    start = func.substr(s.namespace, constant(1), func.length(text_param("prefix")))
    return select(s.namespace).distinct().where(start == text_param("prefix"))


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


_in_namespace = s.namespace == text_param("namespace")
_log_version = [*(s[name] for name in LOG_VERSION), s.has_drafts]

_given = [column.key for column in s if column is not s.in_names]  # which the schema decides
add_session = Statement(lambda: insert_into(sessions, *_given).returning(s.in_names))
session_named = Statement(lambda: described().where(_in_namespace, s.name == text_param("name")))
session_by_id = Statement(lambda: described().where(_this))
_has_quoted = exists().where(quotations.c.session == int_param("session"))
log_version = Statement(lambda: select(*_log_version, _has_quoted).where(_this, _is_live))
# An update, so that a transaction with an older snapshot fails when it takes the same lock. With a
# mere FOR UPDATE it would go on, blind to the forks and annotations that were made under this one.
lock = Statement(
    lambda: update(sessions).where(_this, _is_live).values(head=s.head).returning(*_log_version)
)
first_state = Statement(lambda: select(s.state).where(_this))
set_metadata = Statement(
    lambda: update(sessions).where(_this).values(metadata=param_for(s.metadata, "text"))
)

# Events


def of_kind(kind: int) -> ColumnElement[bool]:
    return (e.kind != constant(rows.MESSAGE)) & (e.kind == constant(kind))


@Statement
def newest_events() -> ClauseElement:
    """Newest first, each with its annotation."""
    is_its_own = (a.session == e.session) & (a.seq == e.seq)
    annotated = _rows.add_columns(a.metadata).outerjoin_from(events, annotations, is_its_own)
    found = annotated.where(_own, e.seq <= int_param("last"), exists().where(_this, _is_live))
    return found.order_by(e.seq.desc()).limit(int_param("limit"))


class greatest(GenericFunction[int]):
    inherit_cache = True
    _register = False  # the application's own `func.greatest` stays as it is


events_between = Statement(lambda: _rows.where(_in_range))
kinds_between = Statement(lambda: select(e.seq, e.kind).where(_in_range))
rewinds_between = Statement(lambda: select(e.seq, e.parent).where(_in_range, of_kind(rows.REWIND)))
pins_between = Statement(lambda: select(e.seq, e.body).where(_in_range, of_kind(rows.PIN)))
checkpoints_between = Statement(lambda: _rows.where(_in_range, of_kind(rows.CHECKPOINT)))
label_between = Statement(
    lambda: select(func.max(e.seq)).where(
        _in_range, of_kind(rows.LABEL), e.name == param_for(e.name, "name")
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

_annotated = (a.session == int_param("session")) & a.seq.between(
    int_param("first"), int_param("last")
)
annotations_between = Statement(lambda: select(a.session, a.seq, a.metadata).where(_annotated))
add_annotation = Statement(lambda: insert_into(annotations))
drop_annotations = Statement(lambda: delete(annotations).where(_annotated))
