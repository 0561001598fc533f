"""Appending messages."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sessions.actions.backend import Access
from sessions.actions.billing import surplus_of
from sessions.errors import Conflict, InvalidMessage, LimitExceeded
from sessions.limits import MAX_BATCH_BYTES, MAX_BATCH_MESSAGES, check_count, check_name
from sessions.log import rows, writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Draft, Written
from sessions.messages.codec import dump, encode_object
from sessions.messages.formats import Format, accept
from sessions.messages.message import NO_EXTRA, micros_of, now
from sessions.messages.parts import Json
from sessions.storage import statements
from sessions.storage.database import Pooled
from sessions.storage.jobs import Outcome
from sessions.storage.log import EVERYTHING, Log
from sessions.storage.tables import escape

_MANY = 256  # messages; more are worked on in a thread, and not sent along with others' appends
_LARGE = 2**20  # characters, likewise


async def append(
    access: Access,
    given: Sequence[Any],
    format: Format,
    *,
    pin: bool,
    key: str | None,
    expect: int | None,
    after: int | None,
    usage: Any,
    metadata: Json | None,
    created_at: datetime | None,
) -> Outcome:
    if not given:
        raise InvalidMessage("append() was given no message. Pass at least one.")
    if len(given) > MAX_BATCH_MESSAGES:
        raise LimitExceeded(
            f"One append takes at most {MAX_BATCH_MESSAGES:,} messages. Split this one."
        )
    stored_key = None if key is None else escape(check_name("key", key))
    if expect is not None:
        check_count("expect", expect)
    micros = now() if created_at is None else micros_of("created_at", created_at)
    extra: Json = {"pinned": True} if pin else NO_EXTRA
    if metadata is not None:
        extra = {**extra, "metadata": encode_object(metadata, "metadata")[1]}
    billed = None if usage is None else encode_object(usage, "usage")[1]
    writer, log = access.backend.writer, access.log
    if not writer.room.take():
        await writer.room.wait()
    try:
        drafts = _drafts(given, format, micros, extra, stored_key)
        change, is_many = _Append(log, stored_key, expect, after), len(given) > _MANY
        # In the application's transaction, SQLite refuses a write if its read has been overtaken.
        if is_many and billed is None and isinstance(access.backend.database, Pooled):
            await change.build_ahead(drafts)
            return await writer.write(log, change.locked)
        change.drafts = await asyncio.to_thread(list, drafts) if is_many else list(drafts)
        if billed is not None:
            await _add_usage(access, change.drafts, billed, after)
        size = 0
        for draft in change.drafts:
            size += len(draft.accepted[0])
        is_plain = not is_many and size <= _LARGE
        return await writer.write(log, change.locked, change.plain if is_plain else None)
    finally:
        writer.room.release()


def _drafts(
    given: Sequence[Any], format: Format, micros: int, extra: Json, key: str | None
) -> Iterator[Draft]:
    size, beside = 0, len(dump(extra)) if extra else 0
    for number, each in enumerate(given, 1):
        try:
            accepted = accept(each, format)
        except InvalidMessage as error:
            if len(given) == 1:
                raise
            raise type(error)(f"Message {number} of {len(given)}: {error}") from None
        size += len(accepted[0]) + beside
        if size > MAX_BATCH_BYTES:
            raise LimitExceeded(f"One append takes at most {MAX_BATCH_BYTES:,} bytes. Split it.")
        yield Draft(accepted, format.name, micros, extra, key if number == len(given) else None)


async def _add_usage(access: Access, drafts: list[Draft], usage: Json, after: int | None) -> None:
    """It belongs to the last of the model's messages."""
    replies = [at for at, draft in enumerate(drafts) if draft.role == "assistant"]
    at = replies[-1] if replies else len(drafts) - 1
    extra = {**drafts[at].extra, "usage": usage}
    if (
        replies
        and (surplus := await surplus_of(access, drafts[: at + 1], usage, after)) is not None
    ):
        extra["surplus"] = surplus
    drafts[at] = replace(drafts[at], extra=extra)


def check_expected(log: Log, head: Snapshot, expect: int | None) -> None:
    if expect is not None and head.moved > log.check(expect, head):
        raise Conflict(log.record.name, expect, head.moved)


class _Append(Struct):
    log: Log
    key: str | None
    expect: int | None
    after: int | None
    drafts: list[Draft] = []
    ahead: tuple[Snapshot, Written] | None = None  # in place of the drafts

    async def build_ahead(self, drafts: Iterable[Draft]) -> None:
        """Before the lock is taken, and keeping only the rows, which spares the collector."""
        seen = await self.log.current()
        self.ahead = seen, await asyncio.to_thread(writing.messages, seen, drafts, 0)

    def plain(self, head: Snapshot) -> Written:
        if self.after is not None and self.log.check(self.after, head) != head.tip:
            raise LookupError("What came after that event must be read first.")
        check_expected(self.log, head, self.expect)
        return writing.messages(head, self.drafts, EVERYTHING)  # the writer trims

    async def locked(self, log: Log, head: Snapshot) -> Written | int:
        if self.key:
            asked = {"session": log.record.key, "name": self.key}
            if found := await log.db.run(statements.keyed, [asked]):
                return int(found[0][0])
        check_expected(log, head, self.expect)
        written = Written([], head)
        if self.after is not None and await _has_moved_on(log, head, log.check(self.after, head)):
            written = writing.rewind(head, await log.at(self.after, head))
        return written.then(await self._messages(written.snapshot, log.keep))

    async def _messages(self, head: Snapshot, keep: int) -> Written:
        drafts: Iterable[Draft] = self.drafts
        if self.ahead:
            seen, built = self.ahead
            if (seen.tip, seen.erasures) == (head.tip, head.erasures):
                return built
            drafts = map(Draft.of_row, built.rows)
        elif len(self.drafts) <= _MANY:
            return writing.messages(head, drafts, keep)
        return await asyncio.to_thread(writing.messages, head, drafts, keep)


async def _has_moved_on(log: Log, head: Snapshot, seq: int) -> bool:
    """Checkpoints and labels don't change what was said or known."""
    if head.moved > seq:
        return True
    since = await log.select(statements.kinds_between, [(seq + 1, head.tip)])
    return any(kind not in (rows.CHECKPOINT, rows.LABEL) for _, kind in since)
