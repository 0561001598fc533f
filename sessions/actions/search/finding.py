"""One search: the index brought up to date, and the messages that are found in it."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple, Self

import numpy as np

from sessions.actions.backend import Backend
from sessions.actions.search import by_meaning
from sessions.actions.search.building_corpus import QUICK_MESSAGES, corpus_of
from sessions.actions.search.reach import Reach, Shown
from sessions.log.branches import as_spans
from sessions.messages.hit import Hit
from sessions.messages.message import Message
from sessions.recall.choosing import quotable
from sessions.recall.content import content_of, cut
from sessions.recall.corpus import Corpus, address_of, split_address
from sessions.recall.excerpt import Excerpts
from sessions.recall.literal import Literal
from sessions.recall.matching import Meaning, without_names
from sessions.recall.query import Query
from sessions.recall.ranking import rank
from sessions.recall.words import Array
from sessions.storage import searched
from sessions.storage.database import Pooled
from sessions.storage.driver import Runner

SNIPPET_CHARS = 200
_PAGE = 512  # messages read at a time
_EMBEDDING_SECONDS = 5


class Found(NamedTuple):
    message: Message
    owner: int  # the key of the session that stores it
    shown: Shown
    is_own: bool


class Finder(NamedTuple):
    backend: Backend
    reach: Reach
    corpus: Corpus
    is_whole: bool  # if indexing stopped at no bound

    @classmethod
    async def over(
        cls,
        backend: Backend,
        reach: Reach,
        *,
        stores: bool,
        most: tuple[float, float] = (inf, inf),
        db: Runner | None = None,
    ) -> Self:
        """`most` bounds the events and the characters that are indexed for it. `db` may have read
        the end of the session's index already.
        """
        corpus, is_whole = await corpus_of(
            backend, db or backend.database, reach, stores=stores, most=most
        )
        return cls(backend, reach, corpus, is_whole)

    @property
    def is_slow(self) -> bool:
        """Whether ranking needs a thread."""
        return len(self.corpus) > QUICK_MESSAGES or self.backend.embedder is not None

    async def meaning_of(self, query: str, seconds: float) -> Meaning | None:
        if self.backend.embedder is None:
            return None
        text = without_names(self.corpus, query)
        return await by_meaning.meaning_of(self.backend, self.reach, text, seconds)

    def all_but(self, seqs: Iterable[int]) -> Array:
        """True at each place but those of these messages of the searching session."""
        own, numbers = self.reach.sources[self.reach.own_from :], np.fromiter(seqs, np.int64)
        sources = np.searchsorted([source.last for source in own], numbers) + self.reach.own_from
        places = self.corpus.places_of(sources * address_of(1, 0) + numbers)
        wanted = np.ones(len(self.corpus), bool)
        wanted[places[places >= 0]] = False
        return wanted

    def for_history_tools(self) -> Array:
        """All of the searching session's messages, and what memory may quote of the others."""
        wanted = quotable(self.corpus)
        wanted[self.corpus.first_own :] = True
        return wanted

    async def read(self, places: Collection[int]) -> dict[int, Found]:
        """The messages as they are now, by place. Any that was erased meanwhile is left out."""
        addresses, sources = self.corpus.addresses[list(places)].tolist(), self.reach.sources
        pieces = []
        for first, last in as_spans(addresses):
            number, seq = split_address(first)
            pieces.append((sources[number].key, seq, seq + last - first))
        messages, found = await searched.messages_in(self.backend.database, pieces), {}
        for place, (number, seq) in zip(places, map(split_address, addresses), strict=True):
            source, is_own = sources[number], number >= self.reach.own_from
            if message := messages.get((source.key, seq)):
                found[place] = Found(message, source.key, source.showing(seq), is_own)
        return found


async def search(
    backend: Backend,
    reach: Reach,
    query: str,
    limit: int,
    *,
    literal: bool = False,
    wanted: Callable[[Finder], Array] | None = None,
) -> list[tuple[Hit, Found]]:
    """The best messages, of those that are true in the array that `wanted` gives."""
    if not (reach.sources and query and limit):
        return []
    # A search takes no lock in the application's own transaction.
    finder = await Finder.over(backend, reach, stores=isinstance(backend.database, Pooled))
    corpus, limit = finder.corpus, min(limit, len(finder.corpus))
    holds: Callable[[str], bool] = bool
    if literal:
        words = Literal(query)
        terms: Sequence[str] = words.words
        holds = words.is_in
        places, scores = await asyncio.to_thread(words.candidates, corpus)
    else:
        parsed, meaning = Query.parse(query), await finder.meaning_of(query, _EMBEDDING_SECONDS)
        terms, allowed = parsed.terms, wanted(finder) if wanted else None
        places, scores, *_ = await asyncio.to_thread(
            rank, corpus, parsed, limit=limit, wanted=allowed, meaning=meaning
        )

    def hits_of(page: slice, found: dict[int, Found]) -> list[tuple[Hit, Found]]:
        hits = []
        for place, score in zip(places[page].tolist(), scores[page].tolist(), strict=True):
            if (each := found.get(place)) and holds(text := content_of(each.message)):
                snippet = cut(text, Excerpts(text, terms).best(SNIPPET_CHARS))
                hits.append((Hit(each.message, score, each.shown.name, snippet), each))
        return hits

    hits: list[tuple[Hit, Found]] = []
    start, size = 0, min(limit + 8 * literal, _PAGE)
    while start < len(places) and len(hits) < limit:
        page = slice(start, start + size)
        found = await finder.read(places[page].tolist())
        hits += await asyncio.to_thread(hits_of, page, found)
        start, size = page.stop, min(4 * size, _PAGE)
    asked = [(found.shown.sessions, hit.message) for hit, found in hits[:limit]]
    messages = await searched.annotated(backend.database, asked)
    return [(replace(h, message=m), found) for (h, found), m in zip(hits, messages, strict=False)]
