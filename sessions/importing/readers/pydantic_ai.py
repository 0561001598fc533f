"""Pydantic AI's messages, as `all_messages_json()` writes them."""

from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation
from sessions.importing.lists import holds, message_lists
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning, Role

TITLE = "Pydantic AI messages"


def recognises(record: Any) -> bool:
    return holds(
        record, lambda item: item.get("kind") in ("request", "response") and "parts" in item
    )


def read(source: Source) -> Iterator[Conversation]:
    for found in message_lists(source):
        conversation, instructions = found.conversation(), None
        for message in found.each(source):
            if message["kind"] == "response":
                _add_response(conversation, message, source)
                continue
            time = message.get("timestamp")
            if message.get("instructions") not in (None, instructions):  # each request has them
                instructions = message["instructions"]
                conversation.say("system", [parts.text(instructions)], time=time)
            for part in message["parts"]:
                role: Role = "system" if part["part_kind"] == "system-prompt" else "user"
                conversation.say(role, _part(part, source), time=part.get("timestamp") or time)
        yield conversation


def _add_response(conversation: Conversation, message: Json, source: Source) -> None:
    counts = message.get("usage") or {}
    conversation.say(
        "assistant",
        [each for part in message["parts"] for each in _part(part, source)],
        time=message.get("timestamp"),
        model=message.get("model_name"),
        usage=parts.usage(
            counts.get("input_tokens") or counts.get("request_tokens"),
            counts.get("output_tokens") or counts.get("response_tokens"),
            counts.get("cache_read_tokens"),
        ),
    )


def _part(part: Json, source: Source) -> Iterator[Part]:
    content, id, name = part.get("content"), part.get("tool_call_id"), part.get("tool_name")
    match part["part_kind"]:
        case "user-prompt" | "file":
            listed = content if isinstance(content, list) else [content]
            yield from (each for item in listed for each in _item(item, source))
        case "tool-call" | "builtin-tool-call":
            yield parts.call(id, part["tool_name"], part.get("args"))
        case "tool-return" | "builtin-tool-return":
            failed = part.get("outcome") in ("failed", "denied")
            yield parts.result(id, name, content, failed=failed)
        case "retry-prompt" if name:
            yield parts.result(id, name, content, failed=True)
        case "text" | "system-prompt" | "retry-prompt" | "retry-feedback":
            yield parts.text(content)
        case "speech":
            yield parts.text(part.get("transcript"))
        case "thinking":
            yield Reasoning(content or "")
        case kind:
            source.pass_over("parts", kind)


def _item(item: Any, source: Source) -> Iterator[Part]:
    match "string" if isinstance(item, str) else item["kind"]:
        case "string":
            yield parts.text(item)
        case "text-content" | "structured-content":
            yield parts.text(item["content"])
        case "binary":
            yield parts.media(item["media_type"], data=item["data"])
        case kind if "url" in item:
            yield parts.media(item.get("media_type") or kind.removesuffix("-url"), url=item["url"])
        case kind:
            source.pass_over("parts", kind)
