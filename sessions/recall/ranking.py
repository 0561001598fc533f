"""Ranks the messages of conversations.

A conversation is not a heap of documents. The answer to "where did you stay?" shares no word with
it, but follows the message that does. So each term's BM25 score also counts for the messages near
it, as does likeness in meaning, and speakers and dates are evidence of their own.

Everything is computed from the corpus alone, so a rewind leaves no trace in the ranking.

Messages that hold every word of the query come first. A score spreads to ten messages on either
side, and one speaker's run of messages also counts as one turn. A date in the query favours the
messages of that date, in UTC, and of the two weeks after it. Neighbours are ranked around the best
150 matches, or the best `limit` if that is more.
"""

from typing import NamedTuple

import numpy as np

from sessions.recall.corpus import Corpus
from sessions.recall.matching import Matches, Meaning, match
from sessions.recall.query import Query
from sessions.recall.words import ASKS, BY_USER, SPOKEN, TELLS_WHEN, Array

# The share of a match that counts for the messages 1, 2, 3... places from it. The second is the
# same speaker's, going on with the subject.
AFTER = (0.5, 0.6, 0.3, 0.25)
BEFORE = (0.4, 0.45, 0.25, 0.2)
ANSWER = 0.8  # for the message after a question
TOPIC = 0.15  # added for every message within reach
_WIDENINGS = (1, 2, 3, 4)  # each widens the last
REACH = sum(_WIDENINGS)

# People often send one turn as several messages. Matches then spread by turns as well.
BURST, LONGEST_BURST = 0.7, 8

SPEAKER_BOOST = 0.8
SPEAKER_SCORE = 0.1  # all that a named speaker said is a match, if a faint one
EVENT_BOOST = 0.15  # a message that says when something happened
WHEN_BOOST = 0.4  # the same, for a query that asks when

SEEDS = 150  # the best matches, around which messages are ranked


class Ranking(NamedTuple):
    """The messages that bear on a query: best first, then newest."""

    places: Array
    scores: Array
    by_words: Array  # the part of each score that words and dates gave, before any boost
    matches: Matches


def rank(
    corpus: Corpus,
    query: Query,
    *,
    limit: int,
    wanted: Array | None = None,
    meaning: Meaning | None = None,
    most_entries: float = np.inf,
    seeds: int = SEEDS,
) -> Ranking:
    """The best `limit` of the places that are true in `wanted`."""
    matches = match(corpus, query, meaning, most_entries)
    near = _near_best(corpus, matches, wanted, max(limit, seeds))

    # A row for each term and one for meaning, with a gap wherever messages aren't neighbours.
    is_apart = (np.diff(near) > 1) | (np.diff(corpus.threads(near)) != 0)
    columns = np.arange(len(near))
    columns[1:] += REACH * is_apart.cumsum()
    own = np.zeros((len(matches.weights) + 1, columns.max(initial=0) + 1), np.float32)
    column_of = np.full(len(corpus), -1, np.int32)
    column_of[near] = columns
    at = column_of[matches.places]
    own[matches.terms[at >= 0], at[at >= 0]] = matches.strengths[at >= 0]
    own[-1, columns] = matches.by_meaning[near]
    flags = np.zeros(own.shape[1], np.uint8)
    flags[columns] = corpus.flags[near]
    spread = _spread_by_turns(own, flags)[:, columns]

    by_words = (matches.weights[:, None] * spread[:-1]).sum(axis=0) + matches.by_date[near]
    by_speaker = matches.by_speaker[near]
    scores = by_words + spread[-1] + SPEAKER_SCORE * by_speaker
    scores *= 1 + SPEAKER_BOOST * by_speaker
    tells_when = corpus.flags[near] & TELLS_WHEN > 0
    scores *= 1 + (WHEN_BOOST if query.asks_when else EVENT_BOOST) * tells_when
    # Whoever looks for an id wants every message that has it ahead of any that is merely near.
    scores[matches.holds_all[near]] += scores.max(initial=0)
    if wanted is not None:
        scores *= wanted[near]

    found = np.flatnonzero(scores)[::-1]
    best = found[np.argsort(-scores[found], kind="stable")[:limit]]
    return Ranking(near[best], scores[best], by_words[best], matches)


def _near_best(corpus: Corpus, matches: Matches, wanted: Array | None, seeds: int) -> Array:
    """The places within reach of the best matches, so that ranking doesn't grow with the log."""
    weighted = matches.weights[matches.terms] * matches.strengths
    rough: Array = np.bincount(matches.places, weighted, len(corpus)).astype(np.float32)
    rough += matches.by_date + matches.by_meaning + np.float32(SPEAKER_SCORE) * matches.by_speaker
    found = np.flatnonzero(rough > 0)
    if len(found) > seeds:
        rough = rough[found] * (1 + SPEAKER_BOOST * matches.by_speaker[found])
        rough[matches.holds_all[found]] += rough.max()
        if wanted is not None:
            rough *= wanted[found]
        least = np.partition(rough, -seeds)[-seeds]
        ties = found[rough == least][::-1]  # among equals, the newest
        better = found[rough > least]
        found = np.concatenate([better, ties[: seeds - len(better)]])
    reached = np.zeros(len(corpus) + 2 * REACH, bool)
    reached[found[:, None] + np.arange(2 * REACH + 1)] = True
    return np.flatnonzero(reached[REACH:-REACH])


def _spread_by_turns(own: Array, flags: Array) -> Array:
    asks, speakers = flags & ASKS > 0, flags & (BY_USER | SPOKEN)
    spread = _spread(own, asks)
    opens_turn = np.ones(len(flags), bool)
    opens_turn[1:] = (speakers[1:] != speakers[:-1]) | (flags[1:] & SPOKEN == 0)
    lengths = np.diff(np.flatnonzero(opens_turn), append=len(flags))
    opens_turn |= (lengths > LONGEST_BURST).repeat(lengths)
    if opens_turn.all():
        return spread
    starts = np.flatnonzero(opens_turn)
    by_turn = _spread(np.maximum.reduceat(own, starts, axis=1), np.maximum.reduceat(asks, starts))
    np.maximum(spread, BURST * by_turn[:, opens_turn.cumsum() - 1], out=spread)
    return spread


def _spread(own: Array, asks: Array) -> Array:
    """Each message's best match, at or near it. A sum would reward mere repetition."""
    near = own.copy()
    np.maximum(near[:, 1:], ANSWER * own[:, :-1] * asks[:-1], out=near[:, 1:])
    for step, (after, before) in enumerate(zip(AFTER, BEFORE, strict=True), 1):
        np.maximum(near[:, step:], after * own[:, :-step], out=near[:, step:])
        np.maximum(near[:, :-step], before * own[:, step:], out=near[:, :-step])
    topic = TOPIC * own
    for step in _WIDENINGS:
        topic[:, step:] = np.maximum(topic[:, step:], topic[:, :-step])
        topic[:, :-step] = np.maximum(topic[:, :-step], topic[:, step:])
    near += topic
    return near
