"""Payloads as Pydantic AI's messages again. `writing` describes what they hold."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from sessions import Context
from sessions.integrations.pydantic_ai.writing import NATIVE
from sessions.messages.parts import Json


class Stored(NamedTuple):
    seq: int
    payload: Json
    created_at: datetime | None = None


def messages_of(stored: Iterable[Stored]) -> list[tuple[int, ModelMessage]]:
    """Each message, with the seq of its last payload."""
    groups: list[tuple[int, list[tuple[int, Json]], Json]] = []
    tools: dict[str, str] = {}
    unfinished = None  # the seq that would continue the last message
    for seq, payload, created_at in stored:
        for call in payload.get("tool_calls") or ():
            tools[call["id"]] = call["function"]["name"]
        native = payload.get(NATIVE) or _plain(payload, tools, created_at)
        for _, part in native["parts"]:
            if part.pop(NATIVE, False):
                part["content"] = payload["content"]
        placed = native["parts"]
        if seq == unfinished and NATIVE in payload:
            placed += groups.pop()[1]
        groups.append((seq, placed, native.get("message", {"kind": "request"})))
        unfinished = None if "message" in native else seq + 1
    dumps = [
        {**fields, "parts": [part for _, part in sorted(parts, key=lambda pair: pair[0])]}
        for _, parts, fields in groups
    ]
    messages = ModelMessagesTypeAdapter.validate_python(dumps)
    return [(group[0], message) for group, message in zip(groups, messages, strict=True)]


def shown_in(context: Context) -> Iterator[Stored]:
    """The payloads of a context in the `openai` format."""
    previous = None
    for payload, item in zip(context.with_adapter_fields(), context.items, strict=True):
        # Pydantic AI answers a call that is still open, and itself closes one that was cut off.
        is_stand_in_result = item.seq is None and payload["role"] == "tool"
        # A result's attachments follow it as a message of their own, and it already holds them.
        is_repeat = NATIVE not in payload and item.seq is not None and item.seq == previous
        previous = item.seq if payload["role"] == "tool" else None
        if item.clipped and NATIVE in payload:
            result = payload[NATIVE]["parts"][0][1]
            result.update(content=payload["content"], tool_kind=None)
        if not (is_stand_in_result or is_repeat):
            yield Stored(item.seq or 0, payload)


def _plain(payload: Json, tools: dict[str, str], created_at: datetime | None) -> Json:
    """For a summary, a redacted message, or one that was appended to the session directly."""
    content, role = payload.get("content") or "", payload["role"]
    if not isinstance(content, str):
        content = "\n\n".join(block.get("text", "[attachment]") for block in content)
    when = {"timestamp": created_at} if created_at else {}
    parts: list[Json]
    if role == "assistant":
        parts = [{"part_kind": "text", "content": content}] if content else []
        for call in payload.get("tool_calls") or ():
            asked = {"tool_name": call["function"]["name"], "args": call["function"]["arguments"]}
            parts.append({"part_kind": "tool-call", "tool_call_id": call["id"], **asked})
    elif role == "tool":
        id = payload["tool_call_id"]
        answered = {"tool_call_id": id, "tool_name": tools.get(id, "unknown")}
        parts = [{"part_kind": "tool-return", "content": content, **answered, **when}]
    else:
        kind = "user-prompt" if role == "user" else "system-prompt"
        parts = [{"part_kind": kind, "content": content, **when}]
    fields = {"kind": "response" if role == "assistant" else "request", **when}
    return {"parts": list(enumerate(parts)), "message": fields}
