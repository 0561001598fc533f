"""OpenTelemetry's GenAI messages: bare lists of them, spans that hold them, or OTLP's JSON.

Each span repeats the conversation so far, so those of one conversation are laid over each other.
"""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation, micros
from sessions.importing.lists import holds, message_lists
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "OpenTelemetry GenAI messages"

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_OWN_PARTS = ("tool_call", "tool_call_response", "blob", "uri")


def recognises(record: Any) -> bool:
    return _has_spans(record) or holds(record, _is_message)


def _has_spans(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    attributes = record.get("attributes", record)
    has_messages = isinstance(attributes, dict) and (_INPUT in attributes or _OUTPUT in attributes)
    return has_messages or "resourceSpans" in record


def _is_message(item: Json) -> bool:
    listed = item["parts"] if "role" in item and isinstance(item.get("parts"), list) else []
    typed = [part for part in listed if isinstance(part, dict) and "type" in part]
    return any("content" in part or part["type"] in _OWN_PARTS for part in typed)


def read(source: Source) -> Iterator[Conversation]:
    if _has_spans(next(filter(recognises, source))):
        yield from _traced(source)
        return
    for found in message_lists(source):
        conversation = found.conversation()
        for message in found.each(source):
            role, said = parts.role_of(message["role"]), list(_parts(message, source))
            conversation.say(role, said, name=message.get("name"))
        yield conversation


def _traced(source: Source) -> Iterator[Conversation]:
    traces: dict[str | None, list[Json]] = {}
    for span in chain.from_iterable(map(_spans, source)):
        if _has_spans(span):
            span["line"] = source.line
            traces.setdefault(span.get("gen_ai.conversation.id") or span["trace"], []).append(span)
        else:
            source.pass_over("spans without messages")
    for id, spans in traces.items():
        conversation = Conversation(id, known_by="order")
        known: dict[tuple[str | None, str], str] = {}  # ids, by parent and content
        for span in sorted(spans, key=lambda each: micros(each["start"] or 0)):
            source.line = span["line"]
            _lay_over(conversation, span, known, source)
        yield conversation


def _spans(record: Json) -> Iterator[Json]:
    """Each span's attributes, with its trace and its times."""
    if "resourceSpans" not in record:
        trace = (record.get("context") or record).get("trace_id") or record.get("traceId")
        times = {"start": record.get("start_time"), "end": record.get("end_time")}
        yield {**record.get("attributes", record), "trace": trace, **times}
        return
    for resource in record["resourceSpans"]:
        for span in (each for scope in resource["scopeSpans"] for each in scope["spans"]):
            times = {key: int(span[f"{key}TimeUnixNano"]) / 1e9 for key in ("start", "end")}
            attributes = _value({"kvlistValue": {"values": span.get("attributes", [])}})
            yield {**attributes, "trace": span["traceId"], **times}


def _value(typed: Json) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not typed:
        return None
    [(kind, value)] = typed.items()
    if kind == "kvlistValue":
        return {each["key"]: _value(each["value"]) for each in value.get("values", ())}
    if kind == "arrayValue":
        return [_value(each) for each in value.get("values", ())]
    return int(value) if kind == "intValue" else value


def _lay_over(
    conversation: Conversation, span: Json, known: dict[tuple[str | None, str], str], source: Source
) -> None:
    def listed(key: str) -> list[Json]:
        value = span.get(key) or []
        return list(json.loads(value) if isinstance(value, str) else value)

    prompt = {"role": "system", "parts": listed("gen_ai.system_instructions")}
    asked, last = [prompt, *listed(_INPUT)], None
    reply = {
        "model": span.get("gen_ai.response.model") or span.get("gen_ai.request.model"),
        "usage": parts.usage(
            span.get("gen_ai.usage.input_tokens"),
            span.get("gen_ai.usage.output_tokens"),
            span.get("gen_ai.usage.cache_read.input_tokens"),
        ),
    }
    for at, message in enumerate([*asked, *listed(_OUTPUT)]):
        content = json.dumps([message["role"], message["parts"]], sort_keys=True)
        if (id := known.get((last, content))) is None:
            id = known[last, content] = str(len(known))
            conversation.go_to(last)
            beside = {"time": span["end"], **reply} if at >= len(asked) else {"time": span["start"]}
            role, said = parts.role_of(message["role"]), _parts(message, source)
            conversation.say(role, said, name=message.get("name"), id=id, **beside)
        last = id


def _parts(message: Json, source: Source) -> Iterator[Part]:
    for part in message["parts"]:
        mime = part.get("mime_type") or part.get("media_type") or part.get("modality")
        match kind := part["type"]:
            case "text":
                yield parts.text(part.get("content"))
            case "reasoning" | "thinking":
                yield Reasoning(part.get("content") or "")
            case "tool_call":
                yield parts.call(part.get("id"), part["name"], part.get("arguments"))
            case "tool_call_response":
                returned = part.get("response", part.get("result"))
                yield parts.result(part.get("id"), part.get("name"), returned)
            case "blob" | "binary":
                yield parts.media(mime, data=part.get("content"))
            case "uri" | "file" | "image-url" | "audio-url" | "video-url" | "document-url":
                link = part.get("uri") or part.get("url") or part.get("file_id")
                yield parts.media(mime or kind.removesuffix("-url"), url=link)
            case _:
                source.pass_over("parts", kind)
