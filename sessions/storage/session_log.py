"""A session's snapshots: the cached one brought up to date, and those of earlier events."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from sessions.errors import EventNotFound, InvalidArgument, SessionNotFound
from sessions.log import digest, rows
from sessions.log.attachments import characters
from sessions.log.branches import Branches
from sessions.log.outline import OUTLINE_EVERY
from sessions.log.pins import Pins
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import StoredStep
from sessions.storage import catalog, filling, pages, statements
from sessions.storage.cache import Cache, CacheEntry
from sessions.storage.catalog import LARGEST, LogVersion, SessionInfo
from sessions.storage.driver import Read, Runner
from sessions.storage.event_reader import EventReader
from sessions.storage.loading import PAGE, events_for, load
from sessions.storage.read_ahead import ReadAhead

EVERYTHING = LARGEST
_LEAST_WIDENING = 2**14  # characters
_RESHAPING = (rows.CHECKPOINT, rows.REWIND, rows.PIN)  # each has an outline to load from
_FAR_BEHIND = 512  # events; past this, loading from an outline is quicker than catching up


class SessionLog(EventReader):
    cache: Cache

    @property
    def cache_entry(self) -> CacheEntry:
        return self.cache.of(self.record.key)

    @property
    def cached(self) -> Snapshot | None:
        """The session as last seen, which may be out of date."""
        return self.cache_entry.snapshot

    def on(self, db: Runner) -> "SessionLog":
        return SessionLog(db, self.record, self.cache)

    def remember(self, snapshot: Snapshot) -> None:
        """Cache the session's newest snapshot, with only as many steps as reads have needed."""
        self.cache.remember(self.record.key, snapshot.within(self.cache_entry.steps_needed))

    async def current(self, reach: int = 0, *, lock: bool = False) -> Snapshot:
        """The session now, with every write that has been acknowledged anywhere.

        If it has to be loaded afresh, that takes in the last `reach` characters of its window.
        """
        known, asked = self.cached, {"session": self.record.key}
        events: list[list[Any]] = []
        if lock:
            found = await self.db.run(statements.lock, [asked])
        else:
            reads = [(statements.log_version, asked), *self._likely_reads(known, reach)]
            found, *events = await self.db.run_together(reads)
        if not found:
            self.cache.forget(self.record.key)
            raise SessionNotFound(self.record.name)
        row, entry = tuple(found[0]), self.cache_entry
        entry.has_drafts = bool(row[4])
        if not lock:
            entry.has_quoted = bool(row[5])
        return await self._caught_up(known, LogVersion(*row[:4]), reach, events)

    async def described(self) -> SessionInfo:
        """The session's record. A cached snapshot is brought up to date in the same round trip."""
        known = self.cached
        db = ReadAhead(self.db, reads := self._likely_reads(known, 0) if known else [])
        info = await catalog.describe(db, self.record.key, self.record.name)
        if known and (self.db.has_key or not info._version.digest & digest.SEALED):
            await self._caught_up(known, info._version, 0, await db.run_together(reads))
        return info

    def _likely_reads(self, known: Snapshot | None, reach: int) -> list[Read]:
        """The events that `_caught_up` will need, if it needs any."""
        key = self.record.key
        if not known:
            return pages.newest(key, events_for(reach))
        if self._is_too_narrow(known, reach):
            steps = known.window.steps[known.window.tail :]
            return pages.newest(key, events_for(reach, _characters(steps) // max(len(steps), 1)))
        newer = {"session": key, "first": known.tip + 1, "last": known.tip + _FAR_BEHIND}
        return [(statements.events_between, newer)]

    def _is_too_narrow(self, known: Snapshot, reach: int) -> bool:
        """After the first request, the cache holds as much as requests have needed."""
        window = known.window
        is_unused = reach and window.unread and not self.cache_entry.renderers
        return bool(is_unused and _characters(window.steps[window.tail :]) < reach)

    async def _caught_up(
        self, known: Snapshot | None, version: LogVersion, reach: int, events: list[list[Any]]
    ) -> Snapshot:
        """The session at that version: `known` with the events that it lacks, or loaded afresh.

        `events` were read with the version, or after it.
        """
        widens = known is not None and self._is_too_narrow(known, reach)
        for each in () if widens else (self.cached, known):
            if each and (each.tip, each.digest) == (version.head, version.digest):
                return each
        read, newer = {row[0]: Row(*row) for part in events for row in part}, None
        if known and version.head - known.tip <= _FAR_BEHIND:
            newer = await self._between(known, version.head, version.digest, read)
        if not known or newer is None:
            snapshot = await load(self.db, self.record, version.head, reach, read=read)
        elif widens or any(row.kind in _RESHAPING for row in newer):
            held = _characters(known.window.steps) + sum([len(row.body) for row in newer])
            read.update({row.seq: row for row in newer})
            snapshot = await self._reloaded(version.head, known, max(reach, held), read)
        else:
            snapshot, reach = known.then(newer).within(self.cache_entry.steps_needed), 0
        snapshot = replace(
            snapshot,
            erasures=version.erasures,
            erased_through=version.erased_through,
            digest=version.digest,
            branches=known.branches if known and newer is not None else Branches(),
        )
        if reach:
            self.cache_entry.keep(len(snapshot.window.steps))
        self.cache.remember(self.record.key, snapshot, replacing=known)
        return snapshot

    async def since(self, seen: Snapshot, head: Snapshot) -> list[Row] | None:
        """The events that were added after the session was `seen`.

        None if the log no longer begins with the events that it had then, because of an erasure,
        a restore or a failover. Nothing that was made from their text may then be written.
        """
        return await self._between(seen, head.tip, head.digest)

    async def _between(
        self, seen: Snapshot, tip: int, expected: int, read: Mapping[int, Row] = {}
    ) -> list[Row] | None:
        seqs = range(seen.tip + 1, tip + 1)
        is_read = all(seq in read for seq in seqs)
        newer = [read[seq] for seq in seqs] if is_read else await self.rows([(seen.tip + 1, tip)])
        key = await self.db.key_of(self.record.key, seen.digest) if newer else None
        is_chained = tip >= seen.tip and digest.extended(seen.digest, newer, key) == expected
        return newer if is_chained else None

    async def at(self, seq: int, head: Snapshot, reach: int = 0) -> Snapshot:
        """The session just after event `seq`."""
        if self.check(seq, head) == head.tip:
            return head
        if len(head.window.steps) > 2 * PAGE:  # looking through more takes longer than reading
            head = replace(head, window=replace(head.window, steps=(), tail=0))
        held = head.window.steps[head.window.tail :]
        # In the newer half of the cached steps, the older half can fill in what a short read lacks.
        is_near = len(held) > OUTLINE_EVERY and seq > held[len(held) // 2].seq
        return (await self._reloaded(seq, head, 0 if is_near else reach)).filled_in_from(head)

    async def widened(self, snapshot: Snapshot, reach: int = 0) -> Snapshot:
        """The same snapshot, with several times as much of its window read, or `reach`."""
        window = snapshot.window
        if not window.unread:
            return await self.filled(snapshot, EVERYTHING)
        reach = max(reach, _LEAST_WIDENING, 3 * _characters(window.steps[window.tail :]))
        wider, asked = snapshot, min(reach, EVERYTHING)
        while wider.window.unread >= window.unread:  # those events may all be of other kinds
            wider = await self._reloaded(snapshot.tip, snapshot, min(reach, EVERYTHING))
            reach *= 4
        if self._cached_twin(wider):
            self.cache_entry.keep(len(wider.window.steps))
            self.cache.remember(self.record.key, wider)
        return await self.filled(wider, asked)

    async def filled(self, snapshot: Snapshot, reach: int) -> Snapshot:
        """The snapshot as it may be shown. Its attachments are read as far back as `reach`."""
        if not snapshot.lacks_bytes:
            return snapshot
        snapshot = await filling.filled(self.db, snapshot, reach)
        if self._cached_twin(snapshot):
            self.cache_entry.snapshot = None  # so that all of it is weighed again
            self.cache.remember(self.record.key, snapshot)
        return snapshot

    async def whole(self) -> Snapshot:
        """The session now, with all of its window read."""
        return await self.widened(await self.current(EVERYTHING), EVERYTHING)

    def check(self, seq: object, head: Snapshot) -> int:
        if not isinstance(seq, int) or isinstance(seq, bool):
            raise InvalidArgument(f"A seq must be a whole number, not {type(seq).__name__}.")
        if not 0 <= seq <= head.tip:
            raise EventNotFound(
                f"Session {self.record.name!r} has no event {seq}: its newest is {head.tip}. "
                "Take a seq from append(), history() or events()."
            )
        return seq

    async def branches(self, head: Snapshot) -> Branches:
        known = head.branches
        if known.newest >= head.rewind_seq:
            return known
        newer = await self.select(statements.rewinds_between, [(known.newest + 1, head.rewind_seq)])
        known = Branches([*known.parents.items(), *map(tuple, newer)])
        if cached := self._cached_twin(head):
            self.cache.remember(self.record.key, replace(cached, branches=known))
        return known

    async def pins_at(self, tip: int, head: Snapshot) -> Pins:
        if tip == head.tip:
            return head.pins
        branches = await self.branches(head)
        found = await self.select(statements.pins_between, [(1, tip)])
        return Pins.of(each for each in found if branches.leads_to(each[0], tip))

    def _cached_twin(self, snapshot: Snapshot) -> Snapshot | None:
        """The cached snapshot, if it is of the very same events."""
        cached = self.cached
        is_same = cached and (cached.tip, cached.digest) == (snapshot.tip, snapshot.digest)
        return cached if is_same else None

    async def _reloaded(
        self, seq: int, like: Snapshot, reach: int, read: Mapping[int, Row] = {}
    ) -> Snapshot:
        steps = (*like.window.prompt, *like.window.steps)
        decoded = {m.seq: m for step in steps for m in step.messages if m.origin == "message"}
        for repinned in like.pins.pinned_at:  # at that seq, they may have been otherwise
            decoded.pop(repinned, None)
        snapshot = await load(self.db, self.record, seq, reach, decoded, read)
        return snapshot.reusing_steps_of(like).in_log_of(like)


def _characters(steps: Iterable[StoredStep]) -> int:
    return sum([characters(message) for step in steps for message in step.messages])
