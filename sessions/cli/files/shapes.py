"""Finding the conversations in a file's values, whichever way they were saved."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from sessions import (
    FormatName,
    InvalidArgument,
    InvalidMessage,
    Json,
    Message,
    detect_format,
    parse_message,
)
from sessions.cli.files.source import Source, Value

_LISTS = ("messages", "input", "contents", "conversation")
_WRAPPERS = ("request", "body")
_PROMPTS = ("system", "instructions", "systemInstruction", "system_instruction")
_SITTING = re.compile(r"session_\d+")
_TIME = TypeAdapter(datetime)


class _Found(NamedTuple):
    items: list[tuple[Value, Any]]  # each a message, or a record that holds one
    request: Json  # what stood around them


def conversations_in(source: Source, format: FormatName | None) -> list[list[Message]]:
    """Checked in full. Without `format`, each conversation's is detected."""
    found = list(_find(source, [(value, value.data) for value in source.values]))
    if not any(each.items for each in found):
        raise source.refusal(source.values[0], "There are no messages here.")
    return [_checked(source, each, format) for each in found if each.items]


def _find(source: Source, items: list[tuple[Value, Any]]) -> Iterator[_Found]:
    """The items are all messages, or all conversations."""
    if not (items and _is_conversation(items[0][1])):
        yield _Found(items, {})
        return
    for value, data in items:
        if not _is_conversation(data):
            reason = "This is not a whole conversation, as those before it are."
            raise source.refusal(value, reason, data)
        if isinstance(data, list):
            if any(
                isinstance(inner, list) and inner[:1] and type(inner[0]) is list for inner in data
            ):
                raise source.refusal(value, "These lists are nested too deeply to be messages.")
            yield from _find(source, [(value, inner) for inner in data])
            continue
        request = _request(data)
        try:
            yield _Found([(value, inner) for inner in _messages(request)], request)
        except InvalidMessage as error:
            raise source.refusal(value, str(error), data) from None


def _request(data: Json) -> Json:
    return next((data[key] for key in _WRAPPERS if isinstance(data.get(key), dict)), data)


def _is_conversation(data: Any) -> bool:
    if not isinstance(data, dict) or "role" in data or "call_id" in data:
        return isinstance(data, list)
    return any(key in _request(data) for key in _LISTS)


def _messages(request: Json) -> list[Any]:
    key = next(key for key in _LISTS if key in request)
    listed = request[key]
    if isinstance(listed, str) and key in ("input", "contents"):
        said: Json = {"content": listed} if key == "input" else {"parts": [{"text": listed}]}
        listed = [{"role": "user", **said}]
    elif isinstance(listed, dict) and "speaker_a" in listed:
        listed = list(_sittings(listed))
    elif not isinstance(listed, list):
        raise InvalidMessage(f"Its {key!r} must be a list of messages.")
    config = request.get("config")
    settings = {**config, **request} if isinstance(config, dict) else request
    prompt = next((settings[key] for key in _PROMPTS if settings.get(key)), None)
    if isinstance(prompt, dict):
        return [{"role": "system", "content": prompt.get("parts")}, *listed]
    return [{"role": "system", "content": prompt}, *listed] if prompt else listed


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


def _checked(source: Source, found: _Found, given: FormatName | None) -> list[Message]:
    records = [_record(data) for _, data in found.items]
    format = given or _format_of([record["message"] for record in records], found.request)
    messages, now = [], datetime.now(UTC)
    for (value, data), record in zip(found.items, records, strict=True):
        try:
            messages.append(_parsed(record, format, now))
        except (InvalidMessage, InvalidArgument) as error:
            reason = re.sub(r"pass format='(\w+)'", r"put it in a file of that format", str(error))
            raise source.refusal(value, reason, data) from None
    return messages


def _format_of(messages: list[Any], request: Json) -> FormatName:
    if "messages" not in request and ("input" in request or "contents" in request):
        return "responses" if "input" in request else "gemini"
    is_anthropic = str(request.get("model")).startswith("claude") or "system" in request
    return detect_format(messages, default="anthropic" if is_anthropic else "openai")


def _record(data: Any) -> Json:
    if isinstance(data, dict):
        for key in ("payload", "message"):
            if isinstance(data.get(key), dict) and "content" not in data:
                return {**data, "message": data[key]}
    return {"message": data}


def _parsed(record: Json, format: FormatName, time: datetime) -> Message:
    if not isinstance(record["message"], dict):
        raise InvalidMessage('A message must be an object, like {"role": "user", "content": "Hi"}.')
    if (stamp := record.get("created_at") or record.get("timestamp")) is not None:
        try:
            time = _TIME.validate_python(stamp)
        except ValidationError:
            raise InvalidMessage("Its time must be in ISO 8601, or a Unix timestamp.") from None
    return parse_message(
        record["message"],
        format,
        pin=record.get("pinned") is True,
        usage=record.get("usage") or None,
        metadata=record.get("metadata") or None,
        created_at=time if time.tzinfo else time.replace(tzinfo=UTC),
    )
