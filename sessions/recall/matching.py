"""How well each message matches a query by itself: by words, speaker, date and meaning."""

from typing import NamedTuple

import numpy as np

from sessions.recall.corpus import Addressed, Corpus
from sessions.recall.query import Date, Query, bounded
from sessions.recall.term_keys import SPEAKER, range_of
from sessions.recall.terms import LOOSE, WORD, pieces_of, stem
from sessions.recall.vectors import Vectors
from sessions.recall.words import Array

MAX_TERMS = 32  # of a query with more, the rarest are used

SATURATION = 0.8  # BM25's k1
LENGTH_PENALTY = 0.6  # BM25's b
LONGEST = 3.0  # times the mean: a long tool result is no worse a match for being longer still
LOOSE_WEIGHT = 0.4
NAME_WEIGHT = 0.1  # a speaker's name in the text is mostly a greeting

DATE_WEIGHT = 2.0
DAYS_BEFORE, DAYS_AFTER = 3, 14  # things are mostly told after they happen

UNSEEN = 20  # messages; a word isn't common just because a conversation has barely begun

MEANING_WEIGHT = 1.2  # of the likest message, against the best by words
CLEAR_LIKENESS = 0.4  # where no message is so alike, meaning counts for less
FEEDBACK, FEEDBACK_WEIGHT = 8, 0.35  # the best by words also show what the query means


class Meaning(NamedTuple):
    query: Array  # a vector of length 1
    indexed: Addressed[Vectors]


class Matches(NamedTuple):
    weights: Array  # of the terms that are used
    # An element for each message that holds one of them:
    terms: Array
    places: Array
    strengths: Array  # from 0 to 1
    # An element for each message of the corpus:
    by_speaker: Array
    by_date: Array
    by_meaning: Array
    holds_all: Array
    likeness: Array  # in meaning: 0 for the median message and below, 1 for the very same

    full_score: float  # of a message of the mean length that has each term but the hints once


def match(corpus: Corpus, query: Query, meaning: Meaning | None, most_entries: float) -> Matches:
    size, count = len(corpus), len(query.terms)
    terms, places, counts = corpus.entries([range_of(term) for term in query.terms], most_entries)
    holders = np.bincount(terms, minlength=count)
    is_word = np.array([not term.startswith(LOOSE) for term in query.terms], bool)
    by_speaker, is_name, words_held = _by_speaker(corpus, query, is_word, terms, places)

    weights = _rarity(size, holders)
    weights[is_name] *= NAME_WEIGHT
    weights[~is_word | np.array([query.is_part_of_date(t) for t in query.terms], bool)] *= (
        LOOSE_WEIGHT
    )
    weights *= query.weights
    used = sorted(np.flatnonzero(holders), key=lambda at: (holders[at], query.terms[at]))
    row_of = np.full(count, -1)
    row_of[used[:MAX_TERMS]] = np.arange(len(used[:MAX_TERMS]))
    is_used = row_of[terms] >= 0
    rows, places, counts = row_of[terms[is_used]], places[is_used], counts[is_used]

    lengths = np.minimum(corpus.words[places] * (size / max(corpus.words.sum(), 1)), LONGEST)
    strengths = counts / (counts + SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths))
    by_date = np.zeros(size, np.float32)
    for date in query.dates:
        closeness = _closeness(corpus.days, date)
        by_date += DATE_WEIGHT * _rarity(size, closeness.sum()) * closeness

    full_score = float(weights[np.array(query.weights) == 1].sum()) / (1 + SATURATION)
    by_meaning = likeness = np.zeros(size, np.float32)
    if meaning and size:
        by_words = np.bincount(places, weights[terms[is_used]] * strengths, size)
        by_meaning, likeness = _by_meaning(corpus, meaning, by_words * (1 + by_speaker))
    holds_all = words_held == (is_word.sum() or -1)
    weights = weights[used[:MAX_TERMS]].astype(np.float32)
    each = by_speaker, by_date, by_meaning, holds_all, likeness
    return Matches(weights, rows, places, strengths, *each, full_score)


def _by_speaker(
    corpus: Corpus, query: Query, is_word: Array, terms: Array, places: Array
) -> tuple[Array, Array, Array]:
    """The messages by a speaker whom the query names, its terms that are names, and how many of
    its words each message holds or is spoken by.
    """
    words = np.flatnonzero(is_word)
    spoken = corpus.entries([range_of(SPEAKER + query.terms[at]) for at in words])
    by_speaker, is_name = np.zeros(len(corpus), bool), np.zeros(len(query.terms), bool)
    is_name[words[spoken.ranges]] = True
    words_held = np.bincount(places[(is_word & ~is_name)[terms]], minlength=len(corpus))
    for name in np.flatnonzero(is_name):
        holds = np.zeros(len(corpus), bool)
        holds[spoken.places[words[spoken.ranges] == name]] = True
        by_speaker |= holds
        holds[places[terms == name]] = True
        words_held += holds
        if name + 1 < len(is_word) and not is_word[name + 1]:  # its first letters
            is_name[name + 1] = True
    return by_speaker, is_name, words_held


def _rarity(size: int, holders: Array) -> Array:
    rarity: Array = np.log((size + UNSEEN) / (holders + 0.5))
    return rarity


def _by_meaning(corpus: Corpus, meaning: Meaning, by_words: Array) -> tuple[Array, Array]:
    """Each message's score by meaning, and its likeness to the query alone."""
    found = np.flatnonzero(by_words)
    best = found[np.argsort(by_words[found], kind="stable")[-FEEDBACK:]]
    (vectors, addresses), widened = meaning.indexed, meaning.query
    if len(rows := np.flatnonzero(np.isin(addresses, corpus.addresses[best]))):
        widened = widened + FEEDBACK_WEIGHT / FEEDBACK * vectors.sum_of(rows)
    queries = np.stack([meaning.query, widened / max(np.linalg.norm(widened), 1e-9)])
    likeness, scores = map(_likeness, corpus.similarities(meaning.indexed, queries))
    trust = min(1, likeness.max() / CLEAR_LIKENESS)
    scores *= trust * MEANING_WEIGHT * max(by_words.max(), 1) / max(scores.max(), 1e-9)
    return scores, likeness


def _likeness(similarities: Array) -> Array:
    """Models differ in what unrelated texts score, so the median message stands for those."""
    known = similarities[~np.isnan(similarities)]
    usual = np.median(known) if len(known) >= UNSEEN else 0
    likeness: Array = np.nan_to_num((similarities - usual) / max(1 - usual, 0.01)).clip(min=0)
    return likeness


def _closeness(days: Array, date: Date) -> Array:
    """1 for the messages written on a date, falling to 0 for those before and after it."""
    starts = np.flatnonzero(np.diff(days, prepend=days[:1] - 1))  # of the runs of one day
    sizes = np.diff(starts, append=len(days))
    days = days[starts].astype("datetime64[D]")
    start = days.astype("datetime64[Y]")
    if date.year:
        start[:] = str(date.year)
    if date.month:
        start = start.astype("datetime64[M]") + np.timedelta64(date.month - 1, "M")
    if date.day:
        start = start.astype("datetime64[D]") + np.timedelta64(date.day - 1, "D")
    early = (start - days).astype(float) / DAYS_BEFORE
    end = start + np.timedelta64(1, "D" if date.day else "M" if date.month else "Y")
    late = ((days - end).astype(float) + 1) / DAYS_AFTER
    closeness: Array = np.clip(1 - np.maximum(early, late), 0, 1).repeat(sizes)
    return closeness


def without_names(corpus: Corpus, query: str) -> str:
    """For embedding: with a speaker's name, a query is most like the greetings to them."""
    words = list(dict.fromkeys(WORD.findall(query := bounded(query))))
    ranges = [range_of(SPEAKER + stem(pieces_of(word)[0])) for word in words]
    names = {words[at] for at in set(corpus.entries(ranges).ranges.tolist())}
    if len(names) in (0, len(words)):
        return query
    return " ".join(WORD.sub(lambda word: "" if word[0] in names else word[0], query).split())
