"""What a provider bills for messages and tool definitions."""

from collections.abc import Callable, Sequence
from typing import Any

from sessions.messages.codec import as_text
from sessions.messages.parts import Call, FormatName, Media, Part, Result, Text
from sessions.tokens.media import media_tokens

Count = Callable[[str], int]

PER_REQUEST = 3
PER_MESSAGE = 4
PER_CALL = {"openai": 8, "responses": 8, "anthropic": 36, "gemini": 8}
PER_RESULT = {"openai": 4, "responses": 4, "anthropic": 12, "gemini": 8}
TOOLS_PROMPT = {"openai": 20, "responses": 20, "anthropic": 500, "gemini": 0}  # added unseen
SEALED_CHARS_A_TOKEN = 5


def parts_tokens(parts: Sequence[Part], format: FormatName, count: Count) -> int:
    tokens = 0
    for part in parts:
        if isinstance(part, Text):
            tokens += count(part.text)
        elif isinstance(part, Call):
            tokens += PER_CALL[format] + count(part.name) + count(part.arguments)
        elif isinstance(part, Result):
            tokens += PER_RESULT[format] + parts_tokens(part.content, format, count)
        elif isinstance(part, Media):
            tokens += media_tokens(part, format)
        else:
            tokens += count(part.text) + part.sealed // SEALED_CHARS_A_TOKEN
    return tokens


def tools_tokens(tools: list[Any], format: FormatName, count: Count) -> int:
    return TOOLS_PROMPT[format] + count(as_text(tools)) if tools else 0
