"""Which old messages bear on the user's newest, and how much room they deserve.

A question gets all the room, since its answer may be in any of dozens of messages. Other talk
gets a little, and only for a close match: it is most of a conversation, and would pay each turn.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sessions.recall import cues
from sessions.recall.corpus import Corpus
from sessions.recall.matching import Meaning
from sessions.recall.query import Query, bounded, is_function_word
from sessions.recall.ranking import SEEDS, Ranking, rank
from sessions.recall.terms import WORD, is_unspaced
from sessions.recall.words import SPOKEN, UNQUOTABLE, Array

# The stop after an initial or a title, such as "Dr.", ends no sentence.
_SENTENCE_END = re.compile(
    r"(?<=[.!?؟])(?<!\b[A-Za-z]\.)(?<!\b[A-Z][a-z]\.)(?<!Mrs\.)\s|(?<=[。！？])|\n"
)
_HINT_CHARS = 400  # read of each message in the turn before
_ASIDE, _EARLIER_QUESTION, _EARLIER_REPLY = 0.5, 0.7, 0.3  # what their words count for
_MOST_ENTRIES = 30_000  # of the index, so that a turn's cost doesn't grow with the log

_LEAST_SCORE = 0.7  # by words: about that of one word which a quarter of the messages have
_COMMON = 0.2  # of the messages, which hold a common word
_BRIEF_HITS, _BRIEF_SEEDS = 6, 32
_SHORT = 6  # telling words
_MOST_PARTS = 4  # questions of one message that are tried alone
# The share of the best score that the other hits must reach.
_FULL_SHARE, _BRIEF_SHARE = 0.04, 0.4


class _Bar(NamedTuple):
    """What the best message must reach, by words or by meaning, for anything to be quoted."""

    coverage: float  # of the score of a message that has every word
    likeness: float


# A question about the speakers can't be answered without the conversation. Most others can.
_FOR_PERSONAL_QUESTIONS, _FOR_QUESTIONS = _Bar(0.2, 0.25), _Bar(0.5, 0.35)
_FOR_PERSONAL_REQUESTS, _FOR_TALK = _Bar(0.3, 0.45), _Bar(0.55, 0.55)


class Prompt(NamedTuple):
    """The user's message, as memory reads it."""

    text: str
    query: Query
    bar: _Bar
    is_question: bool  # and not a remark on the last reply that ends with one
    is_follow_up: bool

    @classmethod
    def read(cls, text: str) -> "Prompt | None":
        """None if it has no subject, as "thanks" and "go on" have none."""
        text = bounded(text).strip()
        sentences = [each for each in _SENTENCE_END.split(text) if each.strip()]
        questions = [sentence for sentence in sentences if cues.asks(sentence)]
        subject, asked = _telling(text), _telling(" ".join(questions))
        refers_back = cues.refers_back(text)
        if not subject and not (questions and refers_back):
            return None
        # In a language whose function words we don't know, those count as words that don't match.
        is_foreign = not any(len(w) > 2 and is_function_word(w) for w in WORD.findall(text))
        is_short, main = _count(subject) <= _SHORT, asked or subject
        if questions and (asked or is_short):
            is_personal = is_foreign or cues.is_personal(" ".join(questions))
            bar = _FOR_PERSONAL_QUESTIONS if is_personal else _FOR_QUESTIONS
        elif len(sentences) == 1 and (owned := _telling(cues.owned(text))):  # "mind my allergy"
            main, bar = owned, _FOR_PERSONAL_REQUESTS
        else:
            is_personal = is_foreign or cues.is_personal(text)
            bar = _FOR_PERSONAL_REQUESTS if is_personal and is_short else _FOR_TALK
        query = Query.parse(text, main).with_hints(subject, _ASIDE)
        is_follow_up = refers_back and _count(subject) <= 2
        is_question = bool(asked) and (questions[0] == sentences[0] or cues.looks_back(text))
        return cls(text, query, bar, is_question, is_follow_up)

    def parts(self) -> list["Prompt"]:
        """Its questions if it asks several, or else the names in a short message."""
        sentences = filter(cues.asks, _SENTENCE_END.split(self.text))
        questions = [each for sentence in sentences for each in cues.questions_in(sentence)]
        if len(questions) > 1:
            return [part for each in questions[:_MOST_PARTS] if (part := Prompt.read(each))]
        names = _telling(" ".join(cues.names(self.text)))
        if not names or _count(_telling(self.text)) > _SHORT:
            return []
        return [self._replace(query=Query.parse("", names), bar=_FOR_PERSONAL_QUESTIONS)]

    def following(self, question: str, reply: str) -> "Prompt":
        """Read with the turn before it."""
        question, reply = bounded(question, _HINT_CHARS), bounded(reply, _HINT_CHARS)
        query = self.query.with_hints(_telling(question), _EARLIER_QUESTION)
        query = query.with_hints(_telling(reply), _EARLIER_REPLY)
        return self._replace(text=f"{question}\n{self.text}".strip(), query=query)


def _telling(text: str) -> list[str]:
    return [word for word in WORD.findall(text) if not cues.is_filler(word)]


def _count(words: Sequence[str]) -> float:
    return sum(len(word) / 3 if is_unspaced(word) else 1 for word in words)


class Choice(NamedTuple):
    places: list[int]  # best first
    scores: list[float]
    tokens: int  # the room for them


def quotable(corpus: Corpus) -> Array:
    """Of other sessions, that is only what the user and the assistant said."""
    allowed: Array = corpus.flags & UNQUOTABLE == 0
    others = slice(corpus.first_own)
    allowed[others] &= corpus.flags[others] & SPOKEN > 0
    return allowed


def choose(
    corpus: Corpus, prompt: Prompt, meaning: Meaning | None, wanted: Array, room: tuple[int, int]
) -> Choice | None:
    """`room` is the tokens for a question's quotation, and for that of other talk."""
    limit, seeds = (room[0] // 8, SEEDS) if prompt.is_question else (_BRIEF_HITS, _BRIEF_SEEDS)
    ranked = partial(rank, corpus, wanted=wanted, most_entries=_MOST_ENTRIES, seeds=seeds)
    ranking = ranked(prompt.query, limit=limit, meaning=meaning)
    if not len(ranking.places) or _adds_nothing(corpus, ranking, wanted):
        return None
    # A name, or one question of several, has too few of the message's words, so it is tried alone.
    alone = (_bears(ranked(part.query, limit=_BRIEF_HITS), part) for part in prompt.parts())
    if not (_bears(ranking, prompt) or any(alone)):
        return None
    tokens, share = (room[0], _FULL_SHARE) if prompt.is_question else (room[1], _BRIEF_SHARE)
    kept = ranking.scores >= share * ranking.scores[0]
    # Words say roughly how many will fit, which spares reading the rest.
    kept &= (corpus.words[ranking.places].clip(max=80) * 1.1 + 4).cumsum() <= tokens + 92
    return Choice(ranking.places[kept].tolist(), ranking.scores[kept].tolist(), tokens)


def _bears(ranking: Ranking, prompt: Prompt) -> bool:
    matches, places, bar = ranking.matches, ranking.places, prompt.bar
    return len(places) > 0 and bool(
        ranking.by_words.max() >= max(_LEAST_SCORE, bar.coverage * matches.full_score)
        or matches.likeness[places].max() >= bar.likeness
        or (prompt.is_question and matches.by_speaker[places].any())
    )


def _adds_nothing(corpus: Corpus, ranking: Ranking, wanted: Array) -> bool:
    """Whether only common words match, and the messages that are shown match them as well."""
    matches = ranking.matches
    if matches.by_speaker.any() or matches.by_date.any() or not len(matches.terms):
        return False
    is_rare = np.bincount(matches.terms) <= max(_COMMON * len(wanted), 3)
    if is_rare[matches.terms[wanted[matches.places]]].any():
        return False
    scores = np.bincount(
        matches.places, matches.weights[matches.terms] * matches.strengths, len(wanted)
    )
    scores += matches.by_meaning
    own = slice(corpus.first_own, None)  # nothing of another session is shown
    return bool(scores[own][~wanted[own]].max(initial=0) >= 0.9 * scores[wanted].max())
