"""Rebuilding a snapshot from the database: back along the branch to an outline, then forward."""

import asyncio
from collections.abc import Iterable

from sessions.context.window import Steps
from sessions.errors import SessionNotFound
from sessions.log.branches import Span, as_spans
from sessions.log.rows import Row
from sessions.log.snapshot import OUTLINE_EVERY, Outline, Snapshot
from sessions.storage import statements
from sessions.storage.catalog import Record
from sessions.storage.database import Reader

PAGE = 1024  # events read at a time: decoding them is the event loop's share of the work
_USUAL_EVENT = 300  # characters, for guessing how many events to ask for


async def read_rows(db: Reader, record: Record, spans: Iterable[Span]) -> list[Row]:
    pieces = record.pieces(spans)
    found = await db.run(statements.events_between, pieces) if pieces else []
    if len(found) != sum([piece["last"] - piece["first"] + 1 for piece in pieces]):
        raise SessionNotFound(record.name)  # deleted since its head was read
    return sorted(map(Row._make, found))


async def load(
    db: Reader, record: Record, tip: int, reach: int, known: Steps | None = None
) -> Snapshot:
    """With at least `reach` characters of the branch's end. What is `known` isn't decoded again."""
    steps = (*known.prompt, *known.steps) if known else ()
    decoded = {m.seq: m for step in steps for m in step.messages if m.origin == "message"}
    found: dict[int, Row] = {}
    later: list[Row] = []
    snapshot, seq, read = Snapshot(), tip, 0
    while seq:
        if seq not in found:
            size = read // len(later) if len(later) > OUTLINE_EVERY else _USUAL_EVENT
            found.update(await _page(db, record, seq, min(max(reach - read, 0) // size, PAGE)))
        row = found[seq]
        if row.outline and ((outline := Outline(row)).is_whole or read >= reach):
            needed = [seq for seq in outline.seqs if seq not in found and seq not in decoded]
            missing = await read_rows(db, record, as_spans(needed))
            snapshot = outline.restore(found | {each.seq: each for each in missing}, decoded)
            break
        later.append(row)
        seq, read = row.parent, read + len(row.body)
    events = [decoded.get(row.seq, row) for row in reversed(later)]
    return (
        await asyncio.to_thread(snapshot.then, events)
        if len(later) > PAGE
        else snapshot.then(events)
    )


async def _page(db: Reader, record: Record, last: int, events: int) -> dict[int, Row]:
    far = last - events
    pieces = record.pieces([(max(1, far - OUTLINE_EVERY), last)])
    asked = [{**piece, "far": min(far, piece["last"])} for piece in pieces]
    page = {row[0]: Row._make(row) for row in await db.run(statements.page_to_outline, asked)}
    if last not in page:
        raise SessionNotFound(record.name)
    return page
