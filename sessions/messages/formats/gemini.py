"""Gemini's generateContent. Keys are read in camelCase and snake_case, and written in camelCase."""

from collections.abc import Sequence
from typing import Any

from sessions.messages.codec import as_text
from sessions.messages.formats import base, links
from sessions.messages.formats.base import Format, Malformed, Reading, field, optional
from sessions.messages.parts import Call, Json, Media, Part, Reasoning, Result, Role, Text

_ROLES: dict[str | None, Role] = {
    "system": "system",
    "user": "user",
    "model": "assistant",
    "tool": "user",
    None: "user",
}
_SNAKE_CASE = {
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "inlineData": "inline_data",
    "fileData": "file_data",
    "fileUri": "file_uri",
    "mimeType": "mime_type",
    "displayName": "display_name",
    "thoughtSignature": "thought_signature",
}
_UNREAD_TYPES = tuple(f"application/{name}" for name in ("vnd.", "msword", "zip", "octet-stream"))
_NOT_DATA = {"thought", "thoughtSignature", "thought_signature"}
# "skip_thought_signature_validator" in base64: Google's stand-in for a call that it didn't sign.
UNSIGNED = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="


class Gemini(Format):
    name = "gemini"
    roles = _ROLES
    merges_results = True
    lists_system = False
    calls_follow_user = True

    def read(self, payload: Json) -> Reading:
        if payload.get("role") == "system" and "content" in payload:
            content = payload["content"]
            blocks = (
                [{"text": content}] if type(content) is str else base.objects(content, "content")
            )
            return "system", tuple(Text(field(block, "text", str)) for block in blocks)
        base.refuse_keys(payload, "content", "tool_calls", "type")
        role = base.role_of(payload, _ROLES)
        given = payload.get("parts")  # a blocked reply has none
        raws = base.objects([] if given is None and role == "assistant" else given, "parts")
        parts = tuple([part for raw in raws if (part := self._part(raw, role))])
        return "tool" if any(type(part) is Result for part in parts) else role, parts

    def _part(self, raw: Json, role: Role) -> Part | None:
        base.refuse_keys(raw, "type")
        if raw.get("text") is not None:
            text = field(raw, "text", str)
            if raw.get("thought") and role == "assistant":
                return Reasoning(text, _signature_size(raw), raw)
            return Text(text, raw, _signature_size(raw))
        if _key(raw, "functionCall") in raw:
            if role != "assistant":
                raise Malformed("a functionCall can only stand in a model turn")
            return self.read_call(raw)
        if (key := _key(raw, "functionResponse")) in raw:
            if role != "user":
                raise Malformed("a functionResponse can only stand in a user turn")
            return self._result(field(raw, key, dict), raw)
        for key in (_key(raw, "inlineData"), _key(raw, "fileData")):
            if key in raw:
                return _read_media(field(raw, key, dict), raw)
        kinds = [key for key, value in raw.items() if value is not None and key not in _NOT_DATA]
        return base.opaque(kinds[0], raw) if kinds else None

    def _result(self, inner: Json, raw: Json) -> Result:
        response = field(inner, "response", dict, {})
        [(key, value)] = response.items() if len(response) == 1 else [("", response)]
        shown = value if key in ("output", "error") else response
        text = shown if isinstance(shown, str) else as_text(shown)
        media = (self._part(p, "tool") for p in base.objects(inner.get("parts") or [], "parts"))
        id, name = field(inner, "id", str, ""), field(inner, "name", str, "")
        running = bool(inner.get("willContinue") or inner.get("will_continue"))
        content = (Text(text), *filter(None, media))
        return Result(id, content, name, key == "error", raw, running=running)

    def read_call(self, raw: Json) -> Call:
        inner = field(raw, _key(raw, "functionCall"), dict, raw)
        arguments = as_text(field(inner, "args", dict, {}))
        id, name = field(inner, "id", str, ""), field(inner, "name", str)
        return Call(id, name, arguments, raw, _signature_size(raw))

    def write(self, role: Role, parts: Sequence[Part], original: Json | None) -> list[Json]:
        if role == "tool":  # a turn of results holds nothing else
            results = [part for part in parts if type(part) is Result]
            turns = (results, parts[len(results) :])
            return [turn for each in turns if each for turn in self.write("user", each, original)]
        turn: Json = {"parts": [_written(part) for part in parts]}
        if original and "role" not in original:
            return [turn]
        return [{"role": "model" if role == "assistant" else role, **turn}]

    def needs_no_repair(self, payload: Json, parts: Sequence[Part]) -> bool:
        return (
            len(payload) == 2
            and payload.get("role") in ("user", "model")
            and len(payload.get("parts") or ()) == len(parts) == 1
            and type(parts[0]) is Text
        )

    def takes(self, media: Media) -> bool:
        if media.kind == "file":
            return not (media.data and (media.mime or "").startswith(_UNREAD_TYPES))
        return media.mime in ("image/heic", "image/heif") or super().takes(media)

    def mend_reply(self, payloads: list[Json], *, is_whole: bool) -> Sequence[Json | None]:
        """The first call of a step must be signed."""
        for turn in payloads:
            for at, part in enumerate(turn["parts"]):
                if (key := _key(part, "functionCall")) in part:
                    if _key(part, "thoughtSignature") not in part:
                        name = "thought_signature" if "_" in key else "thoughtSignature"
                        turn["parts"][at] = {**part, name: UNSIGNED}
                    return payloads
        return payloads

    def request(self, prompt: list[Json], messages: list[Json], tools: list[Any]) -> Json:
        texts = [part["text"] for turn in prompt for part in turn["parts"] if part.get("text")]
        config = {"system_instruction": "\n\n".join(texts), "tools": tools}
        config = {key: value for key, value in config.items() if value}
        return {"contents": messages, **({"config": config} if config else {})}


def _key(holder: Json, camel_case: str) -> str:
    """The spelling under which the holder has a value, or "" when it has none."""
    if holder.get(camel_case) is not None:
        return camel_case
    return _SNAKE_CASE[camel_case] if holder.get(_SNAKE_CASE[camel_case]) is not None else ""


def _signature_size(part: Json) -> int:
    """The length of its signature as base64. Gemini bills the thinking that a signature holds."""
    signature = part.get("thoughtSignature") or part.get("thought_signature")
    if isinstance(signature, bytes):
        return (len(signature) + 2) // 3 * 4
    return len(signature) if isinstance(signature, str) and signature != UNSIGNED else 0


def _read_media(inner: Json, raw: Json) -> Media:
    mime, data = optional(inner, _key(inner, "mimeType")), inner.get("data")
    url, name = optional(inner, _key(inner, "fileUri")), optional(inner, _key(inner, "displayName"))
    data = data if isinstance(data, str | bytes) else None
    return Media(links.kind_of(mime), mime, data, url, name, raw)


def _written(part: Part) -> Json:
    if type(part) is Result:
        return _result(part)
    if part.raw:
        return part.raw
    if type(part) is Call:
        call = {"name": part.name, "args": base.arguments_object(part)}
        return {"functionCall": {"id": part.id, **call} if part.id else call}
    if type(part) is Media and (mime := links.mime_of(part)):
        if part.data:
            return {"inlineData": {"mimeType": mime, "data": links.base64_of(part)}}
        if link := links.link_of(part):
            return {"fileData": {"mimeType": mime, "fileUri": link}}
    return {"text": base.as_words(part)}


def _result(result: Result) -> Json:
    raw = result.raw or {}
    key = _key(raw, "functionResponse") or "functionResponse"
    inner = {**raw.get(key, {"id": result.id} if result.id else {}), "name": result.name}
    # The server takes "$ref", as in a JSON schema, for the name of one of the response's parts.
    has_false_reference = not inner.get("parts") and '"$ref":' in as_text(inner.get("response"))
    if result.edited or not raw or has_false_reference:
        blocks = [_written(p) if type(p) is Media else {} for p in result.content]
        media = [block for block in blocks if "inlineData" in block]
        words = [
            base.as_words(part)
            for part, block in zip(result.content, blocks, strict=True)
            if "inlineData" not in block
        ]
        text = "\n".join(words) or base.NO_OUTPUT
        inner = base.without(inner, "parts") | ({"parts": media} if media else {})
        inner["response"] = {"error" if result.failed else "output": text}
    return {**raw, key: inner}
