"""Carrying whole sessions out of one database and into another."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sessions.actions.backend import Access, Scope
from sessions.actions.entries import encoded as encoded_entries
from sessions.actions.entries import read as read_entries
from sessions.actions.erasure import sources
from sessions.errors import InvalidArgument, InvalidMessage
from sessions.limits import check_name
from sessions.log import archive, writing
from sessions.log.branches import Span
from sessions.log.requests import digests_in
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage, Written
from sessions.messages.codec import EXACT_KEY, decode, dump, encode_object
from sessions.messages.message import Message, micros_of
from sessions.messages.parts import FormatName, Json
from sessions.storage import catalog, entries, prompts
from sessions.storage.catalog import SessionInfo
from sessions.storage.driver import Driver
from sessions.storage.tables import escape, unescape
from sessions.storage.writer.locked import store

_PORTABLE = ("pinned", "metadata", "usage", "spent", "erased", "traits")


@dataclass(frozen=True)
class Archive:
    """A whole session that has been checked, and is ready for `Store.import_sessions()`."""

    id: str
    format: FormatName
    user_id: str | None
    _written: Written = field(repr=False)
    _columns: Json = field(repr=False)  # the rest of its row
    _prompts: dict[int, dict[str, str]] = field(repr=False, default_factory=dict)
    _entries: dict[str, str] = field(repr=False, default_factory=dict)
    _entry_sources: dict[str, Span] = field(repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        check_name("id", self.id)
        if self.user_id is not None:
            check_name("user_id", self.user_id)

    @classmethod
    def of_messages(cls, id: str, messages: Sequence[Message]) -> Self:
        """From `parse_message()` or `history()`. The first one's format is the session's."""
        if not (messages and all(isinstance(each, Message) for each in messages)):
            raise InvalidArgument("Pass at least one Message, from parse_message() or history().")
        written = writing.messages(Snapshot(), map(_new_message, messages), keep=0)
        columns = {"agent_id": None, "created_at": min(each.micros for each in messages)}
        return cls(id, messages[0].format, None, written, columns)

    @classmethod
    def of_records(cls, records: Iterable[Any]) -> Self:
        """From `Session.export()`. An error is about the last record that was taken."""
        unread = map(decoded, records)
        header, rebuilder = archive.read_header(next(unread, None)), archive.Rebuilder(escape)
        for record in unread:
            rebuilder.add(record)
        if (count := len(rebuilder.written.rows)) != header.events:
            raise InvalidMessage(
                f"The export ends after {count:,} events, and its header says "
                f"{header.events:,}. Export the session again."
            )
        if header.agent_id is not None:
            check_name("agent_id", header.agent_id)
        columns = {
            "agent_id": header.agent_id,
            "metadata": encode_object(header.metadata, "metadata")[0],
            "state": encode_object(header.state, "state")[0],
            "created_at": micros_of("created_at", header.created_at),
            "beginning": {"erased_through": min(header.erased_through, header.events)},
        }
        return cls(
            header.id,
            header.format,
            header.user_id,
            rebuilder.written,
            columns,
            rebuilder.prompts,
            encoded_entries(header.entries),
            header.entry_sources,
        )

    @staticmethod
    def is_header(record: object) -> bool:
        """Whether an export begins with this record."""
        return isinstance(record, dict) and (archive.MARK in record or EXACT_KEY in record)

    def renamed(self, id: str, *, user_id: str | None = None) -> Self:
        """The same session under another id and, if one is given, another owner."""
        return replace(self, id=id, user_id=self.user_id if user_id is None else user_id)


async def export(access: Access) -> list[Json]:
    """The header, then every event. A fork's are all there, so it will stand alone."""
    log, record = access.log, access.log.record
    seen = await log.current()
    kept = await read_entries(log, "", None, None)  # first, so the events have all that they name
    head, events = await log.current(), []
    unwritten = await prompts.read_all(log.db, record, head.tip)
    async for row, message in log.events((1, head.tip)):
        # A fork doesn't inherit keys, and may use them again.
        is_own = record.owner_of(row.seq) == record.key
        key = unescape(row.name) if row.name and is_own else None
        events.append(archive.record_of(row, message, key, is_own=is_own))
        if message and (digests := sorted(digests_in(message.extra) & unwritten.keys())):
            events[-1]["prompts"] = {digest: decode(unwritten.pop(digest)) for digest in digests}
    info = await catalog.describe(log.db, record.key, record.name)
    header = {
        archive.MARK: archive.VERSION,
        **{name: getattr(info, name) for name in ("id", "user_id", "agent_id", "format")},
        "created_at": info.created_at.isoformat(),
        "metadata": info.metadata,
        "state": await log.state(Snapshot()),
        "events": head.tip,
        "erased_through": head.erased_through,
    }
    if kept:
        header["entries"] = kept
    if made_from := await entries.sources(log.db, record.key):
        header["entry_sources"] = {name: list(span) for name, span in made_from.items()}
    if await log.since(seen, await log.current()) is None:  # some of what was read has been erased
        return await export(access)
    return [json.loads(dump(record)) for record in (header, *events)]


async def import_sessions(scope: Scope, given: Iterable[Archive]) -> list[SessionInfo]:
    archives = list(given) if isinstance(given, Iterable) else None
    if archives is None or not all(isinstance(each, Archive) for each in archives):
        raise InvalidArgument("Pass a list, made by Archive.of_records() or Archive.of_messages().")

    async def add_all(db: Driver) -> list[SessionInfo]:
        return [await add(db, scope.namespace, each) for each in archives]

    owners = [catalog.owner_of(scope.namespace, each.user_id) for each in archives]
    return await (await scope.backend()).database.transaction(add_all, owners=owners)


async def add(db: Driver, namespace: str, new: Archive) -> SessionInfo:
    info = await catalog.add(
        db, namespace, new.id, user_id=new.user_id, format=new.format, **new._columns
    )
    await store(db, info._key, catalog.empty_log(info), new._written)
    for seq, bodies in new._prompts.items():
        await prompts.add(db, info._key, seq, bodies)
    await entries.write(db, info._key, new._entries, new._entry_sources)
    await sources.record_stored(db, info._key)
    return await catalog.describe(db, info._key, new.id)


def _new_message(message: Message) -> NewMessage:
    # The rest of `extra` is about the message's place in the session that it came from.
    extra = {name: value for name, value in message.extra.items() if name in _PORTABLE}
    return NewMessage.copy_of(message, extra)


def decoded(record: Any) -> Any:
    """With the bytes and lone surrogates that the export had to spell out."""
    if not (isinstance(record, dict) and EXACT_KEY in record):
        return record
    try:
        return decode(json.dumps(record, separators=(",", ":")))
    except (TypeError, ValueError, RecursionError):
        raise InvalidMessage("This record is damaged.") from None
