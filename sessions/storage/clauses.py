"""What statements are built from: parameters, and the conditions that many of them share."""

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
    func,
    insert,
    literal_column,
    or_,
)
from sqlalchemy.sql.compiler import SQLCompiler

from sessions.log import rows
from sessions.storage.sealing.plans import Plan, plan_of
from sessions.storage.tables import events, sessions

Values = Mapping[str, Any]
s, e = sessions.c, events.c


class Statement:
    """It is built on first use, compiled once for each dialect, and run on the driver."""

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


THIS_SESSION = s.id == int_param("session")
IS_LIVE = s.deleted == constant(0)
IN_NAMESPACE = s.namespace == text_param("namespace")
ROW_COLUMNS = [e[name] for name in rows.Row.__struct_fields__]


def in_range(table: Table) -> ColumnElement[bool]:
    """The rows of `session` with seqs from `first` to `last`."""
    is_within = table.c.seq.between(int_param("first"), int_param("last"))
    return (table.c.session == int_param("session")) & is_within


def of_kind(kind: int) -> ColumnElement[bool]:
    """For any kind but messages. The first half matches the partial index that leaves those out."""
    return (e.kind != constant(rows.MESSAGE)) & (e.kind == constant(kind))


def is_below(namespace: ColumnElement[str]) -> ColumnElement[bool]:
    """Not by LIKE, which ignores case on SQLite, nor by a range, which depends on the collation."""
    start = func.substr(namespace, constant(1), func.length(text_param("prefix")))
    return start == text_param("prefix")


def is_at_or_below(namespace: ColumnElement[str]) -> ColumnElement[bool]:
    return or_(namespace == text_param("namespace"), is_below(namespace))


def namespace_values(namespace: str) -> Values:
    """The parameters of `is_below` and `is_at_or_below`."""
    return {"namespace": namespace, "prefix": f"{namespace}/"}
