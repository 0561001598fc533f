"""A reply that is being streamed."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from sessions.actions import appending, compressing
from sessions.actions.backend import Access
from sessions.actions.live import lapsed
from sessions.actions.live.ending import Ending
from sessions.actions.live.handle import Handle
from sessions.context.result import Context
from sessions.errors import Conflict, InvalidArgument, LimitExceeded, SessionNotFound, StorageError
from sessions.limits import MAX_DRAFT_CHARS, MAX_OPEN_DRAFTS, check_count, check_name
from sessions.log.snapshot import Snapshot
from sessions.storage.driver import Driver
from sessions.storage.live import drafts
from sessions.storage.live.drafts import StoredDraft
from sessions.storage.live.keeper import Kept
from sessions.storage.session_log import SessionLog
from sessions.storage.tables import escape
from sessions.telemetry import warn


class _Open(NamedTuple):
    access: Access
    kept: Kept
    stored: StoredDraft
    seen: Snapshot  # the session when the draft began, without its window


class Draft:
    """From `session.draft()`, for `async with`. `seq` is its message's, once there is one.

    A process saves all of its drafts together, up to 25 times a second. If it dies, the draft's
    lease lapses within 20 seconds, and the next `append`, `prepare`, `follow`, `draft`, `find` or
    `export` in any process stores the text as interrupted. A process that only stalled replaces
    that text when it finishes, unless more was said meanwhile.

    Interrupted text doesn't use up the `key`, and a retry with `after` leaves it behind as an
    alternative. It is dropped if a retry has used the key, if it had `after` or `expect` and the
    conversation has moved on, or if it would undo another reply that is still streaming.

    `expect` is checked as the block begins and again as it ends. While a session has a draft, its
    appends take the session's lock, which costs a few more round trips.
    """

    def __init__(
        self,
        handle: Handle,
        key: str | None,
        after: int | None,
        expect: int | None,
    ) -> None:
        self._handle, self._key = handle, None if key is None else check_name("key", key)
        self._after = None if after is None else check_count("after", after)
        self._expect = None if expect is None else check_count("expect", expect)
        self._open: _Open | None = None
        self._pieces: list[str] = []
        self._size = 0
        self._ending: asyncio.Task[None] | None = None
        self._is_over = False
        self.seq: int | None = None

    @property
    def text(self) -> str:
        """All that has been written."""
        return "".join(self._pieces)

    def __repr__(self) -> str:
        return f"Draft(seq={self.seq})"

    async def __aenter__(self) -> Self:
        if self._open:
            raise InvalidArgument("A draft is used once. Call session.draft() for another.")
        while True:
            access, _ = await self._handle.open()
            try:
                await self._begin(access)
                return self
            except SessionNotFound:
                if not await self._handle.has_moved_from(
                    access, after=self._after, expect=self._expect
                ):
                    raise

    async def _begin(self, access: Access) -> None:
        await lapsed.recover(access)
        kept = Kept(access.log.record.key, drafts.new_id())

        name = self._key and escape(self._key)
        stored = StoredDraft(
            kept.session, kept.id, 0, self._after, self._expect, name, access.format.name
        )

        async def begin(db: Driver) -> tuple[Snapshot, int | None]:
            log = access.log.on(db)
            head = await log.current(lock=True)
            if earlier := await log.seq_of_key(name):
                return head, earlier
            appending.check_expected(log, head, self._expect)
            log.check(self._after or 0, head)
            await _check_room(log)
            kept.key = await db.vault.key_to_write(kept.session)
            await drafts.add(db, stored._replace(seq=head.tip))
            return head, None

        head, self.seq = await access.backend.database.transaction(begin, kept.session)
        seen = Snapshot(tip=head.tip, digest=head.digest)
        self._open = _Open(access, kept, stored._replace(seq=head.tip), seen)
        kept.is_gone = self.seq is not None
        if not kept.is_gone:
            access.backend.keeper.keep(kept)

    async def write(self, text: str) -> None:
        """Add to the reply. It is saved in the background, so this doesn't wait."""
        access, kept, *_ = self._opened()
        if not isinstance(text, str):
            raise InvalidArgument(f"write() takes a string, not {type(text).__name__}.")
        if self._size + len(text) > MAX_DRAFT_CHARS:
            raise LimitExceeded(f"A draft holds at most {MAX_DRAFT_CHARS:,} characters.")
        self._pieces.append(text)
        self._size += len(text)
        if text and not kept.is_gone:
            kept.pieces.append(text)
            (await self._current(access)).backend.keeper.keep(kept)
        await asyncio.sleep(0)  # or a writer that never waits would starve the saving

    async def finish(
        self,
        *reply: Any,
        usage: Any = None,
        context: Context | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> int | None:
        """Append the provider's final message in the draft's place, or with none, the text.

        Returns its seq, or None if the draft was dropped.
        """
        self._opened()
        await self._end(reply, usage=usage, context=context, metadata=metadata)
        return self.seq

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        assert self._open
        # In a task, since a cancelled caller may be cancelled again at each await.
        leaving = self._leave(is_interrupted=kind is not None)
        await self._open.access.backend.database.to_the_end(leaving)

    async def _leave(self, *, is_interrupted: bool) -> None:
        if self._ending:
            await asyncio.wait([self._ending])
        if self._is_over:
            return
        try:
            if is_interrupted:
                with suppress(Conflict):  # what ended the block matters more
                    await self._end((), is_interrupted=True, metadata=lapsed.INTERRUPTED)
            else:
                await self._end(())
        except StorageError as error:
            if not is_interrupted:
                raise
            warn("An interrupted draft will be stored once its lease lapses", error)
        finally:
            self._close()

    async def _end(
        self, reply: tuple[Any, ...], *, is_interrupted: bool = False, **options: Any
    ) -> None:
        assert self._open
        access, kept, stored, seen = self._open

        async def run() -> None:
            nonlocal access
            access, snapshot = await self._current(access), None
            given = reply or [lapsed.as_reply(self.text, access.format)] * bool(self._size)
            try:
                if self.seq is None and given:
                    seq, snapshot = await appending.append(
                        access,
                        given,
                        access.format,
                        key=None if is_interrupted else self._key,
                        expect=self._expect,
                        after=self._after,
                        ending=Ending(kept.id, seen, stored if is_interrupted else None),
                        **options,
                    )
                    self.seq = seq or None
                elif self.seq is None:
                    await access.backend.writer.write(access.log, self._discard)
            except SessionNotFound:  # a deletion is an erasure too
                self.seq = None
            except Conflict:
                self._close()
                raise
            self._close()
            if snapshot and access.compression:
                await compressing.after_append(access, snapshot)

        self._ending = access.backend.database.spawn(run())
        await asyncio.shield(self._ending)

    def _close(self) -> None:
        assert self._open
        self._is_over = True
        self._open.access.backend.keeper.release(self._open.kept)

    async def _discard(self, log: SessionLog, head: Snapshot) -> None:
        assert self._open
        await drafts.take(log.db, log.record.key, self._open.kept.id)

    async def _current(self, access: Access) -> Access:
        """The Store may have been closed and opened again, as a blocking one is by a fork."""
        assert self._open
        if access.backend.is_closed:
            backend = (await self._handle.access()).backend
            log = SessionLog(backend.database, access.log.record, backend.cache)
            access = replace(access, backend=backend, log=log)
            self._open = self._open._replace(access=access)
        return access

    def _opened(self) -> _Open:
        if not self._open or self._is_over or (self._ending and not self._ending.done()):
            raise InvalidArgument(
                "This draft isn't open. Write and finish inside `async with session.draft()`, and "
                "finish only once."
            )
        return self._open


async def _check_room(log: SessionLog) -> None:
    has_any = log.cache_entry.has_drafts
    others = await drafts.of_sessions(log.db, [log.record.key]) if has_any else ()
    if len(others) >= MAX_OPEN_DRAFTS:
        raise LimitExceeded(
            f"A session has at most {MAX_OPEN_DRAFTS:,} open drafts. Finish one of them first."
        )
