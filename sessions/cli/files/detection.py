"""Telling which provider's format some messages are in."""

from typing import Any

from sessions.messages.formats import FORMATS, Format
from sessions.messages.formats.base import Malformed
from sessions.messages.parts import FormatName, Json, Opaque

_ITEM_KEYS = {"role", "parts", "id", "call_id", "encrypted_content", "approval_request_id", "tools"}


def detect(messages: list[Any], request: Json) -> FormatName:
    """The format that reads the most of them, and understands the most of their parts.

    Plain text is the same in three formats; then the request around it decides, if there is one.
    """
    hinted = _hint(request)
    if hinted in ("responses", "gemini"):
        return hinted
    candidates = sorted(FORMATS.values(), key=lambda format: format.name != hinted)
    return min(candidates, key=lambda format: _misfit(messages, format)).name


def _hint(request: Json) -> FormatName:
    if "messages" not in request and ("input" in request or "contents" in request):
        return "responses" if "input" in request else "gemini"
    is_claude = str(request.get("model")).startswith("claude")
    return "anthropic" if is_claude or "system" in request else "openai"


def _misfit(messages: list[Any], format: Format) -> tuple[int, int]:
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
