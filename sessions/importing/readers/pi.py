"""The session files of the pi coding agent: a header, then entries that name their parents."""

from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning, Role

TITLE = "a pi transcript"

_USAGE = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_input_tokens",
    "cacheWrite": "cache_creation_input_tokens",
}


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    if record.get("type") == "session":
        return "id" in record and "cwd" in record
    return record.get("type") == "message" and "parentId" in record and "message" in record


def read(source: Source) -> Iterator[Conversation]:
    conversation, number = Conversation(), 0
    for line in source:
        kind, number = line["type"], number + 1
        if kind == "session":
            if conversation.entries:
                yield conversation
            conversation, number = Conversation(line["id"], started=line.get("timestamp")), 0
            continue
        if line.get("parentId", "") is None or line.get("parentId") in conversation:
            conversation.go_to(line["parentId"])  # the first version of the format has no tree
        message = line["message"] if kind == "message" else {**line, "role": kind}
        if kind == "session_info":
            conversation.title = line.get("name")
        if (said := _read(message, source)) is None:
            source.pass_over("lines", message["role"])
        counts = message.get("usage") or {} if said else {}
        conversation.say(
            *(said or ("user", [])),
            id=line.get("id") or f"{conversation.id}:{number}",
            time=line.get("timestamp"),
            usage={ours: counts[key] for key, ours in _USAGE.items() if key in counts},
            model=message.get("model"),
        )
    yield conversation


def _read(message: Json, source: Source) -> tuple[Role, list[Part]] | None:
    match message["role"]:
        case "assistant":
            return "assistant", list(_content(message["content"], source))
        case "user" | "custom" | "hookMessage" | "custom_message":
            return "user", list(_content(message["content"], source))
        case "toolResult":
            id, name = message["toolCallId"], message.get("toolName")
            content = tuple(_content(message["content"], source))
            return "tool", [parts.result(id, name, content, failed=bool(message.get("isError")))]
        case "bashExecution" if not message.get("excludeFromContext"):  # the user ran it
            return "user", [parts.text(f"$ {message['command']}\n{message.get('output') or ''}")]
    return None


def _content(content: str | list[Json], source: Source) -> Iterator[Part]:
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        match block["type"]:
            case "text":
                yield parts.text(block["text"])
            case "thinking":
                yield Reasoning(block.get("thinking") or "")
            case "toolCall":
                yield parts.call(block["id"], block["name"], block.get("arguments"))
            case "image":
                yield parts.media(block.get("mimeType") or "image", data=block.get("data"))
            case kind:
                source.pass_over("parts", kind)
