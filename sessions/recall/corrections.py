"""What must be quoted with a message, because it may have withdrawn or replaced it.

A withdrawal either follows at once and names nothing ("I take that back"), or comes at any time
and names what it withdraws. Both are found by their form, in any language. Cue words find more.
"""

from collections.abc import Mapping

import numpy as np

from sessions.recall import cues
from sessions.recall.corpus import Corpus
from sessions.recall.keys import range_of
from sessions.recall.terms import LOOSE, WORD, terms_of
from sessions.recall.words import BY_USER, CORRECTS, SPOKEN, Array

_SOON = 6  # spoken messages, within which a correction needs to name nothing
_WITHIN = 60  # places, since tool calls may lie between those
_SHORT = 8  # words
_READ = 240  # characters of a message whose rare words are followed
_RARE = 8  # messages that hold such a word, at most
_SHARED = 0.4  # of those words, which a later message repeats if it is about the same thing


class Corrections:
    def __init__(self, corpus: Corpus, quotable: Array) -> None:
        self._corpus, self._quotable = corpus, quotable

    def soon_after(self, place: int, *, is_main: bool = False) -> list[int]:
        """The speaker's next message if it is short, and any near one with a cue word.

        For one of the main hits, the user's next message comes whatever its length.
        """
        corpus, found = self._corpus, []
        flags = corpus.flags[place : place + _WITHIN].tolist()
        later = [at for at, each in enumerate(flags) if at and each & SPOKEN][:_SOON]
        own = [at for at in later if flags[at] & BY_USER == flags[0] & BY_USER][:1]
        if own and flags[0] & SPOKEN:
            is_short = corpus.words[place + own[0]] <= _SHORT
            found += own if is_short or (is_main and flags[0] & BY_USER) else []
        found += [at for at in later if flags[at] & CORRECTS and at not in found]
        return [
            place + at
            for at in found
            if self._quotable[place + at] and corpus.are_one_conversation(place, place + at)
        ]

    def naming(self, texts: Mapping[int, str]) -> dict[int, list[int]]:
        """For each place and its text, the newest messages that return to its rare words."""
        corpus, terms = self._corpus, {place: _terms_in(text) for place, text in texts.items()}
        numbers = {term: at for at, term in enumerate({t for each in terms.values() for t in each})}
        held, places, _ = corpus.entries([range_of(term) for term in numbers], _RARE * len(numbers))
        holders = np.bincount(held, minlength=len(numbers))
        found = {}
        for place, own in terms.items():
            is_rare = np.zeros(len(numbers), bool)
            is_rare[[numbers[term] for term in own]] = True
            is_rare &= (holders > 0) & (holders <= _RARE)
            others, shared = np.unique(places[is_rare[held]], return_counts=True)
            flags, days = corpus.flags[others], corpus.days[others] - corpus.days[place]
            is_later = np.where(corpus.threads(others) == corpus.threads(np.array(place)), 0, days)
            is_later = (is_later > 0) | ((is_later == 0) & (others > place))
            eligible = is_later & self._quotable[others] & (flags & SPOKEN > 0)
            correcting = others[eligible & (flags & CORRECTS > 0)]
            repeating = others[eligible & (shared >= _SHARED * is_rare.sum())]
            by_user = repeating[corpus.flags[repeating] & BY_USER > 0]
            chosen = [*correcting[-2:].tolist(), *by_user[-1:].tolist(), *repeating[-1:].tolist()]
            found[place] = list(dict.fromkeys(chosen))
        return found


def _terms_in(text: str) -> set[str]:
    words = {word for word in WORD.findall(text[:_READ]) if not cues.is_filler(word)}
    return {term for word in words for term in terms_of(word) if not term.startswith(LOOSE)}
