"""LangChain's messages in the `openai` format, with what that can't hold in their metadata."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_data_block,
)
from pydantic_core import from_json, to_json

from sessions import Json, Message, parse_message
from sessions.integrations import as_openai

NAME = "langchain"  # the key of a message's metadata that holds LangChain's own fields
_KINDS: dict[str, tuple[type[BaseMessage], str]] = {
    "human": (HumanMessage, "user"),
    "ai": (AIMessage, "assistant"),
    "system": (SystemMessage, "system"),
    "tool": (ToolMessage, "tool"),
    "function": (FunctionMessage, "user"),
    "chat": (ChatMessage, "user"),
}
PLAIN_CLASSES = frozenset(cls for cls, _ in _KINDS.values())
_STORABLE = tuple(PLAIN_CLASSES)
_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call")


def is_storable(value: object) -> bool:
    """Whether it is a message of a conversation, which a `RemoveMessage` is not."""
    return type(value) in PLAIN_CLASSES or (
        not isinstance(value, str | dict | list) and isinstance(value, _STORABLE)
    )


def encode(message: BaseMessage) -> tuple[Json, Json]:
    """The payload, and the fields that it has no place for."""
    kind = next(name for name, (cls, _) in _KINDS.items() if isinstance(message, cls))
    cls, role = _KINDS[kind]
    if isinstance(message, ChatMessage) and message.role in ("assistant", "system"):
        role = message.role
    payload: Json = {"role": role, **_content(message)}
    if isinstance(message, ToolMessage):
        payload["tool_call_id"] = message.tool_call_id
    elif isinstance(message, AIMessage) and (calls := calls_of(message)):
        payload["tool_calls"] = [_call(call) for call in calls]
    blocks = [] if isinstance(message.content, str) else message.content
    if role == "assistant" and any(
        isinstance(b, dict) and b.get("type") == "compaction" for b in blocks
    ):
        payload["holds_compaction"] = True
    fields = message.model_dump(include=set(cls.model_fields), exclude_defaults=True)
    if fields["content"] == payload["content"]:
        del fields["content"]
    return payload, {**_storable(fields), "type": kind}


def calls_of(message: AIMessage) -> list[Mapping[str, Any]]:
    """With the invalid calls, since LangChain sends those too and they need results."""
    return [*message.tool_calls, *(call for call in message.invalid_tool_calls if call["id"])]


def _call(call: Mapping[str, Any]) -> Json:
    arguments = call["args"] or {}
    text = arguments if isinstance(arguments, str) else _as_text(arguments)
    function = {"name": call["name"] or "", "arguments": text}
    return {"id": call["id"] or "", "type": "function", "function": function}


def _content(message: BaseMessage) -> Json:
    """The content in the `openai` format, whichever provider's blocks it came in."""
    if isinstance(message.content, str):
        return {"content": message.content}
    blocks: list[Any] = [b for b in message.content_blocks if b["type"] not in _CALLS]
    content: Json = {"content": [_block(b) for b in blocks if b["type"] != "reasoning"]}
    if thoughts := "".join(b.get("reasoning") or "" for b in blocks if b["type"] == "reasoning"):
        content["reasoning_content"] = thoughts
    return content


def _block(block: Json) -> Json:
    if block["type"] in ("text", "text-plain"):
        return {"type": "text", "text": block.get("text", "[file]") or ""}
    if block["type"] not in ("image", "audio", "video", "file"):
        return {"type": "text", "text": _as_text(block)}
    try:
        return convert_to_openai_data_block({"filename": "attachment", **block})
    except (ValueError, KeyError):  # the format has no place for this kind
        return {"type": "text", "text": f"[{block['type']}]"}


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _storable(value: Any) -> Any:
    """An artifact can be any object. One that JSON can't hold must not lose its message."""
    if isinstance(value, dict):
        return {str(key): _storable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(inner) for inner in value]
    if value is None or isinstance(value, str | bytes | int):
        return value
    return from_json(to_json(value, fallback=repr, bytes_mode="base64", inf_nan_mode="null"))


def original_of(message: Message) -> BaseMessage | None:
    """None for one that was redacted, or was appended to the session directly."""
    if (fields := message.metadata.get(NAME)) is None:
        return None
    if "content" not in fields:
        fields["content"] = message.payload["content"]
    return _KINDS[fields["type"]][0](**fields)


def converted(payload: Json) -> BaseMessage:
    """For a payload with no LangChain fields, such as a summary."""
    try:
        return convert_to_messages([{**payload, "content": payload.get("content") or ""}])[0]
    except ValueError:  # arguments that aren't a JSON object
        calls = [
            {"id": call["id"], "name": call["function"]["name"], "args": {}}
            for call in payload["tool_calls"]
        ]
        return AIMessage(payload.get("content") or "", tool_calls=calls)


def from_langchain(messages: Iterable[Any]) -> list[Message]:
    """LangChain's messages, for `Archive.of_messages()`. `to_langchain()` gives them back whole."""
    encoded = map(encode, convert_to_messages(messages))
    return [parse_message(payload, metadata={NAME: fields}) for payload, fields in encoded]


def to_langchain(messages: Iterable[Message]) -> list[BaseMessage]:
    """The result of `session.history()` as LangChain's messages."""
    return [original_of(message) or converted(as_openai(message)) for message in messages]
