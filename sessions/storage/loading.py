"""Rebuilding a snapshot from the database: back along the branch to an outline, then forward.

The reading comes first and awaits nothing else, so that all of it can be done in one go.
"""

import asyncio
from collections.abc import Container, Iterable, Mapping
from itertools import starmap

from msgspec import Struct

from sessions.context.lazy_window import LazyWindow
from sessions.errors import SessionNotFound
from sessions.log import rows
from sessions.log.branches import Span, as_spans
from sessions.log.outline import OUTLINE_EVERY, Outline
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.storage import statements
from sessions.storage.catalog import Record
from sessions.storage.driver import Runner
from sessions.storage.statements import Statement

PAGE = 1024  # events read at a time
_USUAL_EVENT = 300  # characters, for guessing how many events to ask for
_CATCH_UP = 512  # events; further behind than this, it is quicker to start from an outline
_FEW = 64  # events that one session may make a whole commit wait for


class Trail(Struct, frozen=True):
    """The rows that rebuild a snapshot."""

    start: Snapshot | Outline
    later: list[Row]  # oldest first
    found: Mapping[int, Row] = {}  # what an outline lists

    async def folded(self, decoded: Mapping[int, Message] = {}) -> Snapshot:
        start = self.start
        if isinstance(start, Outline):
            start = start.restore(self.found, decoded)
        events = [decoded.get(row.seq, row) for row in self.later] if decoded else self.later
        if len(events) > PAGE:
            return await asyncio.to_thread(start.then, events)
        return start.then(events)


class News(Struct, frozen=True):
    """Where a session stands, and the way there."""

    head: int
    erasures: int
    erased_through: int
    trail: Trail


async def read_news(
    db: Runner, standing: Statement, record: Record, known: Snapshot | None, reach: int
) -> News | None:
    """None if the session is gone."""
    found = await db.run(standing, [{"session": record.key}])
    if not found:
        return None
    head, erasures, erased_through = found[0]
    if known and known.erasures == erasures and 0 <= head - known.tip <= _CATCH_UP:
        newer = await read_rows(db, record, [(known.tip + 1, head)])
        if _only_adds(newer):
            return News(head, erasures, erased_through, Trail(known, newer))
    return News(head, erasures, erased_through, await read_trail(db, record, head, reach))


async def read_since(db: Runner, tips: Mapping[int, int]) -> dict[int, list[Row] | None]:
    """The events after each tip that has any. None where a snapshot can't simply take them."""
    asked = [{"session": key, "first": at + 1, "last": at + _FEW} for key, at in tips.items()]
    newer: dict[int, list[Row]] = {}
    for *columns, key in await db.run(statements.owned_events_between, asked):
        newer.setdefault(key, []).append(Row(*columns))
    return {
        key: sorted(events) if len(events) < _FEW and _only_adds(events) else None
        for key, events in newer.items()
    }


def _only_adds(events: list[Row]) -> bool:
    return not any(row.kind in (rows.CHECKPOINT, rows.REWIND) for row in events)


async def read_rows(db: Runner, record: Record, spans: Iterable[Span]) -> list[Row]:
    pieces = record.pieces(spans)
    found = await db.run(statements.events_between, pieces) if pieces else []
    if len(found) != sum([piece["last"] - piece["first"] + 1 for piece in pieces]):
        raise SessionNotFound(record.name)  # deleted since its head was read
    return sorted(starmap(Row, found))


async def read_trail(
    db: Runner, record: Record, tip: int, reach: int, decoded: Container[int] = ()
) -> Trail:
    """With at least `reach` characters of the branch's end."""
    found: dict[int, Row] = {}
    later: list[Row] = []
    seq, read = tip, 0
    while seq:
        if seq not in found:
            size = read // len(later) if len(later) > OUTLINE_EVERY else _USUAL_EVENT
            found.update(await _page(db, record, seq, min(max(reach - read, 0) // size, PAGE)))
        row = found[seq]
        if row.outline and (not (outline := Outline.read(row)).unread or read >= reach):
            needed = [seq for seq in outline.seqs if seq not in found and seq not in decoded]
            found.update({each.seq: each for each in await read_rows(db, record, as_spans(needed))})
            return Trail(outline, later[::-1], found)
        later.append(row)
        seq, read = row.parent, read + len(row.body)
    return Trail(Snapshot(), later[::-1])


def decoded_in(window: LazyWindow) -> dict[int, Message]:
    steps = (*window.prompt, *window.steps)
    return {m.seq: m for step in steps for m in step.messages if m.origin == "message"}


async def _page(db: Runner, record: Record, last: int, events: int) -> dict[int, Row]:
    far = last - events
    pieces = record.pieces([(max(1, far - OUTLINE_EVERY), last)])
    asked = [{**piece, "far": min(far, piece["last"])} for piece in pieces]
    page = {row[0]: Row(*row) for row in await db.run(statements.page_to_outline, asked)}
    if last not in page:
        raise SessionNotFound(record.name)
    return page
