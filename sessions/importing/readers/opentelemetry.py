"""OpenTelemetry's GenAI messages: bare lists of them, spans that hold them, or OTLP's JSON.

A span repeats some or all of the conversation so far, so its spans are laid over each other.

Spans are joined by conversation or session id, or else by trace. Another system prompt starts a
branch.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation, micros
from sessions.importing.lists import holds, message_lists
from sessions.importing.source import Source
from sessions.importing.spans import is_otlp, spans_in
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "OpenTelemetry GenAI messages"

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_READ = (  # the beginnings of a span's keys that are needed later
    *("id", "trace", "start", "end", _OUTPUT, "gen_ai.system_instructions"),
    *("gen_ai.request.model", "gen_ai.response.model", "gen_ai.usage."),
)
_JSON_START = re.compile(r'\s*(\[\s*[{\]]|\{\s*")')
_LATEST = 8  # of the places where the same words were said, those tried beside the first
_OWN_PARTS = ("tool_call", "tool_call_response", "blob", "uri")


def recognises(record: Any) -> bool:
    return _has_spans(record) or holds(record, _is_message)


def _has_spans(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    attributes = record.get("attributes", record)
    has_messages = isinstance(attributes, dict) and (_INPUT in attributes or _OUTPUT in attributes)
    return has_messages or is_otlp(record)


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
    spans: list[Json] = []
    said: dict[str, Json] = {}  # each message is held once, however many spans repeat it
    ids: dict[str, str] = {}  # by trace, as often only one of its spans names the conversation
    for span in (span for record in source for span in spans_in(record)):
        span["id"] = span.get("gen_ai.conversation.id") or span.get("session.id")
        if span["id"] and span["trace"]:
            ids.setdefault(span["trace"], span["id"])
        if _has_spans(span) and span.get("gen_ai.operation.name") != "execute_tool":
            asked = [said.setdefault(json.dumps(each), each) for each in _listed(span, _INPUT)]
            kept = {key: value for key, value in span.items() if key.startswith(_READ)}
            spans.append({**kept, _INPUT: asked, "line": source.line})
        else:
            source.pass_over("spans without messages")
    overlays: dict[str | None, _Overlay] = {}
    for span in sorted(spans, key=lambda each: micros(each["start"] or 0)):
        source.line, span["id"] = span["line"], span["id"] or ids.get(span["trace"])
        if (id := span["id"] or span["trace"]) not in overlays:
            overlays[id] = _Overlay(Conversation(id and str(id), known_by="order"), source)
        overlays[id].add(span)
    return (each.conversation for each in overlays.values())


class _Overlay:
    """One conversation. A place in it is the id of a message, or None for its start."""

    def __init__(self, conversation: Conversation, source: Source) -> None:
        self.conversation, self._source = conversation, source
        self._known: dict[tuple[str | None, str], str] = {}  # by the place before, and the gist
        # These three are kept for each system prompt, as another prompt may be another agent.
        self._ends: dict[str | None, str | None] = {}
        self._said_at: dict[tuple[str | None, str], list[str | None]] = defaultdict(list)
        self._openings: dict[tuple[str | None, str | None, str], str | None] = {}

    def add(self, span: Json) -> None:
        instructions = {"role": "system", "parts": _listed(span, "gen_ai.system_instructions")}
        asked = [instructions, *_messages(span, _INPUT, "user")]
        prompts = list(takewhile(lambda each: each["role"] == "system", asked))
        asked, prompt = asked[len(prompts) :], None
        for message in prompts:
            prompt = self._after(prompt, message, time=span["start"])
        reply = {
            "time": span["end"],
            "model": span.get("gen_ai.response.model") or span.get("gen_ai.request.model"),
            "usage": parts.usage(
                span.get("gen_ai.usage.input_tokens"),
                span.get("gen_ai.usage.output_tokens"),
                span.get("gen_ai.usage.cache_read.input_tokens"),
            ),
        }
        last = self._start(span, prompt, asked)
        for at, message in enumerate([*asked, *_messages(span, _OUTPUT, "assistant")]):
            if (last, gist := _gist(message)) not in self._known:
                self._said_at[prompt, gist].append(last)
            beside = reply if at >= len(asked) else {"time": span["start"]}
            last = self._after(last, message, **beside)
        self._ends[prompt] = last
        self.conversation.go_to(last)

    def _start(self, span: Json, prompt: str | None, asked: list[Json]) -> str | None:
        """A span may hold the whole history, its latest part, or only what is new."""
        end = self._ends.get(prompt, prompt)
        if not asked:
            return end
        gist = _gist(asked[0])
        place = end if span["id"] or asked[0]["role"] == "tool" else prompt
        if any(each["role"] == "assistant" for each in asked):
            places = self._said_at[prompt, gist] or [place]
            likely = [places[0], *places[-_LATEST:]]
            return max(likely, key=lambda each: self._overlap(each, asked))
        return self._openings.setdefault((prompt, span["trace"], gist), place)

    def _overlap(self, place: str | None, asked: list[Json]) -> int:
        for count, message in enumerate(asked):
            if (place := self._known.get((place, _gist(message)))) is None:
                return count
        return len(asked)

    def _after(self, last: str | None, message: Json, **beside: Any) -> str:
        if (key := (last, _gist(message))) not in self._known:
            id = self._known[key] = str(len(self._known))
            self.conversation.go_to(last)
            role, said = parts.role_of(message["role"]), _parts(message, self._source)
            self.conversation.say(role, said, name=message.get("name"), id=id, **beside)
        return self._known[key]


def _gist(message: Json) -> str:
    """What stays the same when a reply is sent back, without its reasoning or its details."""
    kept = (part for part in message["parts"] if part["type"] not in ("reasoning", "thinking"))
    said = [part.get("id") or part.get("content") or part for part in kept]
    return json.dumps([message["role"], said], sort_keys=True)


def _listed(span: Json, key: str) -> list[Json]:
    """An attribute is a list, its JSON, or plain text."""
    value = span.get(key) or []
    if isinstance(value, str):
        is_json = _JSON_START.match(value)
        value = json.loads(value) if is_json else {"type": "text", "content": value}
    return value if isinstance(value, list) else [value]


def _messages(span: Json, key: str, role: str) -> list[Json]:
    return [
        _with_parts(each) if "role" in each else {"role": role, "parts": [each]}
        for each in _listed(span, key)
    ]


def _with_parts(message: Json) -> Json:
    """Some instrumentations write Chat Completions' messages in place of parts."""
    if "parts" in message:
        return message
    content = message.get("content")
    if message["role"] == "tool":
        said = [
            {"type": "tool_call_response", "id": message.get("tool_call_id"), "result": content}
        ]
    else:
        said = content if isinstance(content, list) else [{"type": "text", "content": content}]
    calls = [
        {**each, **each.get("function", {}), "type": "tool_call"}
        for each in message.get("tool_calls") or ()
    ]
    return {**message, "parts": [*said, *calls]}


def _parts(message: Json, source: Source) -> Iterator[Part]:
    for part in _with_parts(message)["parts"]:
        mime = part.get("mime_type") or part.get("media_type") or part.get("modality")
        match kind := part["type"]:
            case "text":
                yield parts.text(part.get("content", part.get("text")))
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
