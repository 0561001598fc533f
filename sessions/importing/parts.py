"""Messages built afresh from their parts, so that no key of another program reaches a request."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from sessions.errors import InvalidMessage
from sessions.messages.codec import is_object
from sessions.messages.formats import get_format
from sessions.messages.formats.links import kind_of, linked
from sessions.messages.parts import (
    Call,
    Json,
    Media,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
    is_blank,
)
from sessions.tokens.media_file import MediaFile

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "chatbot", "model", "agent"), "assistant"),
    **dict.fromkeys(("gpt", "chatgpt", "claude", "gemini", "bard", "bing"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}
_OPENAI = get_format("openai")


def role_of(word: str) -> Role:
    if (role := ROLES.get(word.strip().lower())) is None:
        raise InvalidMessage(f"The role {word[:30]!r} is not user, assistant, system or tool.")
    return role


def as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def text(value: Any) -> Text:
    return Text("" if value is None else as_json(value))


def call(id: str | None, name: str, arguments: Any) -> Call:
    """Providers take only an object as arguments, so anything else is put into one."""
    written = as_json({} if arguments in (None, "") else arguments)
    return Call(id or "", name, written if is_object(written) else as_json({"input": arguments}))


def result(id: str | None, name: str | None, content: Any, *, failed: bool = False) -> Result:
    """`content` is a tuple of parts, or any value."""
    parts = content if isinstance(content, tuple) else (text(content),)
    return Result(id or "", parts, name or "", failed)


def media(
    kind: str | None, *, url: str | None = None, data: str | None = None, name: str | None = None
) -> Media:
    """`kind` is a media type or its first half. A link that only its program can open is named."""
    mime = kind if kind and "/" in kind else None
    sort = kind_of(kind)
    if data:
        if sort == "image" and mime in (None, "image/*"):  # a data URL must give its type
            mime = MediaFile(data).image_type()
        return Media(sort, mime, data, name=name)
    if url and url.startswith(("data:", "http:", "https:")):
        found = linked(sort, url, None, name)
        return replace(found, mime=found.mime or mime)
    return Media(sort, mime, name=name or url)


def usage(input: int | None, output: int | None, cached: int | None = None) -> Json | None:
    """In the shape of Chat Completions. `input` includes what was cached."""
    if not (input or output):
        return None
    counts = {"prompt_tokens": input or 0, "completion_tokens": output or 0}
    details = {"prompt_tokens_details": {"cached_tokens": cached}} if cached else {}
    return {**counts, "total_tokens": sum(counts.values()), **details}


def chat_messages(role: Role, parts: Sequence[Part], name: str | None) -> list[Json]:
    """A message that holds its own tools' results is split at them."""
    messages: list[Json] = []
    kept = (part for part in parts if not is_blank(part))
    for are_results, group in groupby(kept, lambda part: type(part) is Result):
        run = list(group)
        if are_results:
            messages += [_OPENAI.result_to_append(part) for part in run if type(part) is Result]
        else:
            messages += _said("user" if role == "tool" else role, run, name)
    return messages


def _said(role: Role, parts: list[Part], name: str | None) -> list[Json]:
    thoughts = "\n\n".join(part.text for part in parts if type(part) is Reasoning and part.text)
    shown = [part for part in parts if type(part) is not Reasoning]
    if not (shown or thoughts):
        return []
    [message] = _OPENAI.write(role, shown, None)
    if name:
        message["name"] = name
    if thoughts:
        message["reasoning_content"] = thoughts
    if role == "assistant" and (images := _images(shown)):
        message["images"] = images
    return [message]


def _images(parts: list[Part]) -> list[Json]:
    """Those that the model made. A reply's content can only name them."""
    made = [part for part in parts if type(part) is Media and part.kind == "image" and part.data]
    return _OPENAI.write("user", made, None)[0]["content"] if made else []
