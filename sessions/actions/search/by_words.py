"""Bringing the index by words up to date."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from math import inf

from sessions.actions.search.shelf import MAX_EVENTS, Piece, Shelf, batches
from sessions.errors import StorageError
from sessions.log import rows
from sessions.log.rows import Row
from sessions.recall import indexer, words
from sessions.storage import searched
from sessions.storage.search_index import WORDS, Block, Replacement
from sessions.storage.searched import Version
from sessions.telemetry import logger

_PAGE = 256  # events read at a time
_TAIL_EVENTS, _TAIL_CHARS = 32, 2**16  # a session's newest wait until they are worth a write
_PATIENCE = 1  # seconds that a search waits for its write, which then goes on without it


class WordIndexing:
    """Indexes the events that a shelf lacks. What it can't store is still searched and cached."""

    def __init__(self, shelf: Shelf, *, stores: bool = True, must_store: bool = False) -> None:
        self.shelf, self._stores, self._must_store = shelf, stores, must_store
        self._cache = shelf.backend.index_cache
        self.tail: Callable[[], Block] | None = None  # makes the block that isn't worth storing
        self.events = self.chars = self.messages = 0  # that were read

    async def catch_up(self, most_events: float = inf, most_chars: float = inf) -> None:
        """Newest first, until either limit is passed."""
        new: list[Block] = []
        seen: dict[int, Version] = {}
        for pieces in batches([*self.shelf.gaps(_PAGE)], _PAGE):
            if self.events >= most_events or self.chars >= most_chars:
                break
            found, versions = await self._events_in(pieces)
            seen = versions | seen
            work = []
            for key, first, last in pieces:
                events = [row for row in found.get(key, ()) if first <= row.seq <= last]
                if not (events := self._newest(events, most_chars)):
                    continue  # the limit is passed, or the session is being deleted
                piece, chars = (key, events[0].seq, last), sum([len(row.body) for row in events])
                self.events, self.chars = self.events + len(events), self.chars + chars
                self.messages += sum([row.kind == rows.MESSAGE for row in events])
                if self._is_tail(piece, chars):
                    self.tail = partial(self._block_of, piece, events)
                else:
                    work.append((piece, events))
            if work:
                new += await asyncio.to_thread(self._blocks_of, work)
            if sum([block.last - block.first + 1 for block in new]) >= MAX_EVENTS:
                await self._add(new, seen)
                new = []
        await self._add(new, seen)

    async def _events_in(
        self, pieces: list[Piece]
    ) -> tuple[dict[int, list[Row]], dict[int, Version]]:
        end = self.shelf.end
        if (
            end
            and end.version
            and all(k == end.key and n >= end.events[0].seq for k, n, _ in pieces)
        ):
            return {end.key: end.events}, {end.key: end.version}
        return await searched.events_in(self.shelf.backend.database, pieces)

    def _newest(self, events: list[Row], most_chars: float) -> list[Row]:
        """The newest events, as many as it takes to pass `most_chars`."""
        start, chars = len(events), self.chars
        while start and chars < most_chars:
            start -= 1
            chars += len(events[start].body)
        return events[start:]

    def _is_tail(self, piece: Piece, chars: int) -> bool:
        (key, first, last), reach = piece, self.shelf.reach
        newest = reach.sources[-1]
        is_own_newest = reach.own_from < len(reach.sources) and (key, last) == newest[::2]
        is_small = last - first < _TAIL_EVENTS and chars < _TAIL_CHARS
        return is_own_newest and is_small

    def _blocks_of(self, work: Sequence[tuple[Piece, list[Row]]]) -> list[Block]:
        return [self._block_of(piece, events) for piece, events in work]

    def _block_of(self, piece: Piece, events: Sequence[Row]) -> Block:
        """The cached block is extended if it was made from the very same events."""
        key, first, last = piece
        fingerprints = [hash((row.created_at, row.body)) for row in events]
        known, data = self._cache.get((key, first), ([], None))
        if known != fingerprints[: len(known)]:
            known, data = [], None
        if data is None or len(known) < len(fingerprints):
            added = (rows.message_of(r) for r in events[len(known) :] if r.kind == rows.MESSAGE)
            block = indexer.block_of(first, added)
            data = words.joined([data, block]) if data else block
            self._cache.put(
                (key, first), (fingerprints, data), len(data) + 40 * len(fingerprints), [key]
            )
        return Block.of(key, WORDS, first, last, data)

    async def _add(self, new: Sequence[Block], seen: dict[int, Version]) -> None:
        if new and await self._stored(await self.shelf.add(new, seen)):
            for block in new:
                self._cache.drop((block.session, block.first))

    async def _stored(self, replacements: Sequence[Replacement]) -> bool:
        if self._must_store:
            await self.shelf.store(replacements)
        elif self._stores:
            try:
                async with asyncio.timeout(_PATIENCE):
                    await self.shelf.store(replacements)
            except (StorageError, TimeoutError) as error:
                logger.info("The search index was not stored: %s", str(error) or "timed out.")
                self._stores = False
        return self._stores
