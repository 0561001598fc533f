"""For a search box: the messages that hold the words, the last of which may be unfinished.

Messages with the whole last word come first. A search for the beginning of an id reads every
message with an id of the same first four characters, until it has enough.
"""

import numpy as np

from sessions.recall.corpus import Corpus
from sessions.recall.keys import range_of
from sessions.recall.query import bounded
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

_WHOLE, _BEGUN = 2.0, 1.0  # the scores of a message that has the last word, and only its beginning


class Literal:
    def __init__(self, query: str) -> None:
        self._pieces = [piece for word in WORD.findall(bounded(query)) for piece in pieces_of(word)]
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
        plain = folded(text)
        letters = "".join(filter(str.isalnum, plain)) if len(plain) < 2**16 else None
        if letters is not None and any(w.isalnum() and w not in letters for w in self.words):
            return False  # which is much quicker to see
        spelt = {
            s for word in set(words_in(text)) if not is_unspaced(word) for s in spellings_of(word)
        }
        return all(
            word in plain
            if is_unspaced(word)
            else word in spelt
            or (at == len(self.words) and any(each.startswith(word) for each in spelt))
            for at, word in enumerate(self.words, 1)
        )
