"""Claude's conversations.json. A reply holds its tools' calls and their results together."""

from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation, parents_first
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "a Claude export"


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("chat_messages"), list)


def read(source: Source) -> Iterator[Conversation]:
    for chat in source:
        conversation = Conversation(
            chat.get("uuid"), chat.get("name"), started=chat.get("created_at")
        )
        messages: dict[str, Json] = {}
        parents: dict[str, str | None] = {}
        last = None
        for number, message in enumerate(chat["chat_messages"]):
            id = message.get("uuid") or f"{conversation.id}:{number}"
            # Older exports name no parents, and hold one branch.
            messages[id], parents[id] = message, message.get("parent_message_uuid") or last
            last = id
        for id in parents_first(parents):
            message = messages[id]
            conversation.go_to(parents[id])
            role = parts.role_of(message["sender"])
            conversation.say(role, _parts(message, source), id=id, time=message.get("created_at"))
        leaf = chat.get("current_leaf_message_uuid")
        conversation.go_to(leaf if leaf in conversation else last)
        yield conversation


def _parts(message: Json, source: Source) -> Iterator[Part]:
    attached = message.get("attachments") or []
    for each in attached:
        yield parts.text(f"[file: {each.get('file_name')}]\n{each.get('extracted_content') or ''}")
    for each in message.get("files") or ():
        if all(each.get("file_name") != other.get("file_name") for other in attached):
            yield parts.media(None, name=each.get("file_name"))
    for block in message.get("content") or [{"type": "text", "text": message.get("text")}]:
        match block["type"]:
            case "text" | "voice_note":
                yield parts.text(block.get("text"))
            case "thinking":
                yield Reasoning(block.get("thinking") or "")
            case "tool_use":
                yield parts.call(block.get("id"), block["name"], block.get("input"))
            case "tool_result":
                content = block.get("content")
                if isinstance(content, list):
                    content = tuple(
                        parts.text(each["text"] if each.get("type") == "text" else each)
                        for each in content
                    )
                failed = bool(block.get("is_error"))
                yield parts.result(
                    block.get("tool_use_id"), block.get("name"), content, failed=failed
                )
            case kind:
                source.pass_over("parts", kind)
