"""The blocks of one kind that a search reads, and the adding of new ones to them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from sessions.actions.backend import Backend
from sessions.actions.search.reach import Reach
from sessions.log.branches import without
from sessions.recall import vectors, words
from sessions.recall.corpus import Addressed, addressed
from sessions.storage import search_index
from sessions.storage.index_end import IndexEnd
from sessions.storage.search_index import WORDS, Block, Replacement
from sessions.storage.searched import Version
from sessions.threads import off_loop_if

T = TypeVar("T", words.Postings, vectors.Vectors)
Piece = tuple[int, int, int]  # a session's key, and a first and a last seq

MAX_EVENTS = 8_192  # in a block: its entries have 13 bits for a message
_MAX_BYTES = 2**20  # of a block that merging makes, which bounds the time that one write takes
_SMALL = 2**13  # bytes; blocks this small always merge, since each repeats the common terms
_QUICK_BYTES = 2**19  # that are decoded without a thread
_FEW = 4  # blocks that are read one by one; for more, one query reads them all


class Shelf:
    def __init__(
        self, backend: Backend, reach: Reach, kind: str, end: IndexEnd | None = None
    ) -> None:
        """`end` is of the newest source, if that has just been read."""
        self.backend, self.reach, self.kind, self.end = backend, reach, kind, end
        self._cache, self._db = backend.index_cache, backend.database
        self._blocks: dict[int, list[Block]] = {}  # each session's, ascending

    async def survey(self) -> None:
        """Learn which blocks are stored, without reading them."""
        await self._list(with_data=False)

    async def load(self) -> None:
        """Learn which blocks are stored, and read those that the cache doesn't have."""
        await self._list(with_data=False)
        missing = [block for block in self._all() if block.data is None]
        if len(missing) > _FEW or not await self._read(missing):
            await self._list(with_data=True)

    def gaps(self, page: int) -> Iterator[Piece]:
        """What no block covers, newest first, cut at each multiple of `page` seqs."""
        for key, first, last, _ in reversed(self.reach.sources):
            blocks = self._blocks.get(key, ())
            if len(blocks) == 1 and blocks[0].first <= first and blocks[0].last >= last:
                continue
            for start, end in reversed(
                without([(first, last)], [(b.first, b.last) for b in blocks])
            ):
                while start <= end:
                    cut = max(start, (end - 1) // page * page + 1)
                    yield key, cut, end
                    end = cut - 1

    async def add(self, new: Sequence[Block], seen: dict[int, Version]) -> Sequence[Replacement]:
        """Merge new blocks with their neighbours here, and return the changes to store."""
        stamps = {block.stamp for block in new}
        for block in new:
            self._blocks.setdefault(block.session, []).append(block)
        runs = []
        for key in {block.session for block in new}:
            self._blocks[key].sort(key=attrgetter("first"))
            runs += _runs(self._blocks[key], stamps)
        unread = [block for run in runs for block in run if block.data is None]
        found = {b.stamp: b.data for b in await search_index.read(self._db, self.kind, unread)}
        join = words.joined if self.kind == WORDS else vectors.joined

        def merged(run: Sequence[Block]) -> Block:
            data = [block.data or found[block.stamp] or b"" for block in run]
            whole = join(data) if len(run) > 1 else data[0]
            return Block.of(run[0].session, self.kind, run[0].first, run[-1].last, whole)

        runs = [run for run in runs if all(b.data or b.stamp in found for b in run)]
        replacements = []
        for run, block in zip(
            runs, await asyncio.to_thread(lambda: [*map(merged, runs)]), strict=True
        ):
            own = self._blocks[block.session]
            own[own.index(run[0]) : own.index(run[-1]) + 1] = [block]
            self._cache.put(block.stamp, block.data, block.size, [block.session])
            old = tuple(each for each in run if each.stamp not in stamps)
            replacements.append(Replacement(block, old, seen[block.session]))
        return replacements

    async def store(self, replacements: Sequence[Replacement]) -> None:
        if replacements:
            await self._db.transaction(lambda db: search_index.store(db, self.kind, replacements))

    async def opened(self, read: Callable[[Any], T], first_number: int = 0) -> Addressed[T]:
        """The blocks side by side. The sources are numbered from `first_number`."""
        numbered = [
            (number, block)
            for number, source in enumerate(self.reach.sources, first_number)
            for block in self._blocks.get(source.key, ())
        ]
        name, version = (self.kind, self.reach.name), [(n, block.stamp) for n, block in numbered]
        known, whole = self._cache.get(name, (None, None))
        if known != version:
            whole = await off_loop_if(
                sum([block.size for _, block in numbered]) > _QUICK_BYTES,
                lambda: addressed(read([b.data for _, b in numbered]), [n for n, _ in numbered]),
            )
            size = whole.size + 100 * len(version)
            self._cache.put(name, (version, whole), size, [s.key for s in self.reach.sources])
        opened: Addressed[T] = whole
        return opened

    def _all(self) -> Iterator[Block]:
        return (block for blocks in self._blocks.values() for block in blocks)

    async def _list(self, *, with_data: bool) -> None:
        lasts = {source.key: source.last for source in self.reach.sources}
        end = None if with_data else self.end
        found = [*end.blocks] if end else []
        if keys := [key for key in lasts if not end or key != end.key]:
            found += await search_index.blocks_of(
                self._db, self.kind, keys, self.reach.owner, with_data=with_data
            )
        self._blocks = {}
        for block in sorted(found):
            if block.first <= lasts.get(block.session, 0):
                if with_data:
                    self._cache.put(block.stamp, block.data, block.size, [block.session])
                elif data := self._cache.get(block.stamp):
                    block = Block(*block[:-1], data)
                self._blocks.setdefault(block.session, []).append(block)

    async def _read(self, blocks: Sequence[Block]) -> bool:
        """False if one of them has been replaced since it was listed."""
        found = {b.stamp: b for b in await search_index.read(self._db, self.kind, blocks)}
        for block in blocks:
            if not (read := found.get(block.stamp)):
                return False
            self._cache.put(read.stamp, read.data, read.size, [read.session])
            own = self._blocks[block.session]
            own[own.index(block)] = read
        return True


def _runs(blocks: Sequence[Block], new: set[int]) -> list[list[Block]]:
    """The runs of one session's blocks that each become one block, with a new one in each.

    Blocks of like size merge, as in a binary counter, so that there are always few.
    """
    runs: list[list[Block]] = []
    for block in blocks:
        run = [block]
        while runs and runs[-1][-1].last + 1 == run[0].first:
            both = runs[-1] + run
            older, size = sum(b.size for b in runs[-1]), sum(b.size for b in both)
            if (
                new.isdisjoint(b.stamp for b in both)
                or size > _MAX_BYTES
                or both[-1].last - both[0].first >= MAX_EVENTS
                or (older > max(_SMALL, 2 * (size - older)) and runs[-1][0].stamp not in new)
            ):
                break
            run = runs.pop() + run
        runs.append(run)
    return [run for run in runs if not new.isdisjoint(block.stamp for block in run)]


def batches(pieces: Iterable[Piece], events: int) -> Iterator[list[Piece]]:
    """The pieces in groups that are read together."""
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        if batch and size + piece[2] - piece[1] >= events:
            yield batch
            batch, size = [], 0
        batch.append(piece)
        size += piece[2] - piece[1] + 1
    if batch:
        yield batch
