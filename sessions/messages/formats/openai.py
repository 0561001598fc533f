"""OpenAI's Chat Completions, and the servers that copy it."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from sessions.messages.formats import base, gateways, links
from sessions.messages.formats.base import Format, Malformed, Reading, field, optional
from sessions.messages.parts import Call, Json, Media, Opaque, Part, Reasoning, Result, Role, Text

_ROLES: dict[str | None, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_AUDIO = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_USUAL_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id", "annotations"}
_PLAIN_KEYS = _USUAL_KEYS | {"refusal"}
_BESIDE: Json = {}  # the `raw` of a part that stands beside the content, as a field of its own


class OpenAI(Format):
    name = "openai"
    roles = _ROLES

    def read(self, payload: Json) -> Reading:
        role = base.role_of(payload, _ROLES)
        content = payload.get("content")
        if len(payload) == 2 and type(content) is str and role != "tool":
            return role, (Text(content),)
        is_usual = _USUAL_KEYS.issuperset(payload)
        if not is_usual:
            base.refuse_keys(payload, "parts", "stop_reason")
            if payload.get("type") == "message":
                raise Malformed("it has the key 'type'")
        if role == "assistant":
            parts = _content(content) if is_usual else _reply(payload, _content(content))
            return role, parts + self._calls(payload)
        base.refuse_keys(payload, "tool_calls")
        if role == "tool":
            id = "" if payload["role"] == "function" else field(payload, "tool_call_id", str)
            name = optional(payload, "name") or ""
            return role, (Result(id, _content(content), name, raw=payload),)
        if "content" not in payload:
            raise Malformed("it has no 'content'")
        return role, _content(content)

    def _calls(self, payload: Json) -> tuple[Part, ...]:
        if calls := payload.get("tool_calls"):
            return tuple([self.read_call(raw) for raw in base.objects(calls, "tool_calls")])
        if not payload.get("function_call"):
            return ()
        legacy = field(payload, "function_call", dict)
        return (Call("", field(legacy, "name", str), field(legacy, "arguments", str, ""), _BESIDE),)

    def read_call(self, raw: Json) -> Call:
        kind, key = (
            ("custom", "input") if raw.get("type") == "custom" else ("function", "arguments")
        )
        inner = field(raw, kind, dict)
        id, name = field(raw, "id", str, ""), field(inner, "name", str)
        encrypted = len(gateways.signature_of(raw)) if "extra_content" in raw else 0
        return Call(id, name, field(inner, key, str), raw, encrypted)

    def needs_no_repair(self, payload: Json, parts: Sequence[Part]) -> bool:
        content = payload.get("content")
        if not _PLAIN_KEYS.issuperset(payload) or payload.get("refusal"):
            return False
        if "name" in payload and base.valid_name(str(payload["name"])) != payload["name"]:
            return False
        if type(content) is str and "tool_calls" not in payload:
            return payload["role"] != "function" and payload.get("tool_call_id") != ""
        for part in parts:
            if type(part) is Call and not self._is_valid_call(part):
                return False
        return type(content) is not list and bool(payload.get("tool_calls"))

    def _is_valid_call(self, call: Call) -> bool:
        is_parsed = call.raw is not None and len(call.raw.get("function") or ()) != 2
        is_whole = bool(call.name) and self.accepts_id(call) and self.mend_call(call) is call
        return is_whole and not is_parsed

    def mend_call(self, call: Call) -> Call:
        is_custom = call.raw is not None and call.raw.get("type") == "custom"
        name = base.valid_name(call.name)
        arguments = call.arguments if is_custom else base.valid_arguments(call)
        is_same = (name, arguments) == (call.name, call.arguments)
        return call if is_same else replace(call, name=name, arguments=arguments)

    def accepts_id(self, call: Call) -> bool:
        return 0 < len(call.id) <= 40 or call.raw is _BESIDE

    def write(self, role: Role, parts: Sequence[Part], original: Json | None) -> list[Json]:
        if role == "tool":
            return self._results(parts)
        shown = [part for part in parts if type(part) is not Call and part.raw is not _BESIDE]
        message: Json = dict(original) if original else {"role": role, "content": None}
        if shown:
            message["content"] = _written(role, shown)
        elif isinstance(message.get("content"), list):
            message["content"] = None
        if role == "assistant":
            calls = [p for p in parts if type(p) is Call and p.raw is not _BESIDE]
            if calls:
                message["tool_calls"] = [_call(call) for call in calls]
            elif message.get("tool_calls") is not None:
                del message["tool_calls"]
            if message.get("audio"):  # the sound itself is not taken back
                message["audio"] = {"id": message["audio"].get("id")}
            message.pop("parsed", None)
            beside = {type(part) for part in parts if part.raw is _BESIDE}
            if Reasoning not in beside and gateways.reasoning_of(message, _BESIDE):
                message = gateways.without_reasoning(message)
            if Media not in beside:
                message.pop("images", None)
            for legacy in (p for p in parts if type(p) is Call and p.raw is _BESIDE):
                message["function_call"] = {"name": legacy.name, "arguments": legacy.arguments}
        return [message]

    def result_to_append(self, result: Result) -> Json:
        """A context moves the attachments to a user message, where the API takes them."""
        message = self._results([result])[0]
        if any(type(part) is Media for part in result.content):
            message["content"] = _written("user", result.content)
        return message

    def _results(self, parts: Sequence[Part]) -> list[Json]:
        """A tool message holds only text, so attachments follow in a user message."""
        messages, rest = [], []
        for part in parts:
            if type(part) is not Result:
                rest.append(part)
                continue
            media = [each for each in part.content if type(each) is Media]
            rest += media
            if part.id:
                message = {**(part.raw or {}), "role": "tool", "tool_call_id": part.id}
                if name := optional(message, "name"):
                    message["name"] = base.valid_name(name)
            else:
                message = base.without(part.raw or {}, "tool_call_id")
                message = {**message, "role": "function", "name": part.name}
            is_whole = not (media or part.edited) and message.get("content") not in (None, [])
            if not is_whole:
                text = "\n".join(map(base.as_words, part.content)) or base.NO_OUTPUT
                message["content"] = f"Error: {text}" if part.failed else text
            messages.append(message)
        return messages + (self.write("user", rest, None) if rest else [])

    def request(self, prompt: list[Json], messages: list[Json], tools: list[Any]) -> Json:
        return {"messages": messages, **({"tools": tools} if tools else {})}


def _reply(payload: Json, content: tuple[Part, ...]) -> tuple[Part, ...]:
    """The content, with what the reply says in fields of its own."""
    parts = list(content)
    if reasoning := gateways.reasoning_of(payload, _BESIDE):
        parts.insert(0, reasoning)
    if isinstance(payload.get("images"), list):  # those that the model made, through a gateway
        parts += [
            replace(media, raw=_BESIDE) for media in base.opaque("", {"": payload["images"]}).media
        ]
    if not payload.get("content") and (refusal := optional(payload, "refusal")):
        parts.append(Text(refusal))
    if payload.get("audio"):
        spoken = optional(field(payload, "audio", dict), "transcript")
        parts.append(Text(spoken or "[audio]", _BESIDE))
    return tuple(parts)


def _content(content: object) -> tuple[Part, ...]:
    if type(content) is str:
        return (Text(content),)
    return () if content is None else tuple(map(_part, base.objects(content, "content")))


def _part(raw: Json) -> Part:
    match kind := base.type_of(raw, "openai"):
        case "text" | "refusal":
            return Text(field(raw, kind, str), raw)
        case "image_url":
            image = field(raw, kind, dict)
            url, detail = field(image, "url", str), optional(image, "detail")
            return links.linked("image", url, raw, detail=detail)
        case "input_audio":
            audio = field(raw, kind, dict)
            mime = f"audio/{field(audio, 'format', str)}"
            return Media("audio", mime, field(audio, "data", str), raw=raw)
        case "file":
            file = field(raw, kind, dict)
            data, name = optional(file, "file_data"), optional(file, "filename")
            if data and not data.startswith(("data:", "http")):
                return Media("file", None, data, name=name, raw=raw)
            return links.linked("file", data, raw, name)
        case "video_url" | "audio_url":
            link = (
                optional(raw[kind], "url") if type(raw.get(kind)) is dict else optional(raw, kind)
            )
            return links.linked("video" if kind == "video_url" else "audio", link, raw)
        case "thinking" | "reasoning" | "reasoning_content":
            if kind == "thinking":
                base.refuse_keys(raw, "signature")  # it is then in the anthropic format
            return gateways.reasoning_block(raw)
    return base.opaque(kind, raw)


def _written(role: Role, parts: Sequence[Part]) -> str | list[Json]:
    if (text := base.only_text(parts)) is not None:
        return text
    blocks = [_block(role, part) for part in parts]
    if all(part.raw is None for part in parts) and all(b["type"] == "text" for b in blocks):
        return "\n\n".join(block["text"] for block in blocks)
    return blocks


def _block(role: Role, part: Part) -> Json:
    if type(part) is Media:
        if role == "user" and (block := part.raw or _media(part)):
            return block
    elif part.raw and (type(part) is Opaque or part.raw["type"] == "text" or role == "assistant"):
        return part.raw
    return {"type": "text", "text": base.as_words(part)}


def _media(media: Media) -> Json | None:
    if links.is_image(media):
        detail = {"detail": media.detail} if media.detail in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": links.link_of(media), **detail}}
    if media.data and media.mime in _AUDIO:
        audio = {"data": links.base64_of(media), "format": _AUDIO[media.mime]}
        return {"type": "input_audio", "input_audio": audio}
    if media.data and links.mime_of(media) == links.PDF:
        file = {"filename": media.name or "document.pdf", "file_data": links.link_of(media)}
        return {"type": "file", "file": file}
    return None


def _call(call: Call) -> Json:
    if call.raw is None:
        function = {"name": call.name, "arguments": call.arguments}
        return {"id": call.id, "type": "function", "function": function}
    written = {**call.raw, "id": call.id}
    if written.get("type") == "custom":
        written["custom"] = {**written["custom"], "name": call.name}
    else:
        function = base.without(written["function"], "parsed_arguments")
        written["function"] = {**function, "name": call.name, "arguments": call.arguments}
    return written
