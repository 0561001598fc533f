"""An immutable inverted index over a session's messages, held as SciPy sparse matrices."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sessions.messages.message import Message
from sessions.recall.content import content_of
from sessions.recall.english import TIME_WORDS
from sessions.recall.terms import stem, terms_of, words_in
from sessions.recall.types import Spans

Array = NDArray[Any]

SPEAKER = "@"  # marks the terms of a speaker's name
_FACTS = np.dtype(
    [("seq", "i8"), ("time", "f8"), ("words", "f4"), ("asks", "?"), ("tells_when", "?")]
)
_TIME_TERMS = frozenset(hash(stem(word)) for word in TIME_WORDS)
_MAX_COUNT = 255  # one byte; repeats stop adding to a score long before that
_MAX_MERGE = 2**19  # entries: bounds the time that adding one message can take
_OVERHEAD = 2_000  # bytes of Python objects around a block's or an index's arrays


@dataclass(frozen=True, slots=True)
class _Block:
    """A run of consecutive messages."""

    terms: Array  # sorted 64-bit hashes, so that the index holds no text
    counts: csr_array  # a row for each term, a column for each message
    facts: Array

    @classmethod
    def of(cls, hashes: Array, columns: Array, counts: Array, facts: Array) -> "_Block":
        terms, rows = np.unique(hashes, return_inverse=True)
        places = (rows.astype(np.int32), columns.astype(np.int32))
        return cls(terms, csr_array((counts, places), shape=(len(terms), len(facts))), facts)

    def joined(self, later: "_Block") -> "_Block":
        a, b = self.counts.tocoo(), later.counts.tocoo()
        return self.of(
            np.concatenate([self.terms[a.row], later.terms[b.row]]),
            np.concatenate([a.col, b.col + len(self.facts)]),
            np.concatenate([a.data, b.data]),
            np.concatenate([self.facts, later.facts]),
        )

    def postings(self, term: int) -> tuple[Array, Array]:
        first, end = self.terms.searchsorted(term), self.terms.searchsorted(term, "right")
        row = slice(self.counts.indptr[first], self.counts.indptr[end])
        return self.counts.indices[row], self.counts.data[row]

    @property
    def size(self) -> int:
        arrays = self.terms, self.facts, self.counts.data, self.counts.indices, self.counts.indptr
        return _OVERHEAD + sum(array.nbytes for array in arrays)


def _block_of(messages: Iterable[Message]) -> _Block | None:
    hashes_of = lru_cache(2**16)(lambda word: [hash(term) for term in terms_of(word)])
    bags, facts = [], []
    for message in messages:
        text = "" if message.erased else content_of(message)
        bag: Counter[int] = Counter()
        length = 0
        for words in words_in(text):
            bag.update(chain.from_iterable(map(hashes_of, words)))
            length += len(words)
        if not bag:
            continue
        if message.name and message.role != "tool":
            names = chain.from_iterable(words_in(message.name))
            bag.update(hash(SPEAKER + term) for name in names for term in terms_of(name))
        bags.append(bag)
        asks = any(mark in text[-200:] for mark in "?？؟")
        tells_when = any(term in bag for term in _TIME_TERMS)
        facts.append((message.seq, message.created_at.timestamp(), length, asks, tells_when))
    if not bags:
        return None
    counts = np.fromiter((count for bag in bags for count in bag.values()), np.int64)
    return _Block.of(
        np.fromiter((term for bag in bags for term in bag), np.int64),
        np.repeat(np.arange(len(bags)), [len(bag) for bag in bags]),
        counts.clip(max=_MAX_COUNT).astype(np.uint8),
        np.array(facts, _FACTS),
    )


@dataclass(frozen=True, slots=True)
class Index:
    """Every message up to the seq `tip`, on any branch, so that a rewind rebuilds nothing."""

    blocks: tuple[_Block, ...] = ()
    tip: int = 0
    size: int = _OVERHEAD

    def extended(self, messages: Iterable[Message], tip: int) -> "Index":
        blocks = list(self.blocks)
        if new := _block_of(messages):
            # Blocks of like size merge, as in a binary counter, so that there are always few.
            while blocks and blocks[-1].counts.nnz <= min(2 * new.counts.nnz, _MAX_MERGE // 2):
                new = blocks.pop().joined(new)
            blocks.append(new)
        return Index(tuple(blocks), tip, _OVERHEAD + sum(block.size for block in blocks))

    def on(self, spans: Spans) -> "Conversation":
        return Conversation(self.blocks, spans)


class Conversation:
    """One branch of an index. Arrays have an element for each of its messages, in order."""

    def __init__(self, blocks: Sequence[_Block], spans: Spans) -> None:
        self._blocks = blocks
        facts = np.concatenate([np.empty(0, _FACTS), *(block.facts for block in blocks)])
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
        for start, columns, values in self._postings(term):
            counts[start:][columns] = values
        return counts if len(counts) == len(self) else counts[self._on_branch]

    def holders(self, term: str) -> int:
        """How many messages have the term."""
        return sum(
            int(np.count_nonzero(self._on_branch[start:][columns]))
            for start, columns, _ in self._postings(term)
        )

    def _postings(self, term: str) -> Iterator[tuple[int, Array, Array]]:
        start = 0
        for block in self._blocks:
            yield start, *block.postings(hash(term))
            start += len(block.facts)
