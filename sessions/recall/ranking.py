"""Ranks the messages of a conversation.

A conversation is not a heap of documents. The answer to "where did you stay?" shares no word with
it, but follows the message that does. So each term's BM25 score also counts for the messages near
it, and speakers and dates are evidence of their own.

Everything is computed from the branch alone, so a rewind leaves no trace in the ranking.
"""

import heapq
from collections.abc import Iterator

import numpy as np

from sessions.recall.index import SPEAKER, Array, Conversation
from sessions.recall.query import Date, Query
from sessions.recall.terms import LOOSE

MAX_TERMS = 32  # of a query with more, the rarest are used

SATURATION = 0.8  # BM25's k1
LENGTH_PENALTY = 0.6  # BM25's b
LONGEST = 3.0  # times the mean: a long tool result is no worse a match for being longer still
LOOSE_WEIGHT = 0.4
NAME_WEIGHT = 0.1  # a speaker's name in the text is mostly a greeting

# The share of a match that counts for the messages 1, 2, 3... places from it. The second is the
# same speaker's, going on with the subject.
AFTER = (0.5, 0.6, 0.3, 0.25)
BEFORE = (0.4, 0.45, 0.25, 0.2)
ANSWER = 0.8  # for the message after a question
TOPIC = 0.15  # added for every message within reach
_WIDENINGS = (1, 2, 3, 4)  # each widens the last
REACH = sum(_WIDENINGS)

SPEAKER_BOOST = 0.8
EVENT_BOOST = 0.15  # a message that says when something happened
WHEN_BOOST = 0.4  # the same, for a query that asks when

DATE_WEIGHT = 2.0
DAYS_BEFORE, DAYS_AFTER = 3, 14  # things are mostly told after they happen


def rank(chat: Conversation, text: str) -> Iterator[tuple[int, float]]:
    """The seqs and scores of the messages that bear on a query: best first, then newest."""
    if not len(chat):
        return
    query = Query.parse(text)
    scores = np.zeros(len(chat), np.float32)
    by_speaker = np.zeros(len(chat), bool)
    words_held = np.zeros(len(chat), np.uint8)

    lengths = np.minimum(chat.words / chat.words.mean(), LONGEST)
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths)
    for term in _rarest(chat, query.terms):
        counts, speaks = chat.counts(term), chat.counts(SPEAKER + term) > 0
        weight = _rarity(chat, int(np.count_nonzero(counts))) * (NAME_WEIGHT if speaks.any() else 1)
        if term.startswith(LOOSE) or query.is_part_of_date(term):
            weight *= LOOSE_WEIGHT
        if not term.startswith(LOOSE):
            by_speaker |= speaks
            words_held += speaks | (counts > 0)
        near = _within_reach(counts)
        own = counts[near] / (counts[near] + damping[near])
        scores[near] += weight * _spread(own, chat.asks[near])
    for date in query.dates:
        closeness = _closeness(chat.times, date)
        scores += DATE_WEIGHT * _rarity(chat, closeness.sum()) * closeness

    scores += NAME_WEIGHT * by_speaker  # all that they said is a match, if a faint one
    scores *= 1 + SPEAKER_BOOST * by_speaker
    scores *= 1 + (WHEN_BOOST if query.asks_when else EVENT_BOOST) * chat.tells_when
    # Whoever looks for an id wants every message that has it ahead of any that is merely near.
    if words := sum(not term.startswith(LOOSE) for term in query.terms):
        scores[words_held == words] += scores.max()

    for place in _best_first(scores):
        yield int(chat.seqs[place]), float(scores[place])


def _best_first(scores: Array) -> Iterator[int]:
    """Most searches stop early, so all but the best are sorted only when they are reached."""
    found = np.flatnonzero(scores)[::-1]
    is_best = scores[found] >= scores.max() / 2
    for group in (found[is_best], found[~is_best]):
        yield from group[np.argsort(-scores[group], kind="stable")]


def _within_reach(counts: Array) -> Array | slice:
    """The messages that a term's score can spread to. For a rare term, that is few of them."""
    holders, span = np.flatnonzero(counts > 0), np.arange(2 * REACH + 1)
    if len(holders) * len(span) > len(counts) / 2:
        return slice(None)
    reached = np.zeros(len(counts) + 2 * REACH, bool)
    reached[holders[:, None] + span] = True
    return np.flatnonzero(reached[REACH:-REACH])


def _rarest(chat: Conversation, terms: tuple[str, ...]) -> list[str]:
    in_text, as_speaker = chat.holders(terms), chat.holders(SPEAKER + term for term in terms)
    found = zip(np.where(in_text, in_text, as_speaker).tolist(), terms, strict=True)
    return [term for _, term in heapq.nsmallest(MAX_TERMS, (pair for pair in found if pair[0]))]


def _rarity(chat: Conversation, holders: float) -> float:
    return float(np.log((len(chat) + 1) / (holders + 0.5)))


def _spread(own: Array, asks: Array) -> Array:
    """Each message's best match, at or near it. A sum would reward mere repetition."""
    near = own.copy()
    np.maximum(near[1:], ANSWER * own[:-1] * asks[:-1], out=near[1:])
    for step, (after, before) in enumerate(zip(AFTER, BEFORE, strict=True), 1):
        np.maximum(near[step:], after * own[:-step], out=near[step:])
        np.maximum(near[:-step], before * own[step:], out=near[:-step])
    topic = TOPIC * own
    for step in _WIDENINGS:
        topic[step:] = np.maximum(topic[step:], topic[:-step])
        topic[:-step] = np.maximum(topic[:-step], topic[step:])
    near += topic
    return near


def _closeness(times: Array, date: Date) -> Array:
    """1 for the messages written on a date, falling to 0 for those before and after it."""
    days, day_of = np.unique(times // 86_400, return_inverse=True)
    days = days.astype("datetime64[D]")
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
    closeness: Array = np.clip(1 - np.maximum(early, late), 0, 1)[day_of]
    return closeness
