"""Payloads as Pydantic AI's messages again. `encoding` describes what they hold."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from pydantic_ai.messages import (
    BinaryContent,
    ImageUrl,
    ModelMessage,
    ModelMessagesTypeAdapter,
    UserContent,
)

from sessions import Context, Json, is_signed_thinking
from sessions.integrations import as_openai, shown_in
from sessions.integrations.pydantic_ai.encoding import NATIVE


class Stored(NamedTuple):
    seq: int
    payload: Json
    created_at: datetime | None = None
    is_erased: bool = False


def messages_of(stored: Iterable[Stored]) -> list[tuple[int, ModelMessage]]:
    """Each message, with the seq of its last payload."""
    groups: list[tuple[int, list[tuple[int, Json]], Json]] = []
    tools: dict[str, str] = {}
    unfinished = None  # the seq that would continue the last message
    for seq, payload, created_at, is_erased in stored:
        for call in payload.get("tool_calls") or ():
            tools[call["id"]] = call["function"]["name"]
        native = payload.get(NATIVE) or _plain(payload, tools, created_at)
        if is_erased and payload.get("tool_calls"):  # so any that still wait are closed, not run
            native["message"]["state"] = "interrupted"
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


def stored_in(context: Context, *, as_sent: bool = False) -> Iterator[Stored]:
    """The payloads of a context in the `openai` format. The library's own may have seq 0.

    What the model's rules changed is shown only `as_sent`. A run's history keeps the originals.
    """
    restored = set()
    for shown in shown_in(context, adapter_fields=True):
        payload, original = shown.payload, shown.original
        if shown.seq is None and payload["role"] == "tool":
            continue  # Pydantic AI answers a call that is open, and closes one that was cut off
        if shown.seq is None and payload["role"] == "assistant" and not as_sent:
            continue
        if shown.rewritten and as_sent:
            payload.pop(NATIVE, None)
        elif shown.attached_to or shown.seq in restored:
            continue  # the restored message holds it
        elif shown.rewritten and original and not shown.clipped:
            restored.add(shown.seq)
            payload = as_openai(original)
        native = payload.get(NATIVE)
        if native and shown.clipped:
            native["parts"][0][1].update(content=payload["content"], tool_kind=None)
        if native and shown.has_stale_thinking:
            native["parts"] = [each for each in native["parts"] if not is_signed_thinking(each[1])]
        yield Stored(shown.seq or 0, payload, None, bool(original and original.erased))


def _link_in(block: Json) -> str:
    """The URL of an attachment that Pydantic AI can send, or else an empty string."""
    link = block.get("image_url", {}).get("url") or block.get("file", {}).get("file_data") or ""
    return str(link) if ";base64," in link[:200] or link.startswith("http") else ""


def _user_content(block: Json) -> UserContent:
    if not (link := _link_in(block)):
        return str(block.get("text", "[attachment]"))
    return BinaryContent.from_data_uri(link) if link.startswith("data:") else ImageUrl(link)


def _plain(payload: Json, tools: dict[str, str], created_at: datetime | None) -> Json:
    """For a summary, a redacted message, or one that was appended to the session directly."""
    content, role = payload.get("content") or "", payload["role"]
    if role == "user" and not isinstance(content, str) and any(map(_link_in, content)):
        content = list(map(_user_content, content))
    elif not isinstance(content, str):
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
