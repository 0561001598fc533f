"""Finds topics by their words alone: offline, deterministic, and in any language.

The turns are cut into runs that are more alike within than the conversation is as a whole, and
runs that share their distinctive words are one topic.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import inf, log, sqrt

from sessions.compression.terms import Vocabulary, is_unspaced, stem_of

_MOST_TERMS = 120  # of each turn
_LONGEST_RUN = 24  # turns; a longer topic is found as several runs, and joined
_CUT = 0.05  # the likeness that a cut must gain
_SAME = 0.3  # the cosine from which two runs are one topic
_COMPARED = 12  # the most recent topics, that a run may return to
_NAME_WORDS = 3
_LONGEST_WORD = 8  # characters, in a script that doesn't mark its words

Vector = dict[str, float]
Bag = dict[str, str]  # a text's stems, each with a way to spell it


def detect(turns: Sequence[str], known: Mapping[str, str]) -> list[str]:
    """A topic's name for each turn. `known` has the summaries of earlier topics, by name."""
    vocabulary = Vocabulary()

    def bag_of(text: str) -> Bag:
        terms = [term for term in vocabulary.terms(text) if term[0].isalpha()][:_MOST_TERMS]
        return {stem_of(term): term for term in terms}

    bags = list(map(bag_of, turns))
    earlier = {name: list(map(bag_of, (name, *text.splitlines()))) for name, text in known.items()}
    everything = [*bags, *(bag for lines in earlier.values() for bag in lines)]
    spread = Counter(stem for bag in everything for stem in bag)
    rarity = {stem: log((len(everything) + 1) / n) for stem, n in spread.items()}

    def weighed(run: Sequence[Bag]) -> Vector:
        counts = Counter(stem for bag in run for stem in bag)
        return {stem: n * rarity[stem] for stem, n in counts.items() if spread[stem] > 1}

    topics = {name: weighed(lines) for name, lines in earlier.items()}
    names: list[str] = []
    for start, end in pairwise(_cuts([_unit(weighed([bag])) for bag in bags])):
        run = weighed(bags[start:end])
        likeness = {n: _dot(_unit(run), _unit(topics[n])) for n in list(topics)[-_COMPARED:]}
        name = max(likeness, key=likeness.__getitem__, default="")
        if likeness.get(name, 0) < _SAME:
            name = _name(bags[start:end], spread, "\n".join(turns[start:end]))
        topics[name] = _sum([topics.pop(name, {}), run])
        names += [name] * (end - start)
    return names


def _cuts(turns: Sequence[Vector]) -> list[int]:
    """Where the runs begin, and the last one ends."""
    whole, size = _sum(turns), len(turns)
    said = sum(map(bool, turns))
    usual = (_dot(whole, whole) - said) / max(1, said * (said - 1))
    best, begins = [0.0] + [-inf] * size, [0] * (size + 1)
    within = [0.0] * size  # for each start, how much more alike than usual its run's turns are
    for end, turn in enumerate(turns, 1):
        added = 0.0
        for start in range(end - 1, max(end - _LONGEST_RUN, 0) - 1, -1):
            if turn and turns[start] and start < end - 1:
                added += _dot(turn, turns[start]) - usual
            within[start] += added
            score = best[start] + within[start] - _CUT
            if score > best[end] + 1e-9:  # a turn that says nothing goes with the one before
                best[end], begins[end] = score, start
    cuts = [size]
    while cuts[-1]:
        cuts.append(begins[cuts[-1]])
    return cuts[::-1]


def _name(run: Sequence[Bag], spread: Mapping[str, int], text: str) -> str:
    """The words that the run uses most, and that the rest uses least."""
    counts = Counter(stem for bag in run for stem in bag)
    spelling = {stem: word for bag in reversed(run) for stem, word in bag.items()}
    words: list[str] = []
    for stem in sorted(counts, key=lambda s: (not s.isalpha(), -(counts[s] ** 2) / spread[s])):
        if not is_unspaced(stem):
            words.append(spelling[stem])
        elif set(stem).isdisjoint("".join(words)):  # or it overlaps a word that is there
            words.append(_whole(stem, text))
        if len(words) == _NAME_WORDS:
            break
    return ", ".join(words) or "small talk"


def _whole(word: str, text: str) -> str:
    """Extends a few characters to the longer word that they always occur in."""
    at, times = text.find(word), max(2, text.count(word))
    while at >= 0 and len(word) < _LONGEST_WORD:
        longer = text[max(at - 1, 0) : at + len(word)], text[at : at + len(word) + 1]
        found = [w for w in longer if w != word and w.isalpha() and text.count(w) >= times]
        if not found:
            break
        word = found[0]
        at = text.find(word)
    return word


def _sum(vectors: Iterable[Vector]) -> Vector:
    total: Vector = {}
    for vector in vectors:
        for stem, weight in vector.items():
            total[stem] = total.get(stem, 0) + weight
    return total


def _dot(one: Vector, other: Vector) -> float:
    return sum([weight * other[stem] for stem, weight in one.items() if stem in other])


def _unit(vector: Vector) -> Vector:
    length = sqrt(_dot(vector, vector))
    return {stem: weight / length for stem, weight in vector.items()}
