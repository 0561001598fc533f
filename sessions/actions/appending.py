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
from sessions.log.writing import NewMessage, Written
from sessions.messages.codec import dump, encode_object
from sessions.messages.formats import Format, accept
from sessions.messages.message import NO_EXTRA, micros_of, now
from sessions.messages.parts import Json
from sessions.storage import statements
from sessions.storage.database import Pooled
from sessions.storage.session_log import EVERYTHING, SessionLog
from sessions.storage.tables import escape
from sessions.storage.writer.jobs import Outcome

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
        new_messages = _new_messages(given, format, micros, extra, stored_key)
        change, is_many = _Append(log, stored_key, expect, after), len(given) > _MANY
        # In the application's transaction, SQLite refuses a write if its read has been overtaken.
        if is_many and billed is None and isinstance(access.backend.database, Pooled):
            await change.build_ahead(new_messages)
            return await writer.write(log, change.locked)
        change.new_messages = (
            await asyncio.to_thread(list, new_messages) if is_many else list(new_messages)
        )
        if billed is not None:
            await _add_usage(access, change.new_messages, billed, after)
        size = 0
        for new_message in change.new_messages:
            size += len(new_message.accepted[0])
        is_plain = not is_many and size <= _LARGE
        return await writer.write(log, change.locked, change.plain if is_plain else None)
    finally:
        writer.room.release()


def _new_messages(
    given: Sequence[Any], format: Format, micros: int, extra: Json, key: str | None
) -> Iterator[NewMessage]:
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
        yield NewMessage(
            accepted, format.name, micros, extra, key if number == len(given) else None
        )


async def _add_usage(
    access: Access, new_messages: list[NewMessage], usage: Json, after: int | None
) -> None:
    """It belongs to the last of the model's messages."""
    replies = [at for at, new_message in enumerate(new_messages) if new_message.role == "assistant"]
    at = replies[-1] if replies else len(new_messages) - 1
    extra = {**new_messages[at].extra, "usage": usage}
    if (
        replies
        and (surplus := await surplus_of(access, new_messages[: at + 1], usage, after)) is not None
    ):
        extra["surplus"] = surplus
    new_messages[at] = replace(new_messages[at], extra=extra)


def check_expected(log: SessionLog, head: Snapshot, expect: int | None) -> None:
    if expect is not None and head.move_seq > log.check(expect, head):
        raise Conflict(log.record.name, expect, head.move_seq)


class _Append(Struct):
    log: SessionLog
    key: str | None
    expect: int | None
    after: int | None
    new_messages: list[NewMessage] = []
    ahead: tuple[Snapshot, Written] | None = None  # in place of the new_messages

    async def build_ahead(self, new_messages: Iterable[NewMessage]) -> None:
        """Before the lock is taken, and keeping only the rows, which spares the collector."""
        seen = await self.log.current()
        self.ahead = seen, await asyncio.to_thread(writing.messages, seen, new_messages, 0)

    def plain(self, head: Snapshot) -> Written:
        if self.after is not None and self.log.check(self.after, head) != head.tip:
            raise LookupError("What came after that event must be read first.")
        check_expected(self.log, head, self.expect)
        return writing.messages(head, self.new_messages, EVERYTHING)  # the writer trims

    async def locked(self, log: SessionLog, head: Snapshot) -> Written | int:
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
        new_messages: Iterable[NewMessage] = self.new_messages
        if self.ahead:
            seen, built = self.ahead
            if (seen.tip, seen.erasures) == (head.tip, head.erasures):
                return built
            new_messages = map(NewMessage.of_row, built.rows)
        elif len(self.new_messages) <= _MANY:
            return writing.messages(head, new_messages, keep)
        return await asyncio.to_thread(writing.messages, head, new_messages, keep)


async def _has_moved_on(log: SessionLog, head: Snapshot, seq: int) -> bool:
    """Checkpoints and labels don't change what was said or known."""
    if head.move_seq > seq:
        return True
    since = await log.select(statements.kinds_between, [(seq + 1, head.tip)])
    return any(kind not in (rows.CHECKPOINT, rows.LABEL) for _, kind in since)
