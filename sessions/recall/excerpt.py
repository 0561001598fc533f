"""The part of a long text that a query was looking for."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property, lru_cache

from sessions.recall.query import Query
from sessions.recall.terms import LOOSE, WORD, held_terms_of

_MAX_TERMS = 16
_MAX_PLACES = 8  # tried for each term


class Excerpts:
    def __init__(self, text: str, query: str) -> None:
        self._text, self._query = text, query

    def of(self, width: int) -> str:
        """The `width` characters that hold the most of the query, rare terms counting most."""
        text = self._text
        if len(text) <= width:
            return text
        starts = [
            max(0, min(place - width // 3, len(text) - width))
            for places in self._places
            for place in places[:_MAX_PLACES]
        ]
        start = max(starts, key=lambda start: self._worth(start, start + width), default=0)
        end = start + width
        return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")

    def _worth(self, start: int, end: int) -> float:
        return sum(
            len(places) ** -0.5
            for places in self._places
            if bisect_left(places, start) < bisect_left(places, end)
        )

    @cached_property
    def _places(self) -> list[list[int]]:
        """Where each of the query's terms is, the rarest term first."""
        wanted = set(Query.parse(self._query).terms)
        matching = lru_cache(2**14)(lambda word: [t for t in held_terms_of(word) if t in wanted])
        places = defaultdict(list)
        for word in WORD.finditer(self._text):
            for term in matching(word[0]):
                # An unspaced run is long, and its terms stand in it as they are.
                within = word[0].find(term.removeprefix(LOOSE))
                places[term].append(word.start() + max(0, within))
        return sorted(places.values(), key=len)[:_MAX_TERMS]
