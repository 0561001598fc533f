"""For a search box: the messages that hold the words, the last of which may be unfinished.

Messages with the whole last word come first. A search for the beginning of an id reads every
message with an id of the same first four characters, until it has enough.
"""

import numpy as np

from sessions.recall.corpus import Corpus
from sessions.recall.term_keys import range_of
from sessions.recall.terms import (
    LOOSE,
    WORD,
    folded,
    is_unspaced,
    pieces_of,
    spellings_of,
    stem,
    terms_of,
    words_in,
)
from sessions.recall.words import Array

_SHORT = 2**13  # characters
_WHOLE, _BEGUN = 2.0, 1.0  # the scores of a message that has the last word, and only its beginning


class Literal:
    def __init__(self, query: str) -> None:
        self._pieces = [piece for word in WORD.findall(query) for piece in pieces_of(word)]
        self.words = [folded(piece) for piece in self._pieces]

    def candidates(self, corpus: Corpus) -> tuple[Array, Array]:
        """Places and scores, best and then newest first. `is_in` has the last word on each."""
        if not all(self.words) or not self.words:
            return np.empty(0, int), np.empty(0)
        needed: list[str] = []
        for word in self.words:
            needed += terms_of(word) if is_unspaced(word) else [LOOSE + word]
        # The first letters don't tell one id from another, but its whole term does.
        needed += [word for word in self.words[:-1] if word.isalnum() and word[-1].isdigit()]
        needed = list(dict.fromkeys(needed))
        whole = (
            terms_of(self.words[-1])[-1] if is_unspaced(self.words[-1]) else stem(self.words[-1])
        )
        terms, places, _ = corpus.entries([range_of(term) for term in (*needed, whole)])
        held = np.bincount(places[terms < len(needed)], minlength=len(corpus))
        found = np.flatnonzero(held == len(needed))[::-1]
        scores = np.where(np.isin(found, places[terms == len(needed)]), _WHOLE, _BEGUN)
        order = np.lexsort((-corpus.days[found], -scores))
        return found[order], scores[order]

    def is_in(self, text: str) -> bool:
        if len(text) <= _SHORT:  # a word whose letters are missing is much quicker to rule out
            letters = "".join(filter(str.isalnum, folded(text)))
            if any(word.isalnum() and word not in letters for word in self.words):
                return False
        unspaced = [word for word in self.words if is_unspaced(word) and word not in text]
        if unspaced and not all(map(folded(text).__contains__, unspaced)):
            return False
        return self._has_spaced_words(text)

    def _has_spaced_words(self, text: str) -> bool:
        """It reads only as far as it takes to find them all."""
        *whole, last = self.words
        missing = {word for word in whole if not is_unspaced(word)}
        has_last, seen = is_unspaced(last), set()
        for word in words_in(text):
            if has_last and not missing:
                break
            if word not in seen and not is_unspaced(word):
                seen.add(word)
                spellings = spellings_of(word)
                missing.difference_update(spellings)
                has_last = has_last or any(each.startswith(last) for each in spellings)
        return has_last and not missing
