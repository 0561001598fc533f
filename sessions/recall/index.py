"""An immutable inverted index over a session's messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sessions.recall.types import Spans

Array = NDArray[Any]

SPEAKER = "@"  # marks the terms of a speaker's name
FACTS = np.dtype(
    [("seq", "i8"), ("time", "f8"), ("words", "f4"), ("asks", "?"), ("tells_when", "?")]
)
_MAX_COUNT = 255  # one byte; repeats stop adding to a score long before that
_MAX_MERGE = 2**19  # entries: bounds the time that adding one message can take
_OVERHEAD = 2_000  # bytes of Python objects around a block's or an index's arrays


@dataclass(frozen=True, slots=True)
class Block:
    """A run of consecutive messages."""

    terms: Array  # sorted 64-bit hashes, so that the index holds no text
    starts: Array  # where each term's entries begin in the next two, and where the last end
    places: Array  # the message of each entry, as an index into `facts`
    counts: Array
    facts: Array

    @classmethod
    def of(cls, terms: Array, places: Array, counts: Array, facts: Array) -> "Block":
        """From entries in any order. Those of the same term and message are added up."""
        terms, rows = np.unique(terms, return_inverse=True)
        cells, cell_of = np.unique(rows * len(facts) + places, return_inverse=True)
        rows, places = np.divmod(cells, len(facts))
        starts = rows.searchsorted(np.arange(len(terms) + 1)).astype(np.int32)
        counts = np.bincount(cell_of, counts).clip(max=_MAX_COUNT).astype(np.uint8)
        return cls(terms, starts, places.astype(np.int32), counts, facts)

    def joined(self, later: "Block") -> "Block":
        return Block.of(
            np.concatenate([each.terms.repeat(np.diff(each.starts)) for each in (self, later)]),
            np.concatenate([self.places, later.places + len(self.facts)]),
            np.concatenate([self.counts, later.counts]),
            np.concatenate([self.facts, later.facts]),
        )

    def postings(self, term: int) -> tuple[Array, Array]:
        first, end = self.terms.searchsorted(term), self.terms.searchsorted(term, "right")
        entries = slice(self.starts[first], self.starts[end])
        return self.places[entries], self.counts[entries]

    def holders(self, terms: Array, among: Array) -> Array:
        if not among.all():
            return np.array([among[self.postings(term)[0]].sum() for term in terms], np.int64)
        first, end = self.terms.searchsorted(terms), self.terms.searchsorted(terms, "right")
        holders: Array = self.starts[end] - self.starts[first]
        return holders

    @property
    def size(self) -> int:
        arrays = self.terms, self.starts, self.places, self.counts, self.facts
        return _OVERHEAD + sum(array.nbytes for array in arrays)


@dataclass(frozen=True, slots=True)
class Index:
    """Every message up to the seq `tip`, on any branch, so that a rewind rebuilds nothing."""

    blocks: tuple[Block, ...] = ()
    tip: int = 0
    size: int = _OVERHEAD

    def extended(self, new: Block | None, tip: int) -> "Index":
        blocks = list(self.blocks)
        if new:
            # Blocks of like size merge, as in a binary counter, so that there are always few.
            while blocks and len(blocks[-1].counts) <= min(2 * len(new.counts), _MAX_MERGE // 2):
                new = blocks.pop().joined(new)
            blocks.append(new)
        return Index(tuple(blocks), tip, _OVERHEAD + sum(block.size for block in blocks))

    def on(self, spans: Spans) -> "Conversation":
        return Conversation(self.blocks, spans)


class Conversation:
    """One branch of an index. Arrays have an element for each of its messages, in order."""

    def __init__(self, blocks: Sequence[Block], spans: Spans) -> None:
        ends = accumulate((len(block.facts) for block in blocks), initial=0)
        self._blocks = [(b, slice(*each)) for b, each in zip(blocks, pairwise(ends), strict=True)]
        facts = np.concatenate([np.empty(0, FACTS), *(block.facts for block in blocks)])
        edges = [edge for first, last in spans for edge in (first, last + 1)]
        self._on_branch = np.searchsorted(edges, facts["seq"], "right") % 2 == 1
        self.seqs: Array = facts["seq"][self._on_branch]
        self.times: Array = facts["time"][self._on_branch]
        self.words: Array = facts["words"][self._on_branch]
        self.asks: Array = facts["asks"][self._on_branch]
        self.tells_when: Array = facts["tells_when"][self._on_branch]

    def __len__(self) -> int:
        return len(self.seqs)

    def counts(self, term: str) -> Array:
        """How often each message has the term."""
        counts = np.zeros(len(self._on_branch), np.uint8)
        for block, place in self._blocks:
            columns, values = block.postings(hash(term))
            counts[place][columns] = values
        return counts if len(counts) == len(self) else counts[self._on_branch]

    def holders(self, terms: Iterable[str]) -> Array:
        """How many messages have each term."""
        hashes = np.fromiter(map(hash, terms), np.int64)
        holders = np.zeros(len(hashes), np.int64)
        for block, place in self._blocks:
            holders += block.holders(hashes, self._on_branch[place])
        return holders
