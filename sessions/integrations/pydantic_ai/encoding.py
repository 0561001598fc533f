"""Pydantic AI's messages as Chat Completions messages, which the library counts and compresses.

A response is one payload. A request is one for its system prompt, one for each tool result and one
for the rest. Each holds the parts that it stands for, with their places, under `NATIVE`, and the
last holds the message's own fields too. So the message comes back exactly, and redacting a payload
erases both forms of it.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import takewhile
from typing import Any

from pydantic_ai import RunUsage
from pydantic_ai import messages as ai

from sessions import Json

NATIVE = "pydantic_ai"  # a key of a payload, which contexts leave out

_ZEROS = asdict(RunUsage())


def payloads_of(messages: Sequence[ai.ModelMessage]) -> list[list[Json]]:
    """The payloads of each message."""
    dumps = ai.ModelMessagesTypeAdapter.dump_python(list(messages), mode="json")
    return [_payloads(message, dump) for message, dump in zip(messages, dumps, strict=True)]


def without_zeros(usage: Json) -> Json:
    """Most counts are the default, and each that is stored slows the reading of its message."""
    return {name: n for name, n in usage.items() if name not in _ZEROS or n != _ZEROS[name]}


def _payloads(message: ai.ModelMessage, dump: Json) -> list[Json]:
    parts, dumped = message.parts, dump.pop("parts")
    payloads: list[Json] = []
    for role, places in _groups(message):
        blocks = [block for at in places for block in _blocks(parts[at], dumped[at])]
        payload: Json = {"role": role, "content": _content(blocks, role)}
        if role == "tool":
            payload["tool_call_id"] = dumped[places[0]]["tool_call_id"]
        elif isinstance(message, ai.ModelResponse):
            payload |= _beside_text(message)
        for at in places:
            if (text := dumped[at].get("content")) == payload["content"] and str(text).strip():
                del dumped[at]["content"]  # stored once
                dumped[at][NATIVE] = True
        payloads.append(payload | {NATIVE: {"parts": [[at, dumped[at]] for at in places]}})
    if "usage" in dump:
        dump["usage"] = without_zeros(dump["usage"])
    payloads[-1][NATIVE]["message"] = {k: v for k, v in dump.items() if v is not None}
    return payloads


def _groups(message: ai.ModelMessage) -> list[tuple[str, list[int]]]:
    """The role of each payload, and the places of its parts."""
    parts = message.parts
    if isinstance(message, ai.ModelResponse):
        return [("assistant", list(range(len(parts))))]
    places = range(len(parts))
    results = [at for at in places if isinstance(parts[at], ai.ToolReturnPart)]
    prompt = list(takewhile(lambda at: isinstance(parts[at], ai.SystemPromptPart), places))
    rest = sorted({*places} - {*results, *prompt})
    groups = [("tool", [at]) for at in results] + ([("system", prompt)] if prompt else [])
    if any(isinstance(parts[at], ai.UserPromptPart | ai.SpeechPart) for at in rest):
        return [*groups, ("user", rest)]
    # What the framework itself adds, such as a request to retry, must not count as a user's turn.
    if results:
        groups[len(results) - 1][1].extend(rest)
    elif rest or not groups:
        groups.append(("assistant", rest))
    return groups


def _blocks(part: object, dump: Json) -> Iterator[Json]:
    items: Sequence[ai.UserContent]
    match part:
        case ai.ToolCallPart() | ai.ThinkingPart():
            return
        case ai.UserPromptPart(content=content):
            items = [content] if isinstance(content, str) else content
        case ai.BaseToolReturnPart():
            items = [part.model_response_str(), *part.files]
        case ai.FilePart():
            items = [part.content]
        case ai.SpeechPart():
            items = [part.transcript or "[speech]"]
        case ai.SystemPromptPart() | ai.TextPart():
            items = [part.content]
        case _:
            said = dump.get("content") or dump.get("args") or ""
            text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
            items = [f"[{dump['part_kind']}] {text}"]
    for item in items:
        if isinstance(item, str | ai.TextContent):
            yield {"type": "text", "text": item if isinstance(item, str) else item.content}
        elif isinstance(item, ai.ImageUrl):
            yield {"type": "image_url", "image_url": {"url": item.url}}
        elif isinstance(item, ai.BinaryContent) and item.is_image:
            yield {"type": "image_url", "image_url": {"url": item.data_uri}}
        elif isinstance(item, ai.BinaryContent):
            yield {"type": "file", "file": {"file_data": item.data_uri}}
        elif not isinstance(item, ai.CachePoint):
            yield {"type": "file", "file": {"file_id": item.identifier}}


def _content(blocks: list[Json], role: str) -> str | list[Json]:
    if role == "assistant" or all(block["type"] == "text" for block in blocks):
        return "\n\n".join(block.get("text", "[attachment]") for block in blocks)
    return blocks


def _beside_text(response: ai.ModelResponse) -> Iterator[tuple[str, Any]]:
    if thinking := response.thinking:
        yield "reasoning_content", thinking
    if any(isinstance(part, ai.CompactionPart) for part in response.parts):
        yield "holds_compaction", True
    if calls := response.tool_calls:
        yield "tool_calls", [_call(call) for call in calls]


def _call(call: ai.ToolCallPart) -> Json:
    function = {"name": call.tool_name, "arguments": call.args_as_json_str()}
    return {"id": call.tool_call_id, "type": "function", "function": function}
