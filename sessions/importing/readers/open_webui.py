"""Open WebUI's exports. A reply's reasoning and tool calls are HTML within its text."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation, parents_first
from sessions.importing.response_items import read_item
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "an Open WebUI export"

_DETAILS = re.compile(r'<details type="(reasoning|tool_calls)"([^>]*+)>')
_ATTRIBUTE = re.compile(r' (\w++)="([^"]*+)"')
_JSON_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"')


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    chat = record.get("chat")
    if isinstance(chat, dict):
        return "history" in chat or "messages" in chat
    history = record.get("history")
    return isinstance(history, dict) and isinstance(history.get("messages"), dict)


def read(source: Source) -> Iterator[Conversation]:
    for row in source:
        chat = row.get("chat") or row
        conversation = Conversation(
            row.get("id") or chat.get("id") or None,
            row.get("title") or chat.get("title"),
            user_id=row.get("user_id") or None,
            started=row.get("created_at") or chat.get("timestamp"),
        )
        prompt = chat.get("system") or (chat.get("params") or {}).get("system")
        history = chat.get("history") or {}
        messages = history.get("messages") or _chained(chat.get("messages") or [])
        start = f"before:{next(iter(messages), '')}"
        conversation.say("system", [parts.text(prompt)], id=start)
        for id in parents_first({id: each.get("parentId") for id, each in messages.items()}):
            message = messages[id]
            parent = message.get("parentId")
            conversation.go_to(parent if parent in messages else start)
            conversation.say(
                role := parts.role_of(message["role"]),
                [*_files(message), *_said(message, role)],
                id=id,
                time=message.get("timestamp"),
                usage=message.get("usage"),
                model=message.get("model"),
            )
        if history.get("currentId") in conversation:
            conversation.go_to(history["currentId"])
        yield conversation


def _chained(messages: list[Json]) -> Json:
    """A chat that was made through the API may have only the list of its messages."""
    ids = [each.get("id") or f"{each.get('timestamp')}:{n}" for n, each in enumerate(messages)]
    linked = zip(ids, messages, [None, *ids], strict=False)
    return {id: {**each, "parentId": parent} for id, each, parent in linked}


def _files(message: Json) -> Iterator[Part]:
    for file in message.get("files") or ():
        kind = file.get("content_type") or file.get("type")
        yield parts.media(kind, url=file.get("url"), name=file.get("name"))


def _said(message: Json, role: str) -> list[Part]:
    """Newer versions also keep a reply as items, and may leave its text empty."""
    if content := message.get("content"):
        return list(_content(content, role))
    items = filter(None, map(read_item, message.get("output") or ()))
    return [part for _, said in items for part in said]


def _content(content: str, role: str) -> Iterator[Part]:
    at = 0
    while role == "assistant" and (found := _DETAILS.search(content, at)):
        if (end := content.find("</details>", found.end())) < 0:
            break
        yield parts.text(content[at : found.start()].strip())
        body = html.unescape(content[found.end() : end].split("</summary>", 1)[-1]).strip()
        if found[1] == "reasoning":
            yield Reasoning(re.sub(r"^> ?", "", body, flags=re.MULTILINE))
        else:
            given = {name: _unquoted(value) for name, value in _ATTRIBUTE.findall(found[2])}
            id, name = given.get("id"), given.get("name") or "tool"
            yield parts.call(id, name, given.get("arguments"))
            if given.get("done") == "true":
                yield parts.result(id, name, given.get("result", _unquoted(body)))
        at = end + len("</details>")
    yield parts.text(content[at:].strip() if at else content)


def _unquoted(attribute: str) -> str:
    """Arguments and results are written as JSON strings."""
    value = html.unescape(attribute)
    return str(json.loads(value)) if _JSON_STRING.fullmatch(value) else value
