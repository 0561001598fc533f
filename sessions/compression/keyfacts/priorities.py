"""How much each piece tells someone who takes the conversation over, from 0 to about 1."""

import re
from itertools import pairwise
from math import prod, sqrt

from sessions.compression.keyfacts import lines as speakers
from sessions.compression.keyfacts.call_priorities import rank_calls
from sessions.compression.keyfacts.lines import Line, Piece, Speech, ToolUse
from sessions.compression.keyfacts.sentences import is_question
from sessions.compression.keyfacts.talk import Talk
from sessions.compression.terms import DATE, NAME, NUMBER

_ORDER, _OUTCOME, _REMARK = 0.8, 0.7, 0.45
WORTH_SAYING = 0.15  # a lower priority leaves the room unused
_USUAL_DENSITY = 0.25  # weight per token, which gives a sentence a priority of one half

# Signs that a sentence is news, or only a response, each with the factor on its priority. The
# words help in English. A name, and a place straight after a question, count in any language.
_SIGNS = (
    (re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b|我"), 1.2),
    (
        re.compile(r"(?i)\b(?:yesterday|tomorrow|ago|recently|(?:last|next) \w+|\w+day|years?)\b"),
        1.6,
    ),
    (re.compile(r"\b[Yy]our?\b"), 0.75),
    (re.compile(r"^(?:It|That|This|They|\w+ing)\b"), 0.8),
)
_PLAIN, _NAMED, _ANSWER = 0.6, 1.3, 1.4


def rank(talk: Talk, instructions: str) -> None:
    turns, turn = sum(map(talk.directs, talk.speeches)), 0
    for before, line in pairwise([None, *talk.lines]):
        if isinstance(line, Speech):
            turn += talk.directs(line)
            _rank_speech(talk, line, before, recency=(turn + 1) / (turns + 1))
    rank_calls(talk)
    if wanted := talk.stems_of(instructions).keys():
        for piece in (piece for line in talk.lines for piece in line.pieces):
            piece.priority += 0.5 * (not wanted.isdisjoint(talk.stems_of(piece.text)))


def _rank_speech(talk: Talk, speech: Speech, before: Line | None, recency: float) -> None:
    reports = isinstance(before, ToolUse)  # so its lead says how the work ended
    lead = next((p for p in speech.pieces if len(talk.stems[p]) >= 3), None)
    for piece in speech.pieces:
        priority = _density(talk, piece)
        if piece in talk.small_talk and not talk.is_task:
            priority = 0
        elif talk.directs(speech):
            priority = _ORDER if talk.is_task or not speech.speaker else max(priority, _REMARK)
        elif is_question(piece.text):
            priority *= 0.3
        elif talk.is_among_people:
            priority *= _as_news(talk, piece, before, speech)
        elif not talk.is_task:
            priority *= max(1, _as_news(talk, piece, before, speech))
        elif speech.speaker == speakers.MID_TASK:
            priority *= 0.8
        else:
            if piece is lead:
                priority = max(priority + 0.1, _OUTCOME * (reports or (piece in talk.contrary)))
            priority *= 0.7 + 0.3 * recency
        is_routine = speech in talk.routine and priority > WORTH_SAYING
        piece.priority = WORTH_SAYING + priority / 10 if is_routine else priority


def _density(talk: Talk, piece: Piece) -> float:
    """A word tells less, the more sentences hold it."""
    stems, heaviest = talk.stems[piece].items(), NUMBER if talk.is_task else DATE
    weight = sum([min(w, heaviest) / talk.spread[stem] ** 0.25 for stem, w in stems])
    # In talk, a longer sentence is more often a whole fact.
    tokens = talk.count(piece.text)
    density = weight / (tokens + 10) if talk.is_task else 1.6 * weight / (tokens + 30)
    return density / (density + _USUAL_DENSITY)


def _as_news(talk: Talk, piece: Piece, before: Line | None, speech: Speech) -> float:
    factor = _PLAIN * prod([factor for sign, factor in _SIGNS if sign.search(piece.text)])
    factor *= _NAMED if NAME in talk.stems[piece].values() else 1
    if not isinstance(before, Speech) or speech.seq - before.seq > 1:
        # What came before it is gone, so it may or may not answer a question.
        return factor * sqrt(_ANSWER)
    return factor * (_ANSWER if is_question(before.text) and piece in speech.pieces[:2] else 1)
