"""Working out, once for each statement, which of its parameters and results hold content."""

from typing import Any, NamedTuple

from sqlalchemy import BindParameter, ClauseElement, ColumnElement, CompoundSelect, Delete, Select
from sqlalchemy.sql import visitors

from sessions.storage.sealing.columns import Sealed, SealedName
from sessions.storage.tables import metadata, sessions

_STATE = sessions.c.id, sessions.c.data_key, sessions.c.plain_through


class Result(NamedTuple):
    at: int
    column: Sealed
    place: tuple[int, ...]  # the positions of its place's columns


class Plan(NamedTuple):
    clause: ClauseElement  # with any further columns that opening its results needs
    width: int | None  # of a row without those, if there are any
    results: list[Result]  # names first, since a name may be part of a place
    telling: list[Result]  # the results that are never NULL, so show whether a row is sealed
    state: tuple[int, ...]  # where a row has its session's id, data key and `plain_through`
    parameters: dict[str, Sealed]
    writes: bool


def plan_of(clause: Any) -> Plan:
    columns: list[ColumnElement[Any]] = _results_of(clause)
    width = len(columns)

    def position(wanted: ColumnElement[Any]) -> int:
        for at, column in enumerate(columns):
            if column.shares_lineage(wanted):
                return at
        columns.append(wanted)
        return len(columns) - 1

    results, telling = [], []
    for at, column in enumerate(columns[:width]):
        if isinstance(column.type, Sealed):
            source = _SEALED[column.type.label]
            place = tuple(position(source.table.c[name]) for name in column.type.place)
            results.append(Result(at, column.type, place))
            telling += [] if source.nullable else results[-1:]
    has_digest = any(column is sessions.c.digest for column in columns)
    state = tuple(map(position, _STATE)) if has_digest else ()
    if added := columns[width:]:  # a union has to select them itself
        clause = (clause.add_columns if isinstance(clause, Select) else clause.returning)(*added)
    parameters = {
        each.key: each.type
        for each in visitors.iterate(clause)
        if isinstance(each, BindParameter) and each.required and isinstance(each.type, Sealed)
    }
    results.sort(key=lambda result: not isinstance(result.column, SealedName))
    writes = not isinstance(clause, Select | CompoundSelect | Delete)
    return Plan(
        clause, width if added else None, results, telling or results, state, parameters, writes
    )


def _results_of(clause: Any) -> list[ColumnElement[Any]]:
    if hasattr(clause, "selected_columns"):
        return list(clause.selected_columns)
    return [each["expr"] for each in getattr(clause, "returning_column_descriptions", ())]


_SEALED = {
    column.type.label: column
    for table in metadata.tables.values()
    for column in table.c
    if isinstance(column.type, Sealed)
}
