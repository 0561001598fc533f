"""The four provider formats, by name."""

from contextlib import suppress
from typing import Any

from sessions.errors import InvalidArgument, InvalidMessage
from sessions.messages.codec import encode
from sessions.messages.formats.anthropic import Anthropic
from sessions.messages.formats.base import Format, Malformed
from sessions.messages.formats.gemini import Gemini
from sessions.messages.formats.openai import OpenAI
from sessions.messages.formats.responses import Responses
from sessions.messages.parts import Json, Part, Role

__all__ = ["FORMATS", "Accepted", "Format", "accept", "get_format"]

FORMATS: dict[str, Format] = {f.name: f for f in (OpenAI(), Responses(), Anthropic(), Gemini())}

Accepted = tuple[str, Json, Role, tuple[Part, ...]]  # stored text, payload, role and parts

_WHOLE_REPLIES = {
    "choices": "reply.choices[0].message",
    "candidates": "reply.candidates[0].content",
    "output": "*reply.output",
}


def get_format(name: object) -> Format:
    if isinstance(name, str) and name in FORMATS:
        return FORMATS[name]
    raise InvalidArgument(f"format must be one of {', '.join(FORMATS)}, not {name!r}.")


def accept(given: Any, format: Format) -> Accepted:
    """Check a user's message, and take a copy of it."""
    if not (isinstance(given, dict) or hasattr(given, "model_dump")):
        hint = 'Write it as {"role": "user", "content": ...}.'
        if isinstance(given, list | tuple):
            hint = "Unpack a list of messages: append(*messages)."
        raise InvalidMessage(
            f"A message must be a dict or an SDK's object, not {type(given).__name__}. {hint}"
        )
    text, payload = encode(given, "The message", InvalidMessage)
    try:
        role, parts = format.read(payload)
    except Malformed as fault:
        raise InvalidMessage(
            f"This is not a message in the {format.name} format: {fault}. {_advice(payload)}"
        ) from None
    return text, payload, role, parts


def _advice(payload: Json) -> str:
    for key, inner in _WHOLE_REPLIES.items():
        if isinstance(payload.get(key), list) and "type" not in payload:
            return f"It looks like a whole response: append {inner} instead."
    for name, format in FORMATS.items():
        with suppress(Malformed):
            format.read(payload)
            return f"It looks like the {name} format: pass format={name!r}."
    return "Correct it, and try again."
