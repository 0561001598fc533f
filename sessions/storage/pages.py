"""The reads of a page of events that begins at an outline, so that it can be folded."""

from sqlalchemy import ClauseElement, ColumnElement, func, select

from sessions.log import rows
from sessions.storage.catalog import LARGEST
from sessions.storage.clauses import ROW_COLUMNS, Statement, constant, int_param, of_kind
from sessions.storage.driver import Read
from sessions.storage.expressions import IsAmong, OutlinedSeqs, greatest
from sessions.storage.tables import events

e = events.c
_own, _within = e.session == int_param("session"), e.seq <= int_param("last")
_rows = select(*ROW_COLUMNS)


def newest(session: int, count: int) -> list[Read]:
    """A session's last `count` events or so, and the older ones that their outline lists."""
    values = {"session": session, "last": LARGEST, "count": count}
    return [(page_to_outline, values), (_outlined, values)]


@Statement
def page_to_outline() -> ClauseElement:
    """Back from `last` by `count` events and on to an outline, or to a nearer checkpoint."""
    return _rows.where(_own, _within, e.seq >= _start())


@Statement
def _outlined() -> ClauseElement:
    outline = select(e.outline).where(_own, e.seq == _start()).correlate(None).scalar_subquery()
    return _rows.where(_own, IsAmong(e.seq, OutlinedSeqs(outline)).as_comparison(1, 2))


def _start() -> ColumnElement[int]:
    far = _newest_seq(_within) - int_param("count")
    return greatest(
        _newest_seq(e.seq <= far, e.outline.is_not(None)),
        _newest_seq(_within, of_kind(rows.CHECKPOINT)),
    )


def _newest_seq(*conditions: ColumnElement[bool]) -> ColumnElement[int]:
    found = select(e.seq).where(_own, *conditions).order_by(e.seq.desc()).limit(constant(1))
    return func.coalesce(found.correlate(None).scalar_subquery(), constant(0))
