"""Reads messages into an index: their words are counted, and each word is stemmed once."""

from array import array
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from sessions.messages.message import Message
from sessions.recall.content import content_of
from sessions.recall.english import TIME_WORDS
from sessions.recall.index import FACTS, SPEAKER, Block, Index
from sessions.recall.terms import held_terms_of, stem, words_in

_TIME_TERMS = {hash(stem(word)) for word in TIME_WORDS}


class Indexer:
    """Turns messages into blocks. It remembers their words, so keep one only for one build."""

    def __init__(self) -> None:
        self._hashes_of = lru_cache(2**16)(_hashes_of)

    def extend(self, index: Index, messages: Iterable[Message], tip: int) -> Index:
        return index.extended(self._block_of(messages), tip)

    def _block_of(self, messages: Iterable[Message]) -> Block | None:
        terms, places, counts = array("q"), array("i"), array("i")
        facts: list[tuple[int, float, int, bool, bool]] = []
        for message in messages:
            text = "" if message.erased else content_of(message)
            bag = Counter(words_in(text))
            if not bag:
                continue
            asks = any(mark in text[-200:] for mark in "?？؟")
            length, first = bag.total(), len(terms)
            for name in words_in(message.name or ""):
                bag[SPEAKER + name] = 1
            for word, repeats in bag.items():
                hashes = self._hashes_of(word)
                terms.extend(hashes)
                counts.extend([repeats] * len(hashes))
            places.extend([len(facts)] * (len(terms) - first))
            tells_when = not _TIME_TERMS.isdisjoint(terms[first:])
            facts.append((message.seq, message.micros / 1e6, length, asks, tells_when))
        if not facts:
            return None
        return Block.of(np.array(terms), np.array(places), np.array(counts), np.array(facts, FACTS))


def _hashes_of(word: str) -> tuple[int, ...]:
    mark = SPEAKER if word.startswith(SPEAKER) else ""
    return tuple([hash(mark + term) for term in held_terms_of(word.removeprefix(mark))])
