"""What a provider bills for messages and tool definitions."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sessions.messages.codec import as_text
from sessions.messages.parts import Call, FormatName, Media, Opaque, Part, Result, Role, Text
from sessions.tokens.media import media_tokens

Count = Callable[[str], int]

PER_REQUEST = 3
PER_MESSAGE = 4
ENCRYPTED_CHARS_A_TOKEN = 5


class Framing(NamedTuple):
    """Tokens that a provider adds unseen."""

    call: int
    result: int
    tools: int  # once, when there are any


FRAMING = {
    "openai": Framing(8, 4, 80),
    "responses": Framing(8, 4, 80),
    "anthropic": Framing(36, 12, 590),
    "gemini": Framing(8, 8, 0),
}


class Costs:
    """Counts the tokens of messages and tools in one format, with one counter."""

    def __init__(self, format: FormatName, count: Count) -> None:
        self._format, self._framing, self._count = format, FRAMING[format], count
        # System prompts, tool definitions and names recur, so their counts are cached.
        self._count_repeated, self._count_name = lru_cache(16)(count), lru_cache(256)(count)

    def message(self, role: Role, parts: Sequence[Part], name: str | None = None) -> int:
        tokens = PER_MESSAGE + (1 + self._count_name(name) if name else 0)
        if role == "system" and len(parts) == 1 and type(parts[0]) is Text:
            return tokens + self._count_repeated(parts[0].text)
        return tokens + self.parts(parts)

    def parts(self, parts: Sequence[Part]) -> int:
        tokens, count = 0, self._count
        for part in parts:
            if isinstance(part, Result):
                tokens += self._framing.result + self.parts(part.content)
            elif isinstance(part, Media):
                tokens += media_tokens(part, self._format)
            elif isinstance(part, Call):
                tokens += self._framing.call + self._count_name(part.name) + count(part.arguments)
                tokens += part.encrypted // ENCRYPTED_CHARS_A_TOKEN
            else:
                tokens += count(part.text) + part.encrypted // ENCRYPTED_CHARS_A_TOKEN
                if type(part) is Opaque:
                    tokens += self.parts(part.media)
        return tokens

    def tools(self, tools: list[Any]) -> int:
        return self._framing.tools + self._count_repeated(as_text(tools)) if tools else 0
