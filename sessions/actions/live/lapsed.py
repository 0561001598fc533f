"""Storing the text of drafts whose process has died."""

import asyncio
from contextlib import suppress

from sessions.actions.backend import Access
from sessions.errors import SessionNotFound, StorageError
from sessions.log import writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage, Written
from sessions.messages.formats import Format, accept, get_format
from sessions.messages.parts import Json, Text
from sessions.storage.live import drafts
from sessions.storage.live.drafts import StoredDraft
from sessions.storage.session_log import EVERYTHING, SessionLog
from sessions.telemetry import warn

DRAFT = "draft"  # in a message's `extra`: the id of the draft that it ended
INTERRUPTED = {"interrupted": True}


def as_reply(text: str, format: Format) -> Json:
    return format.write("assistant", [Text(text)], None)[0]


async def due(access: Access, log: SessionLog) -> list[StoredDraft]:
    """The session's lapsed drafts, but for any whose message would undo one that is still alive."""
    stored, own = await drafts.of_sessions(log.db, [log.record.key]), access.backend.keeper.kept
    alive = [d for d in stored if (not d.has_lapsed or d.id in own) and not d.is_overtaken]
    return [
        draft
        for draft in stored
        if draft.has_lapsed
        and draft.id not in own
        and not any(_would_undo(draft, other) for other in alive)
    ]


async def recover(access: Access) -> bool:
    """True if any draft was due. Each ends in a commit of its own."""
    found = await due(access, access.log)
    for draft in found:
        await _end(access, draft)
    return bool(found)


async def recover_for_reader(access: Access) -> bool:
    """A reader goes on without the text if the database won't take it."""
    try:
        return await recover(access)
    except StorageError as error:
        warn(f"A draft of session {access.log.record.name!r} could not be stored", error)
        return False


def recover_soon(access: Access) -> None:
    async def run() -> None:
        try:
            with suppress(SessionNotFound):
                await recover_for_reader(access)
        finally:
            del tasks[key]

    tasks, key = access.backend.background, (recover, access.log.record.key)
    if key not in tasks:
        tasks[key] = asyncio.create_task(run())


def _would_undo(lapsed: StoredDraft, alive: StoredDraft) -> bool:
    is_retry = lapsed.name is not None and lapsed.name == alive.name
    return is_retry or lapsed.after is not None or alive.expect is not None


async def _end(access: Access, draft: StoredDraft) -> None:
    async def build(log: SessionLog, head: Snapshot) -> Written | None:
        text = await drafts.take(log.db, draft.session, draft.id)
        if not text or await _is_outdated(log, head, draft):
            return None
        format, start = get_format(draft.format), Written([], head)
        if draft.after is not None and head.move_seq > draft.after:
            start = writing.rewind(head, await log.at(draft.after, head))
        extra = {"metadata": INTERRUPTED, DRAFT: draft.id}
        new = NewMessage(
            accept(as_reply(text, format), format), format.name, draft.written_at, extra
        )
        return start.then(writing.messages(start.snapshot, [new], EVERYTHING))

    await access.backend.writer.write(access.log, build)


async def _is_outdated(log: SessionLog, head: Snapshot, draft: StoredDraft) -> bool:
    """Whether it was overtaken, a retry has answered, or the place that it asked for is taken."""
    has_place = draft.after is not None or draft.expect is not None
    if head.rewind_seq > draft.seq or (has_place and head.move_seq > draft.seq):
        return True
    return await is_answered(log, draft)


async def is_answered(log: SessionLog, draft: StoredDraft) -> bool:
    """Whether a retry has used its key."""
    return bool(await log.seq_of_key(draft.name))
