"""How much each piece tells someone who takes the conversation over, from 0 to about 1."""

import re

from sessions.compression.keyfacts import lines as speakers
from sessions.compression.keyfacts.call_priorities import rank_calls
from sessions.compression.keyfacts.lines import Piece, Speech, ToolUse
from sessions.compression.keyfacts.sentences import is_question
from sessions.compression.keyfacts.talk import Talk
from sessions.compression.terms import DATE, NUMBER

_ORDER, _OUTCOME, _REMARK = 0.8, 0.7, 0.45
WORTH_SAYING = 0.15  # a lower priority leaves the room unused
_USUAL_DENSITY = 0.25  # weight per token, which gives a sentence a priority of one half

# Where someone tells of themselves or of a time. It helps in English, and no language needs it.
_PERSONAL = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b|我")
_WHEN = re.compile(r"\b(?:yesterday|tomorrow|ago|recently|(?:last|next) \w+|\w+day|years?)\b", re.I)


def rank(talk: Talk, instructions: str) -> None:
    turns, turn, has_acted = sum(map(talk.directs, talk.speeches)), 0, False
    for line in talk.lines:
        if isinstance(line, Speech):
            turn += talk.directs(line)
            _rank_speech(talk, line, (turn + 1) / (turns + 1), reports=has_acted)
        has_acted = isinstance(line, ToolUse)
    rank_calls(talk)
    if wanted := talk.stems_of(instructions).keys():
        for piece in (piece for line in talk.lines for piece in line.pieces):
            piece.priority += 0.5 * (not wanted.isdisjoint(talk.stems_of(piece.text)))


def _rank_speech(talk: Talk, speech: Speech, recency: float, *, reports: bool) -> None:
    """A reply that `reports` comes straight after a call, and its lead says how that ended."""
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
            priority *= _as_news(piece)
        elif not talk.is_task:
            priority *= max(1, _as_news(piece))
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
    density = (
        weight / (talk.count(piece.text) + 10)
        if talk.is_task
        else 1.6 * weight / (talk.count(piece.text) + 30)
    )
    return density / (density + _USUAL_DENSITY)


def _as_news(piece: Piece) -> float:
    return 0.7 + 0.3 * bool(_PERSONAL.search(piece.text)) + 0.4 * bool(_WHEN.search(piece.text))
