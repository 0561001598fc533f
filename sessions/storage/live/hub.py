"""Watching all the sessions that this process follows, with one task and one connection.

The database is the only source of truth. A notification just says where to look at once, so one
that is lost delays a follower until the next look at every session, and no more.

On PostgreSQL it listens, and also looks at every session once a second. It marks a session as
followed for a minute at a time, and only the writers of such a session notify. It polls instead on
SQLite, through PgBouncer, on a standby, in a read-only role, or with a pool of under three
connections: 25 times a second, or less often if that would take over a fifth of its time.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from time import monotonic

from sqlalchemy import ClauseElement, select, update

from sessions.errors import LimitExceeded, StorageError
from sessions.limits import MAX_FOLLOWERS
from sessions.storage.clauses import IS_LIVE, THIS_SESSION, Statement, constant
from sessions.storage.database import Pooled
from sessions.storage.driver import Collided, Driver, Lost, Runner
from sessions.storage.expressions import Clock, among, listed
from sessions.storage.live import drafts
from sessions.storage.live.feed import Feed, SeenDraft
from sessions.storage.tables import sessions
from sessions.telemetry import warn

_POLL = 0.04  # seconds between looks at sessions whose changes are not announced
_SWEEP = 1.0  # and at the others
_MOST_BUSY = 0.2  # of its time; with very many sessions, it looks less often
_RETRY = 0.25  # seconds
_FOLLOWED_FOR = 60_000_000  # microseconds, renewed when half have passed

s = sessions.c
_are_these = among(s.id, "keys") & IS_LIVE
_is_announced = s.followed_until > Clock() + constant(_FOLLOWED_FOR // 2)
_versions = Statement(
    lambda: select(s.id, s.head, s.erasures, s.has_drafts, _is_announced).where(_are_these)
)


@Statement
def _ask_for_announcements() -> ClauseElement:
    free = select(s.id).where(THIS_SESSION).with_for_update(skip_locked=True).correlate(None)
    until = Clock() + constant(_FOLLOWED_FOR)
    return update(sessions).where(THIS_SESSION, s.id.in_(free)).values(followed_until=until)


class Hub:
    def __init__(self, database: Pooled) -> None:
        self._database = database
        self._feeds: dict[int, Feed] = {}
        self._followers = 0
        self.turn_to_read = asyncio.Lock()  # so that followers take one connection of the pool
        self._stale: set[int] = set()
        self._wake = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._may_listen = database.dialect.announces and database.pool.can_spare_one

    def join(self, key: int, on_lapse: Callable[[], None]) -> Feed:
        if self._followers >= MAX_FOLLOWERS:
            raise LimitExceeded(
                f"A Store has at most {MAX_FOLLOWERS:,} followers on one event loop. Close those "
                "whose clients have gone, or use more processes."
            )
        self._followers += 1
        feed = self._feeds.get(key) or self._feeds.setdefault(key, Feed(key, on_lapse))
        feed.followers += 1
        self.refresh(key)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run(), context=Context())
        return feed

    def leave(self, feed: Feed) -> None:
        self._followers -= 1
        feed.followers -= 1
        if not feed.followers:
            del self._feeds[feed.key]
            self._wake.set()

    def refresh(self, key: int) -> None:
        """Its followers yield nothing more until the database has been looked at again."""
        if feed := self._feeds.get(key):
            feed.asked += 1
            self._look_soon(key)

    async def close(self) -> None:
        if self._task and not self._task.done():
            self._task.cancel()
            await asyncio.wait([self._task])
        for feed in self._feeds.values():
            feed.is_closed = True
            feed.wake_followers()

    def _look_soon(self, key: int) -> None:
        if key in self._feeds:
            self._stale.add(key)
            self._wake.set()

    async def _run(self) -> None:
        has_failed = False
        while self._feeds:
            try:
                if self._may_listen:
                    await self._database.read(self._listen)
                else:
                    await self._watch(self._database, is_listening=False)
            except StorageError as error:
                if not has_failed:
                    warn("Followers are waiting for the database", error)
                has_failed = True
                await asyncio.sleep(_RETRY)

    async def _listen(self, driver: Driver) -> None:
        self._may_listen = await driver.listen(self._look_soon, self._wake.set)
        if self._may_listen:
            try:
                await self._watch(driver, is_listening=True)
            finally:
                driver.is_broken = True  # closing it is the sure way to stop listening

    async def _watch(self, db: Runner, *, is_listening: bool) -> None:
        next_sweep, unheard = 0.0, set[int]()
        while self._feeds:
            self._wake.clear()
            start, keys, self._stale = monotonic(), self._stale | unheard, set()
            is_sweep = start >= next_sweep
            feeds = [
                self._feeds[key]
                for key in (self._feeds if is_sweep else keys)
                if key in self._feeds
            ]
            await self._look(db, feeds)
            if is_sweep:
                rest = min((monotonic() - start) / _MOST_BUSY, 1)
                next_sweep = start + max(_SWEEP if is_listening else _POLL, rest)
            if is_listening:
                unheard = await self._unheard(db, feeds)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL if unheard else next_sweep - monotonic()):
                    await self._wake.wait()

    async def _unheard(self, db: Runner, feeds: Sequence[Feed]) -> set[int]:
        """Have writers announce these sessions. Returns those for which that wasn't yet sure."""
        due = {feed.key for feed in feeds if not (feed.is_announced or feed.is_gone)}
        try:
            if due:
                await db.run(_ask_for_announcements, [{"session": key} for key in due])
        except (Lost, Collided):
            raise
        except StorageError:  # such as a role that may only read, which can still poll
            self._may_listen = False
            raise
        return due

    async def _look(self, db: Runner, feeds: Sequence[Feed]) -> None:
        """Drafts are read after heads, so none is shown after the message that ended it."""
        asked = [feed.asked for feed in feeds]
        found = await db.run(_versions, [{"keys": listed([feed.key for feed in feeds])}])
        versions = {row[0]: row for row in found}
        texts = await self._drafts(db, [row[0] for row in found if row[3]])
        for feed, count in zip(feeds, asked, strict=True):
            before = feed.head, feed.erasures, feed.is_gone, feed.answered, feed.drafts
            if version := versions.get(feed.key):
                _, feed.head, feed.erasures, _, feed.is_announced = version
            feed.is_gone, feed.answered, feed.drafts = not version, count, texts.get(feed.key, {})
            if before != (feed.head, feed.erasures, feed.is_gone, count, feed.drafts):
                feed.wake_followers()
            if feed.drafts and any(each.stored.has_lapsed for each in feed.drafts.values()):
                feed.on_lapse()

    async def _drafts(self, db: Runner, keys: list[int]) -> dict[int, dict[int, SeenDraft]]:
        """Only new text is read. Nothing is opened, as one missing key would stop every feed."""
        seen = []
        for stored in await drafts.of_sessions(db, keys, named=False):
            feed = self._feeds.get(stored.session)
            known = feed.drafts.get(stored.id) if feed else None
            seen.append(known._replace(stored=stored) if known else SeenDraft(stored))
        asked = [
            {"session": d.stored.session, "draft": d.stored.id, "start": len(d.lines)} for d in seen
        ]
        more = await drafts.lines_from(db, asked)
        by_session: dict[int, dict[int, SeenDraft]] = {}
        for stored, older in seen:
            if (lines := more.get(stored.id)) is not None:
                draft = SeenDraft(stored, older + lines)
                by_session.setdefault(stored.session, {})[stored.id] = draft
        return by_session
