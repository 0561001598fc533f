"""LangChain's messages, as `messages_to_dict`, `dumpd` or `model_dump` writes them."""

from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation
from sessions.importing.lists import holds, message_lists
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "LangChain messages"

_CALLS = ("tool_use", "tool_call", "function_call")  # blocks that repeat `tool_calls`


def recognises(record: Any) -> bool:
    return holds(record, _is_message)


def _is_message(item: Json) -> bool:
    if "lc" in item:
        return "kwargs" in item
    data = item.get("data")
    if isinstance(data, dict):
        return "type" in item and "content" in data
    is_typed = item.get("type") in ("human", "ai") and "role" not in item
    return "content" in item and (is_typed or ("type" in item and "additional_kwargs" in item))


def read(source: Source) -> Iterator[Conversation]:
    for found in message_lists(source):
        conversation = found.conversation()
        for item in found.each(source):
            data = item.get("data") or item.get("kwargs") or item
            named = item["id"][-1] if "lc" in item else item["type"]
            kind = named.removesuffix("Chunk").removesuffix("Message").lower()
            if kind == "remove":
                source.pass_over("messages", kind)
            else:
                _add(conversation, data["role"] if kind == "chat" else kind, data, source)
        yield conversation


def _add(conversation: Conversation, kind: str, data: Json, source: Source) -> None:
    role, said = parts.role_of(kind), list(_content(data["content"], source))
    if role == "tool":
        id, failed = data.get("tool_call_id"), data.get("status") == "error"
        conversation.say(role, [parts.result(id, data.get("name"), tuple(said), failed=failed)])
        return
    extra, about = data.get("additional_kwargs") or {}, data.get("response_metadata") or {}
    if isinstance(extra.get("reasoning_content"), str):
        said.insert(0, Reasoning(extra["reasoning_content"]))
    counts = data.get("usage_metadata") or {}
    cached = (counts.get("input_token_details") or {}).get("cache_read")
    usage = parts.usage(counts.get("input_tokens"), counts.get("output_tokens"), cached)
    conversation.say(
        role,
        [*said, *_calls(data, extra)],
        name=data.get("name"),
        usage=usage or about.get("token_usage"),
        model=about.get("model_name") or about.get("model"),
    )


def _calls(data: Json, extra: Json) -> list[Part]:
    if calls := [*(data.get("tool_calls") or ()), *(data.get("invalid_tool_calls") or ())]:
        return [parts.call(each.get("id"), each["name"] or "tool", each["args"]) for each in calls]
    # Early versions left them as OpenAI gave them.
    older = [{"function": extra["function_call"]}] if extra.get("function_call") else []
    return [
        parts.call(each.get("id"), each["function"]["name"], each["function"]["arguments"])
        for each in extra.get("tool_calls") or older
    ]


def _content(content: Any, source: Source) -> Iterator[Part]:
    for item in content if isinstance(content, list) else [content]:
        block: Json = item if isinstance(item, dict) else {"text": item}
        match block.get("type", "text"):
            case "text" | "text-plain":
                yield parts.text(block.get("text", block))
            case "thinking" | "reasoning" as kind:
                summary = "\n".join(each["text"] for each in block.get("summary") or ())
                yield Reasoning(block.get(kind) or summary)
            case "image_url":
                link = block["image_url"]
                yield parts.media("image", url=link if isinstance(link, str) else link["url"])
            case "image" | "audio" | "video" | "file" | "document" as kind:
                held = block.get("source") or block.get("file") or block
                yield parts.media(
                    held.get("mime_type") or held.get("media_type") or kind,
                    url=held.get("url") or held.get("file_data"),
                    data=held.get("base64") or held.get("data"),
                    name=held.get("filename"),
                )
            case kind if kind not in _CALLS:
                source.pass_over("parts", kind)
