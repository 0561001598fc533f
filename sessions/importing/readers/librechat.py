"""LibreChat's JSON export: a list of messages that name their parents, or a nested tree."""

import re
from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation, parents_first
from sessions.importing.lists import holds
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "a LibreChat export"

_THINKING = re.compile(r":::thinking(.*?):::\s*", re.DOTALL)  # before replies had parts


def recognises(record: Any) -> bool:
    if not (isinstance(record, dict) and "conversationId" in record):
        return False
    return "messagesTree" in record or (
        "messages" in record and holds(record, lambda message: "isCreatedByUser" in message)
    )


def read(source: Source) -> Iterator[Conversation]:
    for chat in source:
        conversation = Conversation(chat["conversationId"], chat.get("title"))
        prompt = (chat.get("options") or {}).get("promptPrefix")
        conversation.say("system", [parts.text(prompt)], id=conversation.id)
        messages = _flattened(chat.get("messagesTree") or chat.get("messages") or [])
        for id in parents_first({id: each["parentMessageId"] for id, each in messages.items()}):
            message = messages[id]
            parent, is_users = message["parentMessageId"], message["isCreatedByUser"]
            conversation.go_to(parent if parent in messages else conversation.id)
            conversation.say(
                "user" if is_users else "assistant",
                _parts(message, source),
                id=id,
                time=message.get("createdAt"),
                model=None if is_users else message.get("model"),
                metadata={"sender": message["sender"]} if message.get("sender") else None,
            )
        if messages:  # an export doesn't say which branch was open
            newest = max(reversed(messages), key=lambda id: messages[id].get("createdAt") or "")
            conversation.go_to(newest)
        yield conversation


def _flattened(tree: list[Json]) -> dict[str, Json]:
    messages: dict[str, Json] = {}
    waiting: list[tuple[Json, str | None]] = [(each, None) for each in reversed(tree)]
    while waiting:
        message, holder = waiting.pop()
        parent = holder or message.get("parentMessageId", next(reversed(messages), None))
        messages[id := message["messageId"]] = {**message, "parentMessageId": parent}
        waiting += [(child, id) for child in reversed(message.get("children") or ())]
    return messages


def _parts(message: Json, source: Source) -> Iterator[Part]:
    for file in message.get("files") or ():
        yield parts.media(file.get("type"), url=file.get("filepath"), name=file.get("filename"))
    listed: list[Json] = list(filter(None, message.get("content") or ()))
    if all(part["type"] != "text" for part in listed):
        text = message.get("text") or ""
        if not message["isCreatedByUser"] and (found := _THINKING.match(text)):
            listed.append({"type": "think", "think": found[1].strip()})
            text = text[found.end() :]
        listed.append({"type": "text", "text": text})
    for part in listed:
        kind = part["type"]
        value: Any = part.get(kind) or ""
        if kind in ("text", "think"):
            said = value["value"] if isinstance(value, dict) else value
            yield parts.text(said) if kind == "text" else Reasoning(said)
        elif kind == "tool_call":
            asked = value.get("function") or value  # the first is how Assistants are stored
            id, name = value.get("id"), asked.get("name") or value["type"]
            yield parts.call(id, name, asked.get("args", asked.get("arguments")))
            if asked.get("output") is not None:
                yield parts.result(id, name, asked["output"])
        elif kind == "image_url":
            yield parts.media("image", url=value["url"])
        else:
            source.pass_over("parts", kind)
