"""Finding the messages that hold a text, and erasing one."""

import asyncio
import json
import re
from typing import Any

from sessions.actions.backend import Access
from sessions.actions.erasure.eraser import Eraser
from sessions.actions.erasure.running import erase
from sessions.actions.erasure.sources import ROLLOVER
from sessions.actions.history import message_row
from sessions.errors import InvalidArgument
from sessions.log import rows
from sessions.log.requests import digests_in
from sessions.log.rows import Row
from sessions.messages.codec import decode
from sessions.messages.message import Message
from sessions.storage import erasure_statements as sql
from sessions.storage import prompts, statements
from sessions.storage.cache import Cache
from sessions.storage.erasure_statements import Relation, Source
from sessions.storage.session_log import SessionLog

_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]){1,1000}')
_JSON_DEPTH = 3  # of JSON inside a string inside JSON, as in a tool's arguments


async def redact(access: Access, seq: int) -> None:
    async def erasure(eraser: Eraser) -> None:
        log = SessionLog(eraser.db, access.log.record, Cache())
        head = await log.current()
        found = await log.rows([(seq, seq)]) if log.check(seq, head) else []
        if found and _carried_summary(found[0]):
            eraser.condemn(log.record.owner_of(seq), seq)
        else:
            await message_row(log, head, seq)  # raises for any other kind of event
            eraser.condemn(*await _original(eraser, log.record.owner_of(seq), seq))
        await eraser.erase_condemned()

    await erase(access.backend, access.log.record.key, [erasure])


async def find(log: SessionLog, text: str) -> list[Message]:
    if not isinstance(text, str) or not text:
        got = "an empty one" if text == "" else type(text).__name__
        raise InvalidArgument(f"find() takes the string to look for, not {got}.")
    found: list[Message] = []
    tip = (await log.current()).tip
    recorded = await prompts.read_all(log.db, log.record, tip)
    digests = {digest for digest, body in recorded.items() if _holds(decode(body), text)}
    async for page in log.walk([(1, tip)], backwards=False):
        found += await asyncio.to_thread(_holders, text, digests, page, await log.messages(page))
    return found


async def _original(eraser: Eraser, owner: int, seq: int) -> tuple[int, int]:
    """A copy is erased from its original, which takes every other copy with it."""
    while True:
        await eraser.family.ensure_sources(await eraser.family.run(sql.relative, [owner]))
        found = await eraser.sources(sql.sources_of_event, [{"session": owner, "seq": seq}])
        carried = [s for s in found if s.relation in (Relation.CARRIED, Relation.CARRIED_SYSTEM)]
        carried = carried or [s for s in found[:1] if await _is_exact_copy(eraser, s)]
        if not carried:
            return owner, seq
        owner, seq = carried[0].session, carried[0].first


async def _is_exact_copy(eraser: Eraser, source: Source) -> bool:
    """Whether a message repeats its source whole, as when an adapter has had to move one."""
    places = (source.session, source.first), (source.holder, source.seq)
    asked = [{"session": key, "first": seq, "last": seq} for key, seq in places]
    found = [Row(*row) for row in await eraser.db.run(statements.events_between, asked)]
    return source.first == source.last and len(found) == 2 and found[0].body == found[1].body


def _carried_summary(row: Row) -> Message | None:
    """No message of a rollover leads to the summary that it began with, so that stands for one."""
    is_carried = row.kind == rows.CHECKPOINT and rows.fields(row)["strategy"] == ROLLOVER
    return rows.shown_of(row) if is_carried else None


def _holders(
    text: str, digests: set[str], page: list[Row], messages: list[Message]
) -> list[Message]:
    """A reply also holds the text if the prompt or tools of its request do: `digests` are those."""
    by_seq, found = {message.seq: message for message in messages}, []
    for row in page:
        message = by_seq.get(row.seq) or _carried_summary(row)
        if message is None:
            continue
        # The row keeps the metadata that it was appended with, even after an update.
        beside = [message.extra, decode(row.extra or "{}")]
        fields = [each.get(name) for each in beside for name in ("metadata", "usage")]
        if not digests.isdisjoint(digests_in(message.extra)) or _holds(
            fields if message.erased else [message.raw, *fields], text
        ):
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
        written = _JSON_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), written)
    return text in written
