"""Following a session: its events once and in order, with the text of drafts between them."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from sessions.actions.backend import Access
from sessions.actions.live import lapsed
from sessions.actions.live.handle import Handle
from sessions.errors import EncryptionError, SchemaError, SessionNotFound, StorageError
from sessions.log import rows
from sessions.log.branches import Span
from sessions.log.events import Abandoned, Event, event_of
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.storage.catalog import Record
from sessions.storage.database import Database
from sessions.storage.live.drafts import StoredDraft
from sessions.storage.live.feed import Feed, Page
from sessions.storage.live.hub import Hub
from sessions.storage.live.lines import Lines
from sessions.storage.session_log import SessionLog

_PAGE = 256  # events; the most that a slow follower holds
_PAGE_ATTACHMENTS = 2**24  # characters
_RETRY = 0.25  # seconds


@dataclass(frozen=True, slots=True)
class Delta:
    """More text of a reply that is being streamed. `start` is how much of it came before.

    `draft` tells simultaneous replies apart, and `after` is as that draft was given it.

    Show the text until the next message or rewind, or a delta that says it was `dropped`, which has
    no text. A reply that finishes before its text is first saved arrives only as its message.
    """

    kind: str = field(default="delta", init=False, repr=False)
    text: str = field(repr=False)
    start: int
    draft: str
    after: int | None
    dropped: bool = False  # as by an erasure


async def follow(
    handle: Handle, after: int, abandoned: Abandoned
) -> AsyncGenerator[Event | Delta, None]:
    access, hub, feed = await _join(handle, after)
    record, drafts = access.log.record, _Drafts(access.backend.database)
    try:
        while await _is_current(feed, record.name):
            access.log.check(after, Snapshot(tip=feed.head))
            changed, erasures = feed.changed, feed.erasures
            if after < feed.head:
                page = await _page(access, hub, feed, after)
                for each in _news(page, record, drafts, abandoned):
                    if not await _is_current(feed, record.name) or feed.erasures != erasures:
                        break  # what was read may have been erased since
                    after = each.seq if isinstance(each, Event) else after
                    yield each
            elif delta := await drafts.next_delta(feed):
                yield delta
            elif drafts.note_missing(feed):  # its message may be newer than the head that was read
                hub.refresh(feed.key)
            else:
                await changed.wait()
    finally:
        hub.leave(feed)


async def _join(handle: Handle, after: int) -> tuple[Access, Hub, Feed]:
    while True:
        access, hub = await handle.open()
        feed = hub.join(access.log.record.key, partial(lapsed.recover_soon, access))
        try:
            await _is_current(feed, access.log.record.name)
            return access, hub, feed
        except BaseException as error:
            hub.leave(feed)
            if not (
                isinstance(error, SessionNotFound)
                and await handle.has_moved_from(access, after=after or None)
            ):
                raise


async def _is_current(feed: Feed, name: str) -> bool:
    """Wait for any look at the database that has been asked for. False if the Store was closed."""
    asked = feed.asked
    while feed.answered < asked and not feed.is_closed:
        await feed.changed.wait()
    if feed.is_gone:
        raise SessionNotFound(name)
    return not feed.is_closed


async def _page(access: Access, hub: Hub, feed: Feed, after: int) -> Page:
    """Followers at the same place share one read. It is empty if it should be tried again."""

    async def read() -> Page:
        try:
            async with hub.turn_to_read:
                return await _events_in(access.log, (after + 1, min(feed.head, after + _PAGE)))
        except SessionNotFound:  # the hub will tell a deletion from a failover
            hub.refresh(feed.key)
        except StorageError as error:
            if isinstance(error, SchemaError | EncryptionError):
                raise
            await asyncio.sleep(_RETRY)
        finally:
            del feed.reads[place]
        return []

    if (place := (after, feed.erasures)) not in feed.reads:
        feed.reads[place] = access.backend.database.spawn(read())
    return await asyncio.shield(feed.reads[place])


async def _events_in(log: SessionLog, span: Span) -> Page:
    """Fewer than all of them, if their attachments are large."""
    page, attached = Page(), 0
    async with aclosing(log.events(span)) as events:
        async for row, message in events:
            page.append((row, message))
            attached += message.size - len(row.body) if message else 0
            if attached > _PAGE_ATTACHMENTS:
                break
    return page


class _Given(NamedTuple):
    stored: StoredDraft
    text: str = ""
    position: int = 0  # in its stored lines


class _Drafts:
    """How much of each draft one follower has been given."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._given: dict[int, _Given] = {}
        self._missing: set[int] = set()  # of those, the ones that were gone before the last look
        self.rewound = 0  # the seq of the newest rewind

    async def next_delta(self, feed: Feed) -> Delta | None:
        """For a follower that has had every event."""
        while self._missing:
            gone = self._given.pop(self._missing.pop(), None)
            if gone and gone.stored.seq >= self.rewound:
                return replace(_delta(gone, "", 0), dropped=True)
        for id, (stored, lines) in feed.drafts.items():
            _, text, position = self._given.get(id) or _Given(stored)
            if len(lines) > position and stored.seq <= feed.head and not stored.is_overtaken:
                key = await self._database.key(stored.data_key) if stored.data_key else None
                more = Lines(stored.session, id, key).text_of(lines[position:], position)
                given = self._given[id] = _Given(stored, text + more, len(lines))
                if more:
                    return _delta(given, given.text, len(text))
        return None

    def note_missing(self, feed: Feed) -> bool:
        self._missing = self._given.keys() - feed.drafts.keys()
        return bool(self._missing)

    def ended_by(self, message: Message | None) -> Iterator[Delta]:
        """A draft's last words are stored only in its message, so they are taken from there."""
        given = message and self._given.pop(message.extra.get(lapsed.DRAFT, 0), None)
        if message and given and message.text != given.text and message.text.startswith(given.text):
            yield _delta(given, message.text, len(given.text))


def _news(
    page: Page, log: Record, drafts: _Drafts, abandoned: Abandoned
) -> Iterator[Event | Delta]:
    for row, message in page:
        drafts.rewound = row.seq if row.kind == rows.REWIND else drafts.rewound
        yield from drafts.ended_by(message)
        yield event_of(row, log.owner_of(row.seq), message, abandoned)


def _delta(draft: _Given, text: str, start: int) -> Delta:
    return Delta(text[start:], start, f"{draft.stored.id:x}", draft.stored.after)
