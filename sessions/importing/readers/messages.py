"""Messages in a provider's own format: alone, in records, or in request bodies.

A message's keys that no provider takes become its metadata, so that they reach no request.
A request's tools, settings and recorded response are not stored. Plain text is valid in three
formats, and counts as `openai` unless the request around it says otherwise.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sessions.errors import InvalidMessage
from sessions.importing.conversation import Conversation
from sessions.importing.lists import MessageList, message_lists
from sessions.importing.source import Source
from sessions.messages.parsing import detect_format
from sessions.messages.parts import ADAPTER_KEYS, FormatName, Json

TITLE = "a provider's messages"

_PROMPTS = ("system", "instructions", "systemInstruction", "system_instruction")
_SITTING = re.compile(r"session_\d+")
_TIMES = ("created_at", "timestamp", "createdAt")
_ID_LENGTHS = range(7, 200)
_MESSAGE_KEYS = {"role", "type", "parts", "content", "id"}
_PROVIDERS_KEYS = {
    *("role", "content", "parts", "name", "tool_calls", "tool_call_id", "function_call", "audio"),
    *("refusal", "reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"),
    *("annotations", "images", "cache_control", "extra_content", "provider_specific_fields"),
    *("phase", "prefix", "partial", *ADAPTER_KEYS),
}
_NOT_KNOWN = (
    "This has no role, so it is no message, and the file is not from a program that can be "
    "imported. `sessions import --help` lists those."
)


def recognises(record: Any) -> bool:
    return False  # it takes the JSON that no other reader knows


def read(source: Source) -> Iterator[Conversation]:
    for found in message_lists(source):
        found = found._replace(items=_items(found))
        payloads = [_record(item)["message"] for item in found.each(source)]
        format = source.hints.format or _format_of(payloads, found)
        conversation = Conversation(title=found.around.get("title"), format=format, known_by=None)
        ids = [item.get("id") for item in found.each(source)]
        if all(map(_is_distinctive, ids)) and len(set(ids)) == len(ids):
            conversation.known_by = "ids"
        for item, id in zip(found.each(source), ids, strict=True):
            _add(conversation, _record(item), id if conversation.known_by else None)
        yield conversation


def _is_distinctive(id: object) -> bool:
    """A row's number would also be found in another conversation of the same file name."""
    return isinstance(id, str) and len(id) in _ID_LENGTHS and not id.isdigit()


def _items(found: MessageList) -> Any:
    """With the request's system prompt first."""
    listed, request = found.items, found.around
    if isinstance(listed, str) and found.key in ("input", "contents"):
        said: Json = {"content": listed} if found.key == "input" else {"parts": [{"text": listed}]}
        listed = [{"role": "user", **said}]
    elif isinstance(listed, dict) and "speaker_a" in listed:
        listed = list(_sittings(listed))
    config = request.get("config")
    settings = {**config, **request} if isinstance(config, dict) else request
    prompt = next((settings[key] for key in _PROMPTS if settings.get(key)), None)
    if not (prompt and isinstance(listed, list)):
        return listed
    content = prompt.get("parts") if isinstance(prompt, dict) else prompt
    return [{"role": "system", "content": content}, *listed]


def _sittings(conversation: Json) -> Iterator[Json]:
    """LoCoMo's shape: two named speakers, who meet in dated sittings."""
    try:
        for key in sorted(filter(_SITTING.fullmatch, conversation), key=lambda k: (len(k), k)):
            time = datetime.strptime(conversation[f"{key}_date_time"], "%I:%M %p on %d %B, %Y")
            for turn in conversation[key]:
                rest = dict(turn)
                name, text = rest.pop("speaker"), rest.pop("text")
                role = "user" if name == conversation["speaker_a"] else "assistant"
                message = {"role": role, "name": name, "content": text}
                yield {"message": message, "metadata": rest, "created_at": time.isoformat()}
    except (KeyError, TypeError, ValueError):
        raise InvalidMessage("Each sitting needs a date, and turns of speaker and text.") from None


def _format_of(messages: list[Any], found: MessageList) -> FormatName:
    if found.key in ("input", "contents"):
        return "responses" if found.key == "input" else "gemini"
    is_anthropic = str(found.around.get("model")).startswith("claude") or "system" in found.around
    return detect_format(messages, default="anthropic" if is_anthropic else "openai")


def _record(item: Json) -> Json:
    """The message under "message", beside what was saved about it."""
    for key in ("payload", "message"):
        if isinstance(item.get(key), dict) and "content" not in item:
            return {**item, "message": item[key]}
    is_item = "type" in item and (item["type"] == "message" or "content" not in item)
    if isinstance(item.get("role"), str):
        item = {**item, "role": item["role"].lower()}
    if "role" not in item or is_item:
        return {"message": item}
    own = {key: value for key, value in item.items() if key not in _PROVIDERS_KEYS}
    record = {key: own.pop(key) for key in (*_TIMES, "usage", "pinned") if key in own}
    if isinstance(own.get("metadata"), dict):
        own |= own.pop("metadata")
    message = {key: value for key, value in item.items() if key in _PROVIDERS_KEYS}
    return {**record, "message": message, "metadata": own}


def _add(conversation: Conversation, record: Json, id: str | None) -> None:
    message = record["message"]
    # Gemini takes a turn with no role as the user's, whatever other key says whose it is.
    is_unclear = "parts" in message and "role" not in message and len(message) > 1
    if is_unclear or _MESSAGE_KEYS.isdisjoint(message):
        raise InvalidMessage(_NOT_KNOWN)
    try:
        conversation.add(
            [message],
            id=id,
            time=next(filter(None, map(record.get, _TIMES)), None),
            usage=record.get("usage"),
            metadata=record.get("metadata"),
            pin=record.get("pinned") is True,
        )
    except InvalidMessage as error:
        if "role" not in message and conversation.format != "responses":
            raise InvalidMessage(_NOT_KNOWN) from None
        advice = re.sub(r"pass format='\w+'", "put it in a file of that format", str(error))
        raise type(error)(advice) from None
