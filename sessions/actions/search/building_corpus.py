"""The corpus of one search, from the stored index and whatever had to be added to it."""

import asyncio
from typing import NamedTuple

import numpy as np

from sessions.actions.backend import Backend
from sessions.actions.search.by_words import WordIndexing
from sessions.actions.search.reach import Reach
from sessions.actions.search.shelf import Shelf
from sessions.recall.corpus import Addressed, Corpus, address_of, addressed
from sessions.recall.words import Array, Postings
from sessions.storage import index_end
from sessions.storage.driver import Runner
from sessions.storage.search_index import WORDS
from sessions.threads import off_loop_if

QUICK_MESSAGES = 20_000  # that are searched without a thread
_QUICK_CHARS = 2**14  # that are indexed without one


class _Part(NamedTuple):
    indexed: list[Addressed[Postings]]
    spans: Array  # of the addresses that some branch shows


async def corpus_of(
    backend: Backend, db: Runner, reach: Reach, *, stores: bool, most: tuple[float, float]
) -> tuple[Corpus, bool]:
    """`most` bounds the events and the characters that are indexed for it.

    The second result is False if the session's own messages reached that bound.
    """
    parts, own = [], reach.sources[reach.own_from :]
    # Searches that overlap take turns, so that they don't index the same messages.
    async with backend.indexing.setdefault(reach.sources[-1].key, asyncio.Lock()):
        if own:
            end = await index_end.read(db, backend.index_cache, own[-1].key, own[-1].last)
            indexing = WordIndexing(Shelf(backend, Reach(own, 0), WORDS, end), stores=stores)
            parts.append(await _caught_up(indexing, reach.own_from, most))
            most = most[0] - indexing.events, most[1] - indexing.chars
        if reach.own_from:
            parts.insert(0, await _of_others(backend, reach.others or reach, stores, most))
    indexed = [each for part in parts for each in part.indexed]
    spans = np.concatenate([part.spans for part in parts])
    is_slow = sum([len(each.addresses) for each in indexed]) > 10 * QUICK_MESSAGES
    corpus = await off_loop_if(is_slow, lambda: Corpus(indexed, spans, reach.own_from))
    return corpus, min(most) > 0


async def _of_others(
    backend: Backend, reach: Reach, stores: bool, most: tuple[float, float]
) -> _Part:
    """They are many, and seldom change, so their blocks are not even listed until they do."""
    cache, name = backend.index_cache, ("whole", reach.name)
    known, part = cache.get(name, (None, None))
    if known is not reach:
        shelf = Shelf(backend, reach, WORDS)
        part = await _caught_up(WordIndexing(shelf, stores=stores), 0, most)
        if next(shelf.gaps(1), None) is None:
            cache.put(name, (reach, part), part.indexed[0].size, [s.key for s in reach.sources])
    whole: _Part = part
    return whole


async def _caught_up(indexing: WordIndexing, first_number: int, most: tuple[float, float]) -> _Part:
    shelf = indexing.shelf
    await shelf.load()
    await indexing.catch_up(*most)
    sources, indexed = shelf.reach.sources, [await shelf.opened(Postings, first_number)]
    if indexing.tail:
        tail = await off_loop_if(indexing.chars > _QUICK_CHARS, indexing.tail)
        indexed.append(addressed(Postings([tail.data or b""]), [first_number + len(sources) - 1]))
    spans = [
        (address_of(number, first), address_of(number, last))
        for number, source in enumerate(sources, first_number)
        for first, last, _, _ in source.shown
    ]
    return _Part(indexed, np.array(spans, np.int64))
