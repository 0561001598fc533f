"""The UI messages of Vercel's AI SDK. A tool's part holds both its call and its result."""

from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation
from sessions.importing.lists import holds, message_lists
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "Vercel AI SDK messages"

_OWN_KEYS = {"toolCallId", "providerOptions", "mediaType", "image"}
_OWN_PARTS = ("step-start", "dynamic-tool", "source-url", "source-document")


def recognises(record: Any) -> bool:
    return holds(record, _is_message, within=None)  # in version 4, only a tool may show it


def _is_message(item: Json) -> bool:
    listed = item.get("parts")
    if "toolInvocations" in item or "experimental_attachments" in item:
        return True
    if isinstance(content := item.get("content"), list):  # as the SDK sends them to a model
        blocks = (each for each in content if isinstance(each, dict))
        if any(not _OWN_KEYS.isdisjoint(each) for each in blocks):
            return "role" in item
    return "role" in item and isinstance(listed, list) and any(map(_is_part, listed))


def _is_part(part: Any) -> bool:
    if not (isinstance(part, dict) and isinstance(kind := part.get("type"), str)):
        return False
    return "text" in part or "mediaType" in part or kind in _OWN_PARTS or kind.startswith("tool-")


def read(source: Source) -> Iterator[Conversation]:
    for found in message_lists(source):
        conversation = found.conversation()
        if all(message.get("id") for message in found.each(source)):
            conversation.known_by = "ids"
        for message in found.each(source):
            if message["role"] == "data":  # for the application's screen, never for the model
                source.pass_over("messages", "data")
                continue
            about = message["metadata"] if isinstance(message.get("metadata"), dict) else {}
            counts = about.get("usage") or about.get("totalUsage") or {}
            cached = (counts.get("inputTokenDetails") or {}).get("cacheReadTokens")
            conversation.say(
                parts.role_of(message["role"]),
                [each for part in _parts_of(message) for each in _part(part, source)],
                id=message.get("id"),
                time=message.get("createdAt") or about.get("createdAt"),
                usage=parts.usage(
                    counts.get("inputTokens") or counts.get("promptTokens"),
                    counts.get("outputTokens") or counts.get("completionTokens"),
                    cached or counts.get("cachedInputTokens"),
                ),
                metadata=about,
            )
        yield conversation


def _parts_of(message: Json) -> list[Json]:
    """Before version 5, files and sometimes everything stood beside the parts."""
    files = [
        {"type": "file", "mediaType": each.get("contentType"), "filename": each.get("name"), **each}
        for each in message.get("experimental_attachments") or message.get("attachments") or ()
    ]
    listed = message.get("parts") or []
    invoked = message.get("toolInvocations") or ()
    beside = [
        {"type": "reasoning", "text": message.get("reasoning")},
        *({"type": "tool-invocation", "toolInvocation": each} for each in invoked),
    ]
    content = message.get("content") or ""
    said = content if isinstance(content, list) else [{"type": "text", "text": content}]
    kinds = {part["type"] for part in listed}
    before, after = ([p for p in each if p["type"] not in kinds] for each in (beside, said))
    return [*files, *before, *listed, *after]


def _part(part: Json, source: Source) -> Iterator[Part]:
    match kind := part["type"]:
        case "text":
            yield parts.text(part["text"])
        case "reasoning":
            yield Reasoning(part.get("text") or part.get("reasoning") or "")
        case "file" | "image" | "media" | "file-data" | "file-url" | "image-data" | "image-url":
            yield _media(part)
        case "tool-invocation" if old := part.get("toolInvocation"):
            yield parts.call(old["toolCallId"], old["toolName"], old.get("args"))
            if "result" in old:
                yield parts.result(old["toolCallId"], old["toolName"], old["result"])
        case "tool-result" if "state" not in part:  # with a state, it is a tool named "result"
            returned, failed = _returned(part, source)
            yield parts.result(part["toolCallId"], part.get("toolName"), returned, failed=failed)
        case "tool-approval-request" | "tool-approval-response" if "state" not in part:
            source.pass_over("parts", kind)
        case _ if kind == "dynamic-tool" or kind.startswith("tool-"):
            id, name = part["toolCallId"], part.get("toolName") or kind.removeprefix("tool-")
            yield parts.call(id, name, part.get("input", part.get("rawInput", part.get("args"))))
            if part.get("state") == "output-available":
                yield parts.result(id, name, part.get("output"))
            elif part.get("state") in ("output-error", "output-denied"):
                reason = part.get("errorText") or _denial(part.get("approval") or {})
                yield parts.result(id, name, reason, failed=True)
        case _ if kind != "step-start":
            source.pass_over("parts", kind)


def _media(part: Json) -> Part:
    """One key may hold base64 or a link, bare or in an object that says which."""
    mime = part.get("mediaType") or part.get("mimeType") or part["type"].partition("-")[0]
    held = part.get("url") or part.get("data") or part.get("image")
    if isinstance(held, dict):
        held = held.get("url") or held.get("data")
    held = held if isinstance(held, str) else None
    is_link = "url" in part or ":" in (held or "")
    url, data = (held, None) if is_link else (None, held)
    return parts.media(mime, url=url, data=data, name=part.get("filename"))


def _returned(part: Json, source: Source) -> tuple[Any, bool]:
    """A model's message has a tool's output, and whether it failed, in one of several wrappers."""
    match part.get("output"):
        case {"type": "content", "value": listed}:
            return tuple(each for inner in listed for each in _part(inner, source)), False
        case {"type": "execution-denied"}:
            return _denial(part["output"]), True
        case {"type": str(kind), "value": value}:
            return value, kind.startswith("error-")
    return part.get("result", part.get("output")), bool(part.get("isError"))


def _denial(answer: Json) -> str:
    return f"The user denied this call. {answer.get('reason') or ''}".strip()
