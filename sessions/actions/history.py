"""Reading messages and events."""

import re
from collections.abc import Iterable

from sessions.errors import EventNotFound, InvalidArgument
from sessions.log import rows
from sessions.log.branches import Span
from sessions.log.events import Abandoned, Event, event_of
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.storage.loading import PAGE
from sessions.storage.session_log import EVERYTHING, SessionLog

_VERSION = re.compile(r"([0-9]{1,18})-([0-9a-f]{1,16})")


async def messages(
    log: SessionLog, limit: int | None, before: int | None, at: int | None
) -> list[Message]:
    count = (at if limit is None else limit) or 0  # there are no more messages than events
    found = None
    if before is None and (at is None or 0 < at < EVERYTHING) and 0 < count <= PAGE:
        found = await log.newest_messages(count, at)
    return found or await _walked(log, limit, before, at)


async def _walked(
    log: SessionLog, limit: int | None, before: int | None, at: int | None
) -> list[Message]:
    head = await log.current()
    tip, branches = head.tip if at is None else log.check(at, head), await log.branches(head)
    end = head.tip if before is None else before - 1
    spans = ((first, min(last, end)) for first, last in branches.backwards(tip))
    pins = await log.pins_at(tip, head)
    return list(map(pins.applied_to, await messages_in(log, spans, limit)))


async def messages_in(
    log: SessionLog, spans: Iterable[Span], limit: int | None = None
) -> list[Message]:
    """The newest `limit` messages, oldest first. `spans` must come newest first."""
    wanted = EVERYTHING if limit is None else limit
    messages: list[Message] = []
    if wanted:
        async for page in log.walk(spans, backwards=True, first_page=wanted + 2):
            found = [row for row in page if row.kind == rows.MESSAGE]
            messages += await log.messages(found[: wanted - len(messages)])
            if len(messages) == wanted:
                break
    return messages[::-1]


async def message_row(log: SessionLog, head: Snapshot, seq: int) -> Row:
    found = await log.rows([(seq, seq)]) if log.check(seq, head) else []
    if not found or found[0].kind != rows.MESSAGE:
        raise not_a_message(log, seq, found[0].kind if found else None)
    return found[0]


def not_a_message(log: SessionLog, seq: int, kind: int | None) -> EventNotFound:
    what = "the start" if kind is None else f"a {rows.KINDS[kind]}"
    return EventNotFound(
        f"Seq {seq} of session {log.record.name!r} is {what}, not a message. Take a message's "
        "seq from append() or history()."
    )


async def message(log: SessionLog, seq: int) -> Message:
    head = await log.current()
    return head.pins.applied_to((await log.messages([await message_row(log, head, seq)]))[0])


async def abandoned(log: SessionLog, previous: int, to: int) -> list[Message]:
    branches = await log.branches(await log.current())
    return await messages_in(log, branches.abandoned(previous, to)[::-1])


async def events(
    log: SessionLog, after: int, limit: int | None, read_abandoned: Abandoned
) -> list[Event]:
    head = await log.current()
    last = head.tip if limit is None else min(head.tip, after + limit)
    return [
        event_of(row, log.record.owner_of(row.seq), message, read_abandoned)
        async for row, message in log.events((after + 1, last))
    ]


async def still_holds(log: SessionLog, version: str) -> bool:
    if not (isinstance(version, str) and (found := _VERSION.fullmatch(version))):
        raise InvalidArgument("still_holds() takes the .version of this session's info().")
    seen = Snapshot(tip=int(found[1]), digest=int(found[2], 16))
    return await log.since(seen, await log.current()) is not None
