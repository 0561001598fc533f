"""Rebuilding a snapshot from the database: back along the branch to an outline, then forward."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap

from sessions.errors import SessionNotFound
from sessions.log import attachments, pins, rows
from sessions.log.branches import Span, as_spans
from sessions.log.outline import OUTLINE_EVERY, Outline
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.storage import pages, statements
from sessions.storage.catalog import Record
from sessions.storage.driver import Runner
from sessions.storage.settling import settle
from sessions.threads import off_loop_if

PAGE = 1024  # events read at a time
_USUAL_EVENT = 300  # characters, for guessing how many events to ask for


def events_for(reach: int, mean: int | None = None) -> int:
    """How many events to ask for, if their `mean` size is known or not. A few too many cost less
    than a second page.
    """
    most = 8 * PAGE if mean else PAGE
    return min(max(reach, 0) * 5 // (4 * (mean or _USUAL_EVENT)), most)


async def load(
    db: Runner,
    record: Record,
    tip: int,
    reach: int,
    decoded: Mapping[int, Message] = {},
    read: Mapping[int, Row] = {},
) -> Snapshot:
    """The session just after event `tip`, with at least the last `reach` characters of its window.

    `decoded` holds messages that need not be read or decoded again, and `read` such events.
    """
    await settle(db, record.owners[:-1])  # a fork may show an erasure before its ancestors do
    found = dict(read)
    passed: list[Row | Message] = []  # newest first
    start, seq, characters = Snapshot(), tip, 0
    while seq:
        if seq not in found:
            mean = characters // len(passed) if len(passed) > OUTLINE_EVERY else None
            wanted = events_for(reach - characters, mean)
            found.update(await _page_ending_at(db, record, seq, wanted))
        row = found[seq]
        if row.outline and (not (outline := Outline.read(row)).unread or characters >= reach):
            missing = as_spans(s for s in outline.seqs if s not in found and s not in decoded)
            found.update({each.seq: each for each in await read_rows(db, record, missing)})
            start = outline.restore(found, decoded)
            break
        passed.append(decoded.get(seq, row))
        seq, characters = row.parent, characters + len(row.body)
        if row.extra:
            characters += attachments.AS_TEXT * len(attachments.markers_in(row.extra))
    return await fold(db, record, start, passed[::-1])


async def read_rows(db: Runner, record: Record, spans: Iterable[Span]) -> list[Row]:
    pieces = record.pieces(spans)
    found = await db.run(statements.events_between, pieces)
    if len(found) != sum([piece["last"] - piece["first"] + 1 for piece in pieces]):
        raise SessionNotFound(record.name)  # deleted since its head was read
    return sorted(starmap(Row, found))


async def fold(
    db: Runner, record: Record, start: Snapshot, events: Sequence[Row | Message]
) -> Snapshot:
    """`start.then(events)`, with what any pins among them need read first."""
    found: dict[int, Row] = {}
    if pinning := [each for each in events if type(each) is Row and each.kind == rows.PIN]:
        needed = as_spans({*pins.needed_by(pinning), start.checkpoint_seq} - {0})
        found = {row.seq: row for row in await read_rows(db, record, needed)}
    return await off_loop_if(len(events) > PAGE, lambda: start.then(events, found))


async def _page_ending_at(db: Runner, record: Record, last: int, events: int) -> dict[int, Row]:
    """About that many events, and further back to an outline."""
    far = last - events
    pieces = record.pieces([(max(1, far - OUTLINE_EVERY), last)])
    asked = [{**piece, "count": max(piece["last"] - far, 0)} for piece in pieces]
    page = {row[0]: Row(*row) for row in await db.run(pages.page_to_outline, asked)}
    if last not in page:
        raise SessionNotFound(record.name)
    return page
