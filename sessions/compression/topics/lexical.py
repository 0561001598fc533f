"""Finds topics by their words alone: offline, deterministic, and in any language.

The turns are cut into the runs that best predict their own words, and runs that share their
distinctive words are one topic.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import inf, log, sqrt

from sessions.compression.keyfacts.terms import Vocabulary

_STEM = 5  # letters; words that begin alike count as one, whatever their language
_LONGEST_RUN = 24  # turns; a longer topic is found as several runs, and joined
_MOST_TERMS = 120  # of each turn
_PRIOR = 4.0  # the weight of the whole conversation's words in each run, in turns
_CUT = 2.0  # nats that a cut must gain
_SAME = 0.3  # the cosine from which two runs are one topic
_COMPARED = 12  # the most recent topics, that a run may return to
_NAME_WORDS = 3

Vector = dict[str, float]


def detect(turns: Sequence[str], known: Mapping[str, str]) -> list[str]:
    """A topic's name for each turn. `known` has the summaries of earlier topics, by name."""
    vocabulary = Vocabulary()
    spelling: dict[str, str] = {}

    def stems(text: str) -> list[str]:
        terms = list(vocabulary.terms(text))[:_MOST_TERMS]
        found = {term[:_STEM] if term.isalpha() else term: term for term in reversed(terms)}
        spelling.update(found | {stem: spelling[stem] for stem in found if stem in spelling})
        return list(found)[::-1]

    bags = [stems(turn) for turn in turns]
    earlier = {
        name: [stems(line) for line in (name, *text.splitlines())] for name, text in known.items()
    }
    everything = [*bags, *(bag for lines in earlier.values() for bag in lines)]
    spread = Counter(stem for bag in everything for stem in bag)

    def vector(run: Sequence[list[str]]) -> Vector:
        counts = Counter(stem for bag in run for stem in bag if spread[stem] > 1)
        return {stem: n * log((len(everything) + 1) / spread[stem]) for stem, n in counts.items()}

    topics = {name: vector(lines) for name, lines in earlier.items()}
    names: list[str] = []
    for start, end in pairwise(_cuts(bags)):
        run = vector(bags[start:end])
        likeness = {name: _cosine(run, topics[name]) for name in list(topics)[-_COMPARED:]}
        name = max(likeness, key=likeness.__getitem__, default="")
        if likeness.get(name, 0) < _SAME:
            best = sorted(run, key=lambda stem: (stem.isalpha(), run[stem]), reverse=True)
            words = best or [stem for bag in bags[start:end] for stem in bag]
            name = ", ".join([spelling[stem] for stem in words[:_NAME_WORDS]]) or "small talk"
        before = topics.pop(name, {})
        topics[name] = before | {stem: n + before.get(stem, 0) for stem, n in run.items()}
        names += [name] * (end - start)
    return names


def _cuts(bags: Sequence[list[str]]) -> list[int]:
    """Where the runs begin, and the last one ends: the likeliest cuts under a Dirichlet model."""
    spread = Counter(stem for bag in bags for stem in bag)
    bags = [[stem for stem in bag if spread[stem] > 1] for bag in bags]
    prior = {stem: _PRIOR * n / len(bags) for stem, n in spread.items() if n > 1}
    mass = sum(prior.values())
    cost, begins = [0.0] + [inf] * len(bags), [0] * (len(bags) + 1)
    for start in range(len(bags)):
        seen: dict[str, int] = {}
        words, total = 0, cost[start] + _CUT
        for end in range(start + 1, min(start + _LONGEST_RUN, len(bags)) + 1):
            for stem in bags[end - 1]:
                times = seen.get(stem, 0)
                total += log((words + mass) / (times + prior[stem]))
                seen[stem], words = times + 1, words + 1
            if total <= cost[end] + 1e-9:  # a turn that says nothing goes with the one before
                cost[end], begins[end] = total, start
    cuts = [len(bags)]
    while cuts[-1]:
        cuts.append(begins[cuts[-1]])
    return cuts[::-1]


def _cosine(one: Vector, other: Vector) -> float:
    shared = sum([weight * other.get(stem, 0) for stem, weight in one.items()])
    return shared and shared / sqrt(_square(one) * _square(other))


def _square(vector: Vector) -> float:
    return sum([weight * weight for weight in vector.values()])
