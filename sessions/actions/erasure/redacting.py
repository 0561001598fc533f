"""Finding the messages that hold a text, and erasing one."""

import asyncio
from typing import Any

from sessions.actions.backend import Access
from sessions.actions.erasure.eraser import Eraser
from sessions.actions.erasure.running import erase
from sessions.actions.erasure.sources import ROLLOVER
from sessions.actions.history import not_a_message
from sessions.errors import EncryptionError, InvalidArgument, SessionNotFound
from sessions.limits import MAX_QUERY_CHARS, check_text
from sessions.log import rows
from sessions.log.attachments import few_at_a_time
from sessions.log.branches import Span
from sessions.log.requests import digests_in
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages import escapes
from sessions.messages.codec import decode
from sessions.messages.message import Message
from sessions.storage import entries, prompts, statements
from sessions.storage import erasure_statements as sql
from sessions.storage.cache import Cache
from sessions.storage.session_log import SessionLog

_JSON_DEPTH = 3  # of JSON inside a string inside JSON, as in a tool's arguments


async def redact(access: Access, seq: int) -> None:
    async def erasure(eraser: Eraser) -> None:
        log = SessionLog(eraser.db, access.log.record, Cache())
        found = await eraser.family.run(sql.relative, [log.record.key])
        if not found or found[0].deleted:
            raise SessionNotFound(log.record.name)
        log.check(seq, Snapshot(tip=found[0].head))
        kinds = await log.select(statements.kinds_between, [(seq, seq)]) if seq else []
        kind = kinds[0][1] if kinds else None  # known without reading any content
        if kind == rows.MESSAGE:
            eraser.condemn(*await _original(eraser, log.record.owner_of(seq), seq))
        elif kind == rows.CHECKPOINT and await _may_be_carried(log, seq):
            eraser.condemn(log.record.owner_of(seq), seq)
        else:
            raise not_a_message(log, seq, kind)
        await eraser.erase_condemned()

    await erase(access.backend, "redact", access.log.record.key, [erasure])


async def find(log: SessionLog, text: str) -> list[Message]:
    if not check_text("The text to find", text, MAX_QUERY_CHARS, "Look for a part of it."):
        raise InvalidArgument("find() takes the string to look for, not an empty one.")
    found: list[Message] = []
    tip = (await log.current()).tip
    recorded = await prompts.read_all(log.db, log.record, tip)
    digests = await asyncio.to_thread(
        lambda: {digest for digest, body in recorded.items() if _holds(decode(body), text)}
    )
    spans = await _sources_of_entries(log, text)
    pages = log.walk([(1, tip)], backwards=False)
    async for page in (part async for each in pages for part in few_at_a_time(each)):
        messages, seqs = await log.messages(page), set()
        for first, last in list(spans):  # one source is enough to take an entry with it
            if seq := next((m.seq for m in messages if first <= m.seq <= last and not m.erased), 0):
                seqs.add(seq)
                spans.remove((first, last))
        found += await asyncio.to_thread(_holders, text, digests, seqs, page, messages)
    return found


async def _sources_of_entries(log: SessionLog, text: str) -> set[Span]:
    """The ranges of messages behind the entries that hold the text."""
    made_from, spans = await entries.sources(log.db, log.record.key), set()
    for name, span in made_from.items():
        bodies = await entries.read(log.db, log.record.key, name, f"{name} ", 1)
        if _holds([*map(decode, bodies.values())], text):
            spans.add(span)
    return spans


async def _original(eraser: Eraser, owner: int, seq: int) -> tuple[int, int]:
    """A copy is erased from its original, which takes every other copy with it."""
    while True:
        await eraser.family.ensure_sources(await eraser.family.run(sql.relative, [owner]))
        found = await eraser.sources(sql.sources_of_event, [{"session": owner, "seq": seq}])
        if not (originals := [source for source in found if source.relation in sql.COPIED]):
            return owner, seq
        owner, seq = originals[0].session, originals[0].first


async def _may_be_carried(log: SessionLog, seq: int) -> bool:
    """Whether a checkpoint is, or was, a rollover's summary. Without the key, any may be."""
    try:
        [row] = await log.rows([(seq, seq)])
    except EncryptionError:
        return True
    stored = rows.fields(row)
    return stored["strategy"] == ROLLOVER and bool(stored.get("summary") or stored.get("erased"))


def _carried_summary(row: Row) -> Message | None:
    """A rollover's first summary, which is found and redacted as a message: its sources aren't
    in this log.
    """
    is_carried = row.kind == rows.CHECKPOINT and rows.fields(row)["strategy"] == ROLLOVER
    return rows.shown_of(row) if is_carried else None


def _holders(
    text: str, digests: set[str], seqs: set[int], page: list[Row], messages: list[Message]
) -> list[Message]:
    """With the replies whose prompt or tools are among `digests`, and the messages of `seqs`."""
    by_seq, found = {message.seq: message for message in messages}, []
    for row in page:
        message = by_seq.get(row.seq) or _carried_summary(row)
        if message is None:
            continue
        # The row keeps the metadata that it was appended with, even after an update.
        beside = [message.extra, decode(row.extra or "{}")]
        fields = [each.get(name) for each in beside for name in ("metadata", "usage")]
        is_named = row.seq in seqs or not digests.isdisjoint(digests_in(message.extra))
        if is_named or _holds(fields if message.erased else [message.raw, *fields], text):
            found.append(message)
    return found


def _holds(value: Any, text: str) -> bool:
    if isinstance(value, dict):
        return any(_holds(each, text) for pair in value.items() for each in pair)
    if isinstance(value, list):
        return any(_holds(each, text) for each in value)
    if isinstance(value, bytes):
        return text.encode(errors="surrogatepass") in value
    if value is None:
        return False
    written = str(value)
    for _ in range(_JSON_DEPTH):
        if text in written or "\\" not in written:
            break
        written = escapes.resolved(written, escapes.ANY)
    return text in written
