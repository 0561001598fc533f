"""What `KeyFacts` passes over: routine messages, and most of a very large backlog."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from sessions.compression.keyfacts.sentences import ends, is_question
from sessions.messages.message import Message

COMPARED = 400  # characters of a message, to tell whether it is routine
_ROUTINE = 4  # messages in one formula
_LONG_REPEAT = 60  # characters
_VALUES = re.compile(r"\b[A-Za-z_-]{0,24}\d[\w.:/-]*|(?<=\w )[A-Z]\w+", re.ASCII)
_NEWEST = 4_000  # messages that are read whole, at the least


def routine_formulas(texts: Iterable[str]) -> dict[str, str]:
    """The texts that fill in one formula again and again, each with that formula.

    Short words that merely recur, as "No, undo that" may, are not routine.
    """
    times = Counter(texts)
    formulas = {text: _VALUES.sub("", text) for text in times}
    uses: Counter[str] = Counter()
    for text, formula in formulas.items():
        uses[formula] += times[text] if is_question(text) or len(text) > _LONG_REPEAT else 1
    return {text: formula for text, formula in formulas.items() if uses[formula] >= _ROUTINE}


def worth_reading(messages: Sequence[Message], room: int) -> Sequence[Message]:
    """The previous summary, the newest messages, and the user's latest words before those.

    As in a summary, nothing of the user's stays without what they said later.
    """
    newest = max(_NEWEST, room)  # several times what a summary of that many tokens can quote
    most_told = newest // 4
    if len(messages) <= newest + most_told:
        return messages
    older = messages[:-newest]
    said = [(m, ends(m.text, COMPARED)) for m in older if m.role == "user" and not m.is_summary]
    routine = routine_formulas(text for _, text in said)
    told = [message for message, text in said if text not in routine]
    summary = [m for m in older if m.is_summary] if len(told) <= most_told else []
    return [*summary, *told[-most_told:], *messages[-newest:]]
