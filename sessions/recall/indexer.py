"""Reads messages into an index: their words are counted, and each word is stemmed once."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from sessions.messages.message import Message
from sessions.recall.content import content_of
from sessions.recall.english import TIME_WORDS
from sessions.recall.index import FACTS, SPEAKER, Array, Block, Index
from sessions.recall.terms import held_terms_of, stem, words_in

_TIME_TERMS = [hash(stem(word)) for word in TIME_WORDS]
_MAX_COUNT = 255  # one byte; repeats stop adding to a score long before that


class Indexer:
    """Turns messages into blocks. It remembers their words, so keep one only for one build."""

    def __init__(self) -> None:
        self._hashes_of = lru_cache(2**16)(_hashes_of)

    def extend(self, index: Index, messages: Iterable[Message], tip: int) -> Index:
        return index.extended(self._block_of(messages), tip)

    def _block_of(self, messages: Iterable[Message]) -> Block | None:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        held, repeats, ends, facts = array("i"), array("i"), array("i", [0]), []
        for message in messages:
            text = "" if message.erased else content_of(message)
            bag = Counter(words_in(text))
            if not bag:
                continue
            asks = any(mark in text[-200:] for mark in "?？؟")
            facts.append((message.seq, message.micros / 1e6, bag.total(), asks, False))
            for name in words_in(message.name or ""):
                bag[SPEAKER + name] = 1
            held.extend(map(numbers.__getitem__, bag))
            repeats.extend(bag.values())
            ends.append(len(held))
        if not facts:
            return None
        terms, terms_by_word = self._terms_of(numbers)
        counts = terms_by_word @ csr_array((repeats, held, ends)).T
        table = np.array(facts, FACTS)
        table["tells_when"][counts[np.isin(terms, _TIME_TERMS)].indices] = True
        counts.data = counts.data.clip(max=_MAX_COUNT).astype(np.uint8)
        return Block(terms, counts, table)

    def _terms_of(self, words: Iterable[str]) -> tuple[Array, csr_array]:
        """The words' terms, and a matrix with a row for each term and a column for each word."""
        hashes, ends = array("q"), array("i", [0])
        for word in words:
            hashes.extend(self._hashes_of(word))
            ends.append(len(hashes))
        terms, rows = np.unique(hashes, return_inverse=True)
        by_word = csr_array((np.ones(len(rows), np.int32), rows.astype(np.int32), ends))
        return terms, by_word.T.tocsr()


def _hashes_of(word: str) -> tuple[int, ...]:
    mark = SPEAKER if word.startswith(SPEAKER) else ""
    return tuple([hash(mark + term) for term in held_terms_of(word.removeprefix(mark))])
