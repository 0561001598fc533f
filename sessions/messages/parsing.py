"""Messages that are in no session: checking one, and telling which format some are in."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sessions.messages.codec import encode_object
from sessions.messages.formats import FORMATS, Format, accept, get_format
from sessions.messages.formats.base import Malformed
from sessions.messages.message import Message, micros_of, now
from sessions.messages.parts import FormatName, Json, Opaque

_ITEM_KEYS = {"role", "parts", "id", "call_id", "encrypted_content", "approval_request_id", "tools"}


def parse_message(
    message: Any,
    format: FormatName = "openai",
    *,
    pin: bool = False,
    usage: Any = None,
    metadata: Json | None = None,
    created_at: datetime | None = None,
) -> Message:
    """A provider's message, checked as `append()` checks it. Its `seq` is 0."""
    extra: Json = {"pinned": True} if pin else {}
    for name, value in (("metadata", metadata), ("usage", usage)):
        if value is not None:
            extra[name] = encode_object(value, name)[1]
    micros = now() if created_at is None else micros_of("created_at", created_at)
    text, payload, role, parts = accept(message, get_format(format))
    return Message(0, role, format, parts, payload, micros, extra, len(text))


def detect_format(messages: Sequence[Any], *, default: FormatName = "openai") -> FormatName:
    """The format that reads the most of these dicts, and understands the most of their parts.

    Plain text is the same in three formats, so `default` decides a tie.
    """
    candidates = [get_format(default), *(each for each in FORMATS.values() if each.name != default)]
    return min(candidates, key=lambda format: _misfit(messages, format)).name


def _misfit(messages: Sequence[Any], format: Format) -> tuple[int, int]:
    refused = unknown = 0
    for message in messages:
        # Responses would take any object with a "type" for an item that it doesn't know yet.
        if not isinstance(message, dict) or _ITEM_KEYS.isdisjoint(message):
            refused += 1
            continue
        try:
            unknown += sum([type(part) is Opaque for part in format.read(message)[1]])
        except Malformed:
            refused += 1
    return refused, unknown
