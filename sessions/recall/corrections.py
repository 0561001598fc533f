"""What must be quoted with a message, because it may have withdrawn or replaced it.

A withdrawal either follows at once and names nothing ("I take that back"), or comes at any time
and names what it withdraws. Both are found by their form, in any language. Cue words find more.

Four kinds of message come along:

- the speaker's next message, if it is short;
- the user's next message if it is short, and up to two more of a few words each;
- any of the next six messages, or of the user's next three, that sounds like a correction;
- for the four best hits, the user's next message, and the newest that repeat the hit's rare words.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from math import inf

import numpy as np

from sessions.recall import cues
from sessions.recall.corpus import Corpus
from sessions.recall.term_keys import is_loose, key_of
from sessions.recall.terms import held_terms_of
from sessions.recall.words import BY_USER, CORRECTS, SPOKEN, Array

_SOON = 6  # spoken messages, within which a correction needs to name nothing
_WITHIN = 60  # places, since tool calls may lie between those
_TURNS = 3  # of the user's, for which the same holds at any distance
_SHORT, _BARE = 8, 4  # words
_MOST_TERMS = 200  # of a message, among which its rare words are followed
_RARE = 8  # messages that hold such a word, at most
_SHARED = 0.4  # of those words, which a later message repeats if it is about the same thing


class Corrections:
    def __init__(self, corpus: Corpus, quotable: Array) -> None:
        self._corpus, self._quotable = corpus, quotable
        self._by_user = np.flatnonzero(corpus.flags & (BY_USER | SPOKEN) == BY_USER | SPOKEN)

    def soon_after(self, place: int, *, is_main: bool = False) -> list[int]:
        """The messages that may take it back without naming it, in order."""
        found = {*self._near(place), *self._in_next_turns(place, is_main)}
        return [
            each
            for each in sorted(found)
            if self._quotable[each] and self._corpus.are_one_conversation(place, each)
        ]

    def _near(self, place: int) -> Iterator[int]:
        """The speaker's next message if it is short, and any near one with a cue word."""
        own, *flags = self._corpus.flags[place : place + _WITHIN].tolist()
        spoken = ((at, each) for at, each in enumerate(flags, place + 1) if each & SPOKEN)
        awaits_speaker = own & SPOKEN
        for at, each in islice(spoken, _SOON):
            is_next = awaits_speaker and each & BY_USER == own & BY_USER
            if each & CORRECTS or (is_next and self._corpus.words[at] <= _SHORT):
                yield at
            awaits_speaker = awaits_speaker and not is_next

    def _in_next_turns(self, place: int, is_main: bool) -> Iterator[int]:
        """The user's next words, however long the assistant worked before them.

        The first message comes if it is short, or follows a main hit of the user's. It may be an
        order itself, so the bare ones that follow it come too. So does any with a cue word.
        """
        corpus, start = self._corpus, self._by_user.searchsorted(place, "right")
        own = int(corpus.flags[place])
        most_words = (inf if is_main and own & BY_USER else _SHORT) if own & SPOKEN else -1
        for at in self._by_user[start : start + _TURNS].tolist():
            if corpus.words[at] <= most_words or corpus.flags[at] & CORRECTS:
                yield at
                most_words = _BARE
            else:
                most_words = -1

    def naming(self, hits: Iterable[int]) -> dict[int, list[int]]:
        """For each spoken message, the newest messages that return to its rare words.

        The words come from the index, so that all of these can be read along with the hits.
        """
        corpus = self._corpus
        terms = {hit: _telling(corpus.keys_at(hit)) for hit in hits if corpus.flags[hit] & SPOKEN}
        numbers = {term: at for at, term in enumerate({t for each in terms.values() for t in each})}
        held, places, _ = corpus.entries([(key, key + 1) for key in numbers], _RARE * len(numbers))
        holders: defaultdict[int, list[int]] = defaultdict(list)
        is_rare = np.bincount(held)[held] <= _RARE
        for number, place in zip(held[is_rare].tolist(), places[is_rare].tolist(), strict=True):
            holders[number].append(place)
        found = {}
        for place, own in terms.items():
            rare = [holders[numbers[term]] for term in own if numbers[term] in holders]
            shared = Counter(chain(*rare))
            later = sorted(each for each in shared if self._may_replace(each, place))
            correcting = [each for each in later if corpus.flags[each] & CORRECTS]
            repeating = [each for each in later if shared[each] >= _SHARED * len(rare)]
            by_user = [each for each in repeating if corpus.flags[each] & BY_USER]
            found[place] = list(dict.fromkeys(correcting[-2:] + by_user[-1:] + repeating[-1:]))
        return found

    def _may_replace(self, other: int, place: int) -> bool:
        corpus, is_later = self._corpus, other > place
        if corpus.first_own and not corpus.are_one_conversation(other, place):
            is_later = (corpus.days[other], other) > (corpus.days[place], place)
        return bool(is_later and self._quotable[other] and corpus.flags[other] & SPOKEN)


def _telling(keys: Iterable[int]) -> list[int]:
    fillers = _keys_of_fillers()
    return [key for key in keys if not (is_loose(key) or key in fillers)][:_MOST_TERMS]


@cache
def _keys_of_fillers() -> set[int]:
    return {key_of(term) for word in cues.FILLERS for term in held_terms_of(word)}
