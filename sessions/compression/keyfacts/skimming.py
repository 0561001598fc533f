"""Bounds the work on input that is larger than any model's window."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from sessions.compression.keyfacts.terms import shape
from sessions.messages.message import Message

_MOST_MESSAGES = 4_000
_MOST_CHARACTERS = 600_000
_ENDS = 500  # messages
_WORD = 120  # characters, at most


def worth_reading(messages: Sequence[Message]) -> Sequence[Message]:
    """All, or of too many: both ends, then the least repetitive, the user's, and the newest."""
    if len(messages) <= _MOST_MESSAGES:
        return messages
    shapes = [shape(message.text[:200]) for message in messages]
    alike = Counter(shapes)
    middle = range(_ENDS, len(messages) - _ENDS)
    ranked = sorted(middle, key=lambda at: (alike[shapes[at]], messages[at].role != "user", -at))
    picked = [messages[at] for at in sorted(ranked[: _MOST_MESSAGES - 2 * _ENDS])]
    return [*messages[:_ENDS], *picked, *messages[-_ENDS:]]


def allowance(sizes: list[int]) -> float:
    """How many characters to read of each text, so that only the longest ones are cut."""
    left = _MOST_CHARACTERS
    for done, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - done)):
            return share
        left -= size
    return inf


def ends(text: str, most: float) -> str:
    """The text, or about `most` characters from its two ends, with no word cut in two."""
    if len(text) <= most:
        return text
    half = int(most) // 2
    head, tail = text[:half], text[len(text) - half :]
    head = head[:-_WORD] + "".join(head[-_WORD:].rsplit(maxsplit=1)[:1])
    tail = "".join(tail[:_WORD].split(maxsplit=1)[-1:]) + tail[_WORD:]
    return f"{head}\n{tail}"
