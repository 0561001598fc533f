"""Appending messages."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sessions.actions import recording
from sessions.actions.backend import Access
from sessions.actions.billing import bill_of
from sessions.actions.erasure import quoting
from sessions.actions.erasure.sources import save
from sessions.actions.live import lapsed
from sessions.actions.live.ending import Ending, Fate
from sessions.actions.recording import Recording
from sessions.context.result import Context
from sessions.errors import Conflict, InvalidArgument, InvalidMessage, LimitExceeded
from sessions.limits import (
    MAX_BATCH_BYTES,
    MAX_BATCH_MESSAGES,
    MAX_USAGE_BYTES,
    check_count,
    check_name,
)
from sessions.log import attachments, rows, writing
from sessions.log.branches import as_spans
from sessions.log.snapshot import Snapshot
from sessions.log.spending import reported_in
from sessions.log.writing import NewMessage, Written
from sessions.messages.codec import dump, encode_object, stored_form
from sessions.messages.formats import Format, accept
from sessions.messages.message import NO_EXTRA, micros_of, now
from sessions.messages.parts import Json
from sessions.metrics import count_tokens
from sessions.storage import prompts, statements
from sessions.storage.session_log import EVERYTHING, SessionLog
from sessions.storage.tables import escape
from sessions.threads import off_loop_if
from sessions.tokens.usage import counts_of

# An append past either size is built in a thread, and gets a commit of its own.
_MANY, _LARGE = 256, 2**20  # messages, characters
_USUAL_WINDOW = 2**18  # characters


async def append(
    access: Access,
    given: Sequence[Any],
    format: Format,
    *,
    pin: bool = False,
    key: str | None,
    expect: int | None,
    after: int | None,
    usage: Any = None,
    metadata: Json | None = None,
    created_at: datetime | None = None,
    sources: Iterable[int] | Mapping[int, Iterable[int]] = (),
    context: Context | None = None,
    ending: Ending | None = None,
) -> tuple[int, Snapshot | None]:
    """The last message's seq, and the snapshot after it unless the key made this a repeat."""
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
    by_place = {} if sources == () else _sources_by_place(sources, len(given))
    billed = None if usage is None else _checked_usage(usage)
    if context is not None:
        context = recording.checked_context(access.log.record, context)
    async with access.backend.writer.room:
        checking = _checked(given, format, micros, extra, stored_key)
        messages = await asyncio.to_thread(list, checking) if len(given) > _MANY else list(checking)
        if billed is not None:
            await _add_usage(access, messages, billed, after, context)
        else:
            for at, new in enumerate(messages):
                if spent := reported_in(new.payload, new.extra):
                    messages[at] = replace(new, extra={**new.extra, **spent})
        if ending:
            reply = messages[at := _place_of_reply(messages)]
            messages[at] = replace(reply, extra={**reply.extra, lapsed.DRAFT: ending.draft})
        change = _Append(access, messages, stored_key, expect, after, by_place, ending)
        if context and (not context._additions or any(m.role == "assistant" for m in messages)):
            change.recording = recording.record(context, messages, _place_of_reply(messages))
            change.after = recording.point_after(context, after) if type(after) is int else after
        write = access.backend.writer.write
        written = await write(access.log, change.build, change.build_from_cache, _reach(access))
        while change.is_behind_draft:
            await lapsed.recover(access)
            written = await write(access.log, change.build)
    if billed is not None and written:
        count_tokens(partial(counts_of, billed))
    return (written.rows[-1].seq, written.snapshot) if written else (change.repeated_seq, None)


def _reach(access: Access) -> int:
    """Compression looks at the whole window after an append, so it is loaded whole at once."""
    settings = access.compression
    if not (settings and settings.enabled):
        return 0
    return max(_USUAL_WINDOW, 8 * (settings.max_tokens or 0))


def check_expected(log: SessionLog, head: Snapshot, expect: int | None) -> None:
    if expect is not None and head.move_seq > log.check(expect, head):
        raise Conflict(log.record.name, expect, head.move_seq)


def is_as_expected(head: Snapshot, expect: object) -> bool:
    """For a cached snapshot, where a mismatch is no error yet: the cache may be behind."""
    return expect is None or (type(expect) is int and head.move_seq <= expect <= head.tip)


def _sources_by_place(given: object, count: int) -> dict[int, list[int]]:
    """For each message that has any. A negative one counts back from it, within this append."""
    if not isinstance(given, Mapping):
        given = dict.fromkeys(range(count), _listed(given))
    by_place = {check_count("A message's place", at): _listed(seqs) for at, seqs in given.items()}
    for at, seqs in by_place.items():
        if at >= count or not all(type(seq) is int and seq and seq >= -at for seq in seqs):
            raise InvalidArgument(
                "A source must be a seq, or -n for the message n places earlier in this append. "
                "The keys of sources= are places among the messages, from 0."
            )
    return {at: seqs for at, seqs in by_place.items() if seqs}


def _listed(seqs: object) -> list[Any]:
    if not isinstance(seqs, Iterable):
        raise InvalidArgument(f"sources must be a list of seqs, not {type(seqs).__name__}.")
    return list(seqs)


def _checked(
    given: Sequence[Any], format: Format, micros: int, extra: Json, key: str | None
) -> Iterator[NewMessage]:
    size, extra_size = 0, len(dump(extra)) if extra else 0
    for number, each in enumerate(given, 1):
        try:
            accepted = accept(each, format)
        except InvalidMessage as error:
            if len(given) == 1:
                raise
            raise type(error)(f"Message {number} of {len(given)}: {error}") from None
        size += len(accepted[0]) + extra_size
        if size > MAX_BATCH_BYTES:
            raise LimitExceeded(f"One append takes at most {MAX_BATCH_BYTES:,} bytes. Split it.")
        is_last = number == len(given)
        yield NewMessage(accepted, format.name, micros, extra, key if is_last else None)


def _checked_usage(given: object) -> Json:
    text, usage = encode_object(given, "usage")
    if len(text) > MAX_USAGE_BYTES:
        raise LimitExceeded(
            f"usage is {len(text):,} bytes as JSON; the limit is {MAX_USAGE_BYTES:,}. Pass the "
            "reply's usage, and not the whole reply."
        )
    return usage


def _place_of_reply(messages: list[NewMessage]) -> int:
    """A usage and a request go with the last of the model's messages."""
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    return replies[-1] if replies else len(messages) - 1


async def _add_usage(
    access: Access,
    messages: list[NewMessage],
    usage: Json,
    after: int | None,
    context: Context | None,
) -> None:
    at = _place_of_reply(messages)
    extra = {**messages[at].extra, "usage": usage}
    is_reply = messages[at].role == "assistant"
    if is_reply and (bill := await bill_of(access, messages[: at + 1], usage, after, context)):
        extra["bill"] = stored_form(bill)
    messages[at] = replace(messages[at], extra=extra)


class _Append(Struct):
    access: Access
    messages: list[NewMessage]
    key: str | None
    expect: int | None
    after: int | None
    sources: dict[int, list[int]]
    ending: Ending | None
    recording: Recording | None = None
    is_behind_draft: bool = False  # a lapsed one, whose text must be stored first
    repeated_seq: int = 0  # of the earlier append, if the key turns out to be used

    def build_from_cache(self, head: Snapshot) -> Written | None:
        may_rewind = not (
            self.after is None or (type(self.after) is int and self.after == head.tip)
        )
        if self.ending or self._is_large() or may_rewind or not is_as_expected(head, self.expect):
            return None
        if self.sources or any(map(_needs_other_rows, self.messages)):
            return None
        if self.recording and not self.recording.is_stored(self.access.log.record, head):
            return None
        return writing.messages(head, self.messages, EVERYTHING)

    async def build(self, log: SessionLog, head: Snapshot) -> Written | None:
        fate = await self.ending.remove(log, head) if self.ending else Fate()
        may_be_behind = log.cache_entry.has_drafts and not self.ending
        self.is_behind_draft = may_be_behind and bool(await lapsed.due(self.access, log))
        if self.is_behind_draft:
            return None
        if earlier := await log.seq_of_key(self.key):
            self.repeated_seq = earlier
            return None
        if fate.is_dropped:
            self.repeated_seq = fate.stored.seq if fate.stored else 0
            return None
        check_expected(log, head, None if fate.stored else self.expect)
        start, after = Written([], head), fate.stored.parent if fate.stored else self.after
        if after is not None and await _has_moved_on(log, head, log.check(after, head)):
            start = writing.rewind(head, await log.at(after, head))
        messages, tip = list(self.messages), start.snapshot.tip
        for at, seqs in self.sources.items():
            spans = as_spans(log.check(n, head) if n > 0 else tip + 1 + at + n for n in seqs)
            extra = {**messages[at].extra, "sources": [list(span) for span in spans]}
            messages[at] = replace(messages[at], extra=extra)
        messages, sources = await quoting.checked(log, tip, messages)
        write = partial(writing.messages, start.snapshot, messages, log.cache_entry.steps_needed)
        written = await off_loop_if(self._is_large(), write)
        await save(log.db, sources)
        if self.recording and not messages[self.recording.at].extra.get("erased"):
            seq = written.rows[self.recording.at].seq
            await prompts.add(log.db, log.record.key, seq, self.recording.bodies)
        return start.then(written)

    def _is_large(self) -> bool:
        return len(self.messages) > _MANY or sum([len(m.body) for m in self.messages]) > _LARGE


def _needs_other_rows(new: NewMessage) -> bool:
    is_long = len(new.body) >= attachments.LEAST
    return quoting.has_sources(new) or (is_long and attachments.has_any(new.parts))


async def _has_moved_on(log: SessionLog, head: Snapshot, seq: int) -> bool:
    """Whether anything but checkpoints, labels, refusals and pins came after that event."""
    if head.move_seq > seq:
        return True
    since = await log.select(statements.kinds_between, [(seq + 1, head.tip)])
    return any(
        kind not in (rows.CHECKPOINT, rows.LABEL, rows.REFUSAL, rows.PIN) for _, kind in since
    )
