"""Messages as quoted entries, handed out in pieces of any size with nothing skipped."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sessions.compression.models.prompts import entry
from sessions.messages.message import Message
from sessions.tokens.estimate import Estimate

SUMMARY = 'from="earlier summary"'

_count = Estimate().count
_MOST_CHARS_A_TOKEN = 8  # bounds how much of a long message is counted for one piece


class Position(NamedTuple):
    message: int = 0
    offset: int = 0


class Piece(NamedTuple):
    entries: list[str]
    tokens: int
    rest: Position | None  # where the next piece starts


class Transcript:
    def __init__(self, messages: Sequence[Message]) -> None:
        self._entries: list[tuple[str, str]] = []
        day = None
        for message in messages:
            source = SUMMARY if message.is_summary else _speaker(message)
            if not message.is_summary and day != message.created_at.date():
                day = message.created_at.date()  # "tomorrow" means nothing without it
                source += f' date="{day}"'
            self._entries.append((source, message.transcript))

    def piece(self, start: Position, size: int) -> Piece:
        """Whole messages within about `size` tokens, or part of one that is larger."""
        entries: list[str] = []
        tokens, offset = 0, start.offset
        for at in range(start.message, len(self._entries)):
            source, text = self._entries[at]
            if offset:
                source += ' continued="true"'
            end = _end_of_part(text, offset, size)
            quoted = entry(source, text[offset:end])
            cost = _count(quoted)
            if entries and (end < len(text) or tokens + cost > size):
                return Piece(entries, tokens, Position(at))
            entries.append(quoted)
            tokens += cost
            if end < len(text):
                return Piece(entries, tokens, Position(at, end))
            offset = 0
        return Piece(entries, tokens, None)


def _speaker(message: Message) -> str:
    name = re.sub(r"\W+", " ", (message.name or "")[:64]).strip()
    return f'from="{message.role}"' + (f' name="{name}"' if name else "")


def _end_of_part(text: str, start: int, size: int) -> int:
    end = min(len(text), start + size * _MOST_CHARS_A_TOKEN)
    while (tokens := _count(text[start:end])) > size:
        end = start + (end - start) * size * 9 // (tokens * 10)
    if end < len(text):  # stop between words, so that an identifier stays whole
        gaps = (text.rfind(gap, (start + end) // 2, end) + 1 for gap in "\n ,。")
        return next(filter(None, gaps), end)
    return end
