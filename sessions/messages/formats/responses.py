"""OpenAI's Responses API, in which one reply is several items."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from sessions.messages.codec import as_text, plain
from sessions.messages.formats import base
from sessions.messages.formats.base import Format, Malformed, Reading, field, optional
from sessions.messages.parts import (
    Call,
    Json,
    Media,
    Opaque,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
    is_blank,
)

_ROLES: dict[str | None, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
# The calls that the application must answer, and the field that holds what each asks for.
_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "computer_call": "action",
    "local_shell_call": "action",
    "shell_call": "action",
    "apply_patch_call": "operation",
    "tool_search_call": "arguments",
    "mcp_approval_request": "arguments",
    "video_metadata_call": "",
    "video_read_call": "",
}
# These are the application's to answer only where their `execution` says so.
_EITHER_SIDE = ("tool_search", "video_")
_DIRECTIVES = ("configuration_update", "compaction_trigger")
_PLAIN_CALL_KEYS = {"type", "id", "call_id", "name", "arguments", "status"}
_PLAIN_OUTPUT_KEYS = {"type", "id", "call_id", "output", "status"}
_OUTPUT_OF = {call: f"{call}_output" for call in _CALLS} | {
    "tool_search_call": "tool_search_output",
    "mcp_approval_request": "mcp_approval_response",
}
_OUTPUTS = set(_OUTPUT_OF.values())
_ID_KEYS = {"mcp_approval_request": "id", "mcp_approval_response": "approval_request_id"}
_BLANK_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2"
    "FAAAAABJRU5ErkJggg=="
)


class Responses(Format):
    name = "responses"
    roles = _ROLES
    takes_late_results = True

    def read(self, payload: Json) -> Reading:
        if len(payload) == 2 and "role" in payload and "content" in payload:
            return _message(payload)
        base.refuse_keys(payload, "parts", "tool_calls", "stop_reason", "choices", "object")
        base.refuse_keys(payload, "additional_kwargs")  # LangChain's messages have a type too
        is_reference = len(payload) == 1 and "id" in payload
        kind = field(payload, "type", str, "item_reference" if is_reference else "message")
        if kind == "message":
            return _message(payload)
        if kind == "reasoning":
            blocks = [*field(payload, "summary", list, []), *field(payload, "content", list, [])]
            text = "\n".join(optional(b, "text") or "" for b in base.objects(blocks, "summary"))
            sealed = len(optional(payload, "encrypted_content") or "")
            return "assistant", (Reasoning(text, sealed, payload),)
        if kind in _CALLS or kind in _OUTPUTS:
            if not kind.startswith(_EITHER_SIDE) or payload.get("execution") == "client":
                if kind in _CALLS:
                    return "assistant", (self.read_call(payload),)
                return "tool", (_result(kind, payload),)
        elif kind == "text" or kind in base.FOREIGN_PARTS["responses"] - {"compaction"}:
            raise Malformed(f"it is a part of type {kind!r}, not an item")
        role = _ROLES.get(optional(payload, "role") or "", "assistant")
        return "system" if kind in _DIRECTIVES else role, (_hosted(kind, payload),)

    def read_call(self, raw: Json) -> Call:
        kind = field(raw, "type", str)
        if kind not in _CALLS:
            raise Malformed("it is not a tool call")
        id = field(raw, _id_key(kind), str, "")
        if kind in ("function_call", "custom_tool_call", "mcp_approval_request"):
            name, arguments = field(raw, "name", str), field(raw, _CALLS[kind], str)
            return Call(id, name, arguments, raw, is_async=raw.get("async") is True)
        if not _CALLS[kind]:
            return Call(id, kind.removesuffix("_call"), base.opaque(kind, raw).text, raw)
        asked = raw.get(_CALLS[kind]) or {"actions": raw.get("actions")}
        return Call(id, kind.removesuffix("_call"), as_text(asked), raw)

    def is_sound(self, payload: Json, parts: Sequence[Part]) -> bool:
        match payload.get("type", "message"), *parts:
            case "function_call", Call(name=name) as call:
                is_whole = bool(name) and self.accepts_id(call) and self.mend_call(call) is call
                return is_whole and _PLAIN_CALL_KEYS.issuperset(payload)
            case "function_call_output", Result(id=id) if type(payload["output"]) is str:
                return id == payload.get("call_id") != "" and _PLAIN_OUTPUT_KEYS.issuperset(payload)
            case "message", Text(raw=raw) as text if not is_blank(text):
                return raw is None or _block(_ROLES[payload["role"]], text) is raw
        return False

    def accepts_id(self, call: Call) -> bool:
        return 0 < len(call.id) <= 64

    def write(self, role: Role, parts: Sequence[Part], original: Json | None) -> list[Json]:
        if original and original.get("role") and original.get("type") in (None, "message"):
            return [{**original, "content": _written(role, parts)}]
        items: list[Json] = []
        said: list[Part] = []
        for part in parts:
            if type(part) is Call:
                items.append(_call(part))
            elif type(part) is Result:
                items.append(_output(part))
            elif type(part) is Reasoning and original:
                items.append(base.without(original, "status"))
            elif type(part) is Opaque and original:
                items.append(part.raw or original)
            else:
                said.append(part)
        items = [base.without(item, "created_by") for item in items]  # only an output has it
        if not said:
            return items
        if role == "tool":
            return [*items, {"role": "user", "content": _written("user", said)}]
        return [{"role": role, "content": _written(role, said)}, *items]

    def mend_call(self, call: Call) -> Call:
        kind = call.raw["type"] if call.raw else "function_call"
        if kind not in ("function_call", "custom_tool_call"):
            return call
        name = base.valid_name(call.name, 128)
        arguments = base.valid_arguments(call) if kind == "function_call" else call.arguments
        if (name, arguments) == (call.name, call.arguments):
            return call
        raw = call.raw and {**call.raw, "name": name, _CALLS[kind]: arguments}
        return replace(call, name=name, arguments=arguments, raw=raw)

    def close_hosted(self, call: Opaque) -> Json:
        ids = {"id": f"{(call.raw or {}).get('id')}_closed", "call_id": call.opens}
        return {"type": "program_output", **ids, "result": base.INTERRUPTED, "status": "incomplete"}

    def settings(self, payload: Json) -> set[str]:
        if payload.get("type") == "additional_tools":
            return {f"additional_tools {as_text(payload.get('tools'))}"}
        if payload.get("type") != "configuration_update":
            return set()
        # Each change of tools builds on those before it, so only an equal one replaces it.
        found = {f"tools {as_text(plain(tools))}"} if (tools := payload.get("tools")) else set()
        for key in ("reasoning", "text"):
            if isinstance(inner := plain(payload.get(key)), dict):
                found.update(f"{key} {name}" for name in inner)
        return found

    def is_temporary(self, payload: Json) -> bool:
        return payload.get("type") == "compaction_trigger"

    def mend_reply(self, payloads: list[Json], *, is_whole: bool) -> Sequence[Json | None]:
        """Reasoning and the ids of the items after it are kept together or removed together."""
        mended: list[Json | None] = []
        is_broken = not is_whole
        for is_reasoning, run in groupby(payloads, lambda item: item.get("type") == "reasoning"):
            items = list(run)
            if is_reasoning:
                follower = payloads[len(mended) + len(items)]
                is_stored = any(str(item.get("id")).startswith("rs_") for item in items)
                is_broken = not is_whole or (is_stored and not follower.get("id"))
            mended += map(_without_id, items) if is_broken else items
        return mended

    def request(self, prompt: list[Json], messages: list[Json], tools: list[Any]) -> Json:
        return {"input": messages, **({"tools": tools} if tools else {})}


def _hosted(kind: str, payload: Json) -> Opaque:
    if kind == "image_generation_call" and (data := optional(payload, "result")):
        image = Media("image", f"image/{optional(payload, 'output_format') or 'png'}", data)
        return replace(
            base.opaque(kind, {**payload, "result": image.note}), raw=payload, media=(image,)
        )
    id = optional(payload, "call_id") or ""
    opens, closes = id if kind == "program" else "", id if kind == "program_output" else ""
    return base.opaque(kind, payload, opens=opens, closes=closes)


def _without_id(item: Json) -> Json | None:
    """None for an item that is nothing without it."""
    kind = item.get("type") or "message"
    if _id_key(kind) == "id" or kind in ("program", "program_output"):  # its calls refer to it
        return item
    return base.without(item, "id") if kind in ("message", "compaction", *_CALLS) else None


def _id_key(kind: str) -> str:
    """The field by which a call and its result are paired."""
    return _ID_KEYS.get(kind, "call_id")


def _message(payload: Json) -> Reading:
    role, parts = base.role_of(payload, _ROLES), _content(payload.get("content"), "content")
    # A system message is taken as the other formats write it.
    for part in parts:
        if part.raw and part.raw["type"] == "text" and role != "system":
            raise Malformed("it has a part of type 'text'")
    return role, parts


def _content(content: object, key: str) -> tuple[Part, ...]:
    if type(content) is str:
        return (Text(content),)
    return tuple(map(_part, base.objects(content, key)))


def _part(raw: Json) -> Part:
    match kind := base.type_of(raw, "responses"):
        case "input_text" | "output_text" | "text":
            return Text(field(raw, "text", str), raw)
        case "refusal":
            return Text(field(raw, kind, str), raw)
        case "input_image" | "computer_screenshot":
            return base.linked(
                "image", optional(raw, "image_url"), raw, None, optional(raw, "detail")
            )
        case "input_file":
            data, name = optional(raw, "file_data"), optional(raw, "filename")
            if data and not data.startswith("data:"):
                return Media("file", None, data, name=name, raw=raw)
            return base.linked("file", data or optional(raw, "file_url"), raw, name)
        case "input_audio":
            if link := optional(raw, "audio_url"):
                return base.linked("audio", link, raw)
            audio = field(raw, kind, dict, raw)
            return Media("audio", f"audio/{audio.get('format')}", optional(audio, "data"), raw=raw)
        case "thinking":
            raise Malformed("it has a part of type 'thinking'")
    return base.opaque(kind, raw)


def _result(kind: str, payload: Json) -> Result:
    content: tuple[Part, ...]
    if kind in ("function_call_output", "custom_tool_call_output"):
        content = _content(payload.get("output"), "output")
    elif kind == "computer_call_output":
        content = (_part(field(payload, "output", dict)),)
    elif kind == "mcp_approval_response":
        content = (Text("Approved." if payload.get("approve") else "Not approved."),)
    elif kind == "video_read_call_output" and isinstance(payload.get("output"), dict):
        content = (base.opaque("video", payload["output"]),)
    else:
        output = payload.get("output", payload.get("tools"))
        content = (Text(output if isinstance(output, str) else as_text(output)),)
    id = optional(payload, _id_key(kind)) or optional(payload, "id") or ""
    return Result(id, content, raw=payload)


def _written(role: Role, parts: Sequence[Part]) -> str | list[Json]:
    if (text := base.only_text(parts)) is not None:
        return text
    if role == "assistant" and all(part.raw is None for part in parts):
        return "\n\n".join(map(base.as_words, parts))
    return [_block(role, part) for part in parts]


def _block(role: Role, part: Part) -> Json:
    text_types = ("output_text", "refusal") if role == "assistant" else ("input_text",)
    if type(part) is Media:
        if role != "assistant" and (block := part.raw or _media(part)):
            return block
    elif part.raw and (type(part) is Opaque or part.raw["type"] in text_types):
        return base.without(part.raw, "parsed")
    block = {"type": text_types[0], "text": base.as_words(part)}
    return {**block, "annotations": []} if role == "assistant" else block


def _media(media: Media) -> Json | None:
    if base.is_image(media):
        detail = media.detail or "auto"
        return {"type": "input_image", "image_url": base.link_of(media), "detail": detail}
    if base.mime_of(media) != base.PDF or not (link := base.link_of(media)):
        return None
    if media.data:
        return {"type": "input_file", "filename": media.name or "document.pdf", "file_data": link}
    return {"type": "input_file", "file_url": link}


def _call(call: Call) -> Json:
    if call.raw:
        return {**base.without(call.raw, "parsed_arguments"), _id_key(call.raw["type"]): call.id}
    asked = {"name": call.name, "arguments": call.arguments}
    return {"type": "function_call", "call_id": call.id, **asked}


def _output(result: Result) -> Json:
    raw = result.raw or {}
    called = result.call.raw["type"] if result.call and result.call.raw else "function_call"
    kind = raw.get("type") or _OUTPUT_OF[called]
    if (called in _ID_KEYS or kind in _ID_KEYS) and kind != _OUTPUT_OF[called]:
        raw, kind = {}, _OUTPUT_OF[called]  # approvals and outputs can't stand in for each other
    item = {**raw, "type": kind, _id_key(kind): result.id}
    if raw and not result.edited:
        return raw if raw.get(_id_key(kind), raw.get("id")) == result.id else item
    parts = result.content or (Text(base.NO_OUTPUT),)
    text = "\n".join(map(base.as_words, parts))
    match kind:
        case "mcp_approval_response":
            return {"approve": False} | item
        case "tool_search_output":
            return item | {"execution": "client", "status": "completed", "tools": []}
        case "computer_call_output":
            return item | {"output": {"type": "computer_screenshot", "image_url": _BLANK_SCREEN}}
        case "shell_call_output":
            outcome = {"type": "exit", "exit_code": int(result.failed)}
            return item | {"output": [{"stdout": text, "stderr": "", "outcome": outcome}]}
        case "apply_patch_call_output":
            return {"status": "failed" if result.failed else "completed"} | item | {"output": text}
        case "video_metadata_call_output" | "video_read_call_output":
            done = {"status": "completed"} if kind == "video_read_call_output" else {}
            return {"execution": "client", **done} | item | {"output": text}
        case "local_shell_call_output":
            return {"id": result.id} | item | {"output": text}
    if any(type(part) is Media for part in parts):
        return item | {"output": _written("user", parts)}
    return item | {"output": f"Error: {text}" if result.failed else text}
