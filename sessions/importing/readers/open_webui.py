"""Open WebUI's exports. A reply's reasoning and tool calls are HTML within its text."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation, parents_first
from sessions.importing.response_items import read_content, read_item
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning, Text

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
            if parent in messages or "role" in message:
                conversation.go_to(parent if parent in messages else start)
            if "role" not in message:  # left by an update to a message that was never saved
                source.pass_over("messages without a role")
                conversation.add([], id=id)
                continue
            conversation.say(
                role := parts.role_of(message["role"]),
                [*_files(message), *_said(message, role, source)],
                id=id,
                time=message.get("timestamp"),
                usage=_usage(message.get("usage") or message.get("info") or {}),
                model=message.get("model"),
            )
        if "role" in messages.get(history.get("currentId", ""), ()):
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


def _usage(counts: Json) -> Json | None:
    """It is the provider's own, and Ollama's has other names."""
    if counts.keys().isdisjoint(("prompt_tokens", "input_tokens")):
        return parts.usage(counts.get("prompt_eval_count"), counts.get("eval_count"))
    return counts


def _said(message: Json, role: str, source: Source) -> list[Part]:
    """Newer versions also keep a reply as items, which say more, unless its text was edited."""
    content, items = message.get("content") or "", message.get("output") or ()
    shown = list(_content(content, role)) if isinstance(content, str) else read_content(content)
    read = [read_item(item) for item in items]
    whole = [part for each in read if each for part in each[1]]
    if not whole or (content and _words(shown) != _words(whole)):
        return shown
    for item, each in zip(items, read, strict=True):
        if each is None:
            source.pass_over("parts", item.get("type"))
    return whole


def _words(said: list[Part]) -> list[str]:
    return [word for part in said if type(part) is Text for word in part.text.split()]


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
            if given.get("done") != "false":
                yield parts.result(id, name, given.get("result", _unquoted(body)))
        at = end + len("</details>")
    yield parts.text(content[at:].strip() if at else content)


def _unquoted(attribute: str) -> str:
    """Arguments and results are written as JSON strings."""
    value = html.unescape(attribute)
    return str(json.loads(value)) if _JSON_STRING.fullmatch(value) else value
