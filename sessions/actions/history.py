"""Reading messages and events."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sessions.errors import EventNotFound, InvalidArgument
from sessions.log import rows
from sessions.log.branches import Span, as_spans, pages
from sessions.log.events import Abandoned, Event, event_of
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.storage import statements
from sessions.storage.loading import PAGE
from sessions.storage.session_log import EVERYTHING, SessionLog

_NEARBY = 8  # events
_VERSION = re.compile(r"([0-9]{1,18})-([0-9a-f]{1,16})")


@dataclass(frozen=True, slots=True)
class Alternative:
    """A message that was tried in some place. Rewinding to `tip` resumes where its branch ended."""

    message: Message
    tip: int

    @property
    def seq(self) -> int:
        return self.message.seq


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
    spans = (await log.branches(head)).backwards(head.tip if at is None else log.check(at, head))
    end = head.tip if before is None else before - 1
    return await messages_in(log, ((first, min(last, end)) for first, last in spans), limit)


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
        what = f"a {rows.KINDS[found[0].kind]}" if found else "the start"
        raise EventNotFound(
            f"Seq {seq} of session {log.record.name!r} is {what}, not a message. Take a message's "
            "seq from append() or history()."
        )
    return found[0]


async def message(log: SessionLog, seq: int) -> Message:
    return (await log.messages([await message_row(log, await log.current(), seq)]))[0]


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


async def alternatives(log: SessionLog, seq: int) -> list[Alternative]:
    """The messages that follow the same message, with only other kinds of event between."""
    head = await log.current()
    parent = (await message_row(log, head, seq)).parent
    branches = await log.branches(head)
    rewinds_to: dict[int, list[int]] = {}
    for rewind, target in branches.parents.items():
        if rewind <= head.tip:
            rewinds_to.setdefault(target, []).append(rewind)
    before, _ = await _next_message(log, branches.backwards(parent), backwards=True)
    starts, seqs = [before], []
    while starts:
        start = starts.pop()
        run = [(start + 1, branches.run_end(start, head.tip))]
        found, passed = await _next_message(log, run, backwards=False)
        seqs += [found] if found else []
        starts += [rewind for each in (start, *passed) for rewind in rewinds_to.get(each, ())]
    messages = await log.messages(await log.rows(as_spans(seqs)))
    return [Alternative(each, branches.newest_after(each.seq, head.tip)) for each in messages]


async def _next_message(
    log: SessionLog, spans: Iterable[Span], *, backwards: bool
) -> tuple[int, list[int]]:
    """The seq of the first message in that direction or 0, and the events passed on the way."""
    passed: list[int] = []
    for page in pages(spans, _NEARBY, PAGE, backwards=backwards):
        found = map(tuple, await log.select(statements.kinds_between, page))
        for seq, kind in sorted(found, reverse=backwards):
            if kind == rows.MESSAGE:
                return seq, passed
            passed.append(seq)
    return 0, passed
