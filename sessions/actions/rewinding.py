"""Naming points of a session, and going back to them."""

from sessions.actions import history
from sessions.actions.appending import check_expected
from sessions.actions.backend import Access
from sessions.actions.compressing import summarizer_for
from sessions.actions.erasure import sources
from sessions.errors import EventNotFound, InvalidArgument
from sessions.limits import check_count, check_name
from sessions.log import rows, writing
from sessions.log.events import Checkpoint
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.parts import Json, is_empty
from sessions.storage import statements
from sessions.storage.session_log import SessionLog
from sessions.storage.tables import escape

Point = int | str | Checkpoint

NOTE_TOKENS = 300
_NOTE = "This attempt was abandoned. Say what was tried and what came of it."


async def resolve(log: SessionLog, head: Snapshot, point: Point) -> int:
    name = log.record.name
    if isinstance(point, str):
        label = escape(check_name("A label", point))
        found = await log.select(statements.label_between, [(1, head.tip)], name=label)
        if seqs := [int(seq) for (seq,) in found if seq]:
            return max(seqs)
        raise EventNotFound(f"Session {name!r} has no label {point!r}. Set one with label().")
    if isinstance(point, Checkpoint):
        if not (0 < point.seq <= head.tip and log.record.owner_of(point.seq) == point._owner):
            whose = "from a dry run" if point.seq < 0 else "another session's"
            raise EventNotFound(
                f"That checkpoint is {whose}. Take one from checkpoints() of session {name!r}."
            )
        return point.seq
    return log.check(point, head)


async def label(access: Access, name: str) -> int:
    stored = escape(check_name("A label", name))

    def build_from_cache(head: Snapshot) -> Written:
        return writing.event(head, rows.LABEL, {"name": name}, stored)

    async def build(log: SessionLog, head: Snapshot) -> Written:
        return build_from_cache(head)

    return (await access.backend.writer.write(access.log, build, build_from_cache)).rows[-1].seq


async def rewind(
    access: Access, to: Point | None, undo: int | None, expect: int | None, *, summarize: bool
) -> Row:
    if (to is None) == (undo is None):
        raise InvalidArgument(
            "rewind() takes one of a point to go to and undo=n, a number of turns."
        )
    turns = 0 if undo is None else check_count("undo", undo, least=1)

    async def target(log: SessionLog, head: Snapshot) -> int:
        check_expected(log, head, expect)
        return await (_before_turns(log, head, turns) if to is None else resolve(log, head, to))

    async def attempt() -> Written | None:
        """None if an erasure came while the note was being written."""
        seen = await access.log.current()
        reached = await access.log.at(await target(access.log, seen), seen)
        note, usage = await _note(access, seen.tip, reached.tip) if summarize else (None, [])

        def build_from_cache(head: Snapshot) -> Written | None:
            is_unchanged = (head.tip, head.digest) == (seen.tip, seen.digest)
            return writing.rewind(head, reached) if is_unchanged and not note else None

        async def build(log: SessionLog, head: Snapshot) -> Written | None:
            if summarize and await log.since(seen, head) is None:
                return None
            check_expected(log, head, expect)
            point = reached.tip if summarize else await target(log, head)
            written = writing.rewind(head, await log.at(point, head), note, usage)
            if note:
                left = (await log.branches(head)).abandoned(seen.tip, point)
                record = log.record
                await sources.save(log.db, sources.within(record, record.key, head.tip + 1, left))
            return written

        return await access.backend.writer.write(access.log, build, build_from_cache)

    while not (written := await attempt()):
        pass
    return written.rows[0]


async def _note(access: Access, previous: int, to: int) -> tuple[str | None, list[Json]]:
    if messages := await history.abandoned(access.log, previous, to):
        summarizer = summarizer_for(access, falls_back=True, instructions=_NOTE)
        return await summarizer.summarize(messages, max_tokens=NOTE_TOKENS), summarizer.usages
    return None, []


async def _before_turns(log: SessionLog, head: Snapshot, turns: int) -> int:
    spans, found = (await log.branches(head)).backwards(head.tip), 0
    async for page in log.walk(spans, backwards=True, first_page=8):
        for row in page:
            if row.kind == rows.MESSAGE and (message := rows.message_of(row)).role == "user":
                found += not is_empty(message.parts)
                if found == turns:
                    return row.parent
    raise EventNotFound(
        f"undo={turns} goes past the start: session {log.record.name!r} has {found} turn(s). "
        "Use rewind(0) to go back to the start."
    )
