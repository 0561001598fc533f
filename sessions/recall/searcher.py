"""Keeps the indexes of recently searched sessions, and brings one up to date for a search."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING

from sessions.errors import InvalidArgument
from sessions.limits import check_count
from sessions.recall.types import Branch, Hit

if TYPE_CHECKING:
    from sessions.recall.index import Index

MAX_BYTES = 128 * 2**20
PAGE = 256  # events read at a time


@dataclass(slots=True)
class _Slot:
    edition: Hashable
    index: "Index"
    size: int = 0  # as last added to the Searcher's total
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Searcher:
    """One for each Store and event loop.

    Indexes are immutable and replaced whole, so worker threads share them without locks, and a
    cancelled search leaves behind the pages that it finished.
    """

    def __init__(self, *, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()
        self._loaded = False
        self.size = 0  # bytes held by all the indexes

    async def search(
        self,
        branch: Branch,
        query: str,
        *,
        limit: int,
        wanted: Callable[[int], bool] | None = None,
    ) -> list[Hit]:
        """The branch's best messages. `wanted` filters by seq, and is called in a worker thread."""
        if not isinstance(query, str):
            raise InvalidArgument(f"query must be a string, not {type(query).__name__}.")
        check_count("limit", limit)
        spans = branch.spans
        if not (spans and query and limit):
            return []
        if not self._loaded:  # importing NumPy would stall the loop
            await asyncio.to_thread(import_module, "sessions.recall.indexer")
            self._loaded = True
        from sessions.recall.ranking import rank

        index = await self._index(branch, spans[-1][1])

        def best() -> dict[int, float]:
            ranked = rank(index.on(spans), query)
            found = (pair for pair in ranked if wanted is None or wanted(pair[0]))
            return dict(islice(found, min(limit, index.tip)))

        scores = await asyncio.to_thread(best)
        seqs = list(scores)
        messages = {}
        for start in range(0, len(seqs), PAGE):
            page = await branch.messages(seqs[start : start + PAGE])
            messages.update({message.seq: message for message in page if not message.erased})
        return [Hit(messages[seq], score) for seq, score in scores.items() if seq in messages]

    def forget(self, key: Hashable) -> None:
        if slot := self._slots.pop(key, None):
            self.size -= slot.size

    async def _index(self, branch: Branch, tip: int) -> "Index":
        from sessions.recall.index import Index
        from sessions.recall.indexer import Indexer

        slot = self._slots.get(branch.key)
        if slot is None or slot.edition != branch.edition:
            self.forget(branch.key)
            slot = self._slots[branch.key] = _Slot(branch.edition, Index())
        self._account(branch.key, slot)
        indexer = Indexer()
        async with slot.lock:
            while (index := slot.index).tip < tip:
                last = min(index.tip + PAGE, tip)
                page = await branch.between(index.tip + 1, last)
                slot.index = await asyncio.to_thread(indexer.extend, index, page, last)
                self._account(branch.key, slot)
            return index

    def _account(self, key: Hashable, slot: _Slot) -> None:
        """Note a slot's use and size, and evict the least recently used others to make room."""
        if self._slots.get(key) is not slot:  # forgotten while it was being built
            return
        self._slots.move_to_end(key)
        size = slot.index.size
        self.size += size - slot.size
        slot.size = size
        while self.size > self._max_bytes and len(self._slots) > 1:
            self.forget(next(iter(self._slots)))
