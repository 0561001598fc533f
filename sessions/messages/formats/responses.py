"""OpenAI's Responses API, in which one reply is several items."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from sessions.messages.codec import as_text, plain
from sessions.messages.formats import base
from sessions.messages.formats.base import Format, Malformed, Reading, field, optional
from sessions.messages.formats.responses_calls import (
    CALLS,
    OUTPUTS,
    id_key,
    read_result,
    written_call,
    written_output,
)
from sessions.messages.formats.responses_content import read_content, written_content, written_part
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
# These are the application's to answer only where their `execution` says so.
_EITHER_SIDE = ("tool_search", "video_")
_DIRECTIVES = ("configuration_update", "compaction_trigger")
_PLAIN_CALL_KEYS = {"type", "id", "call_id", "name", "arguments", "status"}
_PLAIN_OUTPUT_KEYS = {"type", "id", "call_id", "output", "status"}
ID_PREFIXES = {"message": "msg", "function_call": "fc", "reasoning": "rs"}  # OpenAI's own
AGENTS_PLACEHOLDER_ID = "__fake_id__"  # the Agents SDK's, on an item that another API produced


class Responses(Format):
    name = "responses"
    roles = _ROLES
    takes_late_results = True
    repeats_item_ids = False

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
            encrypted = len(optional(payload, "encrypted_content") or "")
            return "assistant", (Reasoning(text, encrypted, payload),)
        if kind in CALLS or kind in OUTPUTS:
            if not kind.startswith(_EITHER_SIDE) or payload.get("execution") == "client":
                if kind in CALLS:
                    return "assistant", (self.read_call(payload),)
                return "tool", (read_result(kind, payload),)
        elif kind == "text" or kind in base.FOREIGN_PARTS["responses"] - {"compaction"}:
            raise Malformed(f"it is a part of type {kind!r}, not an item")
        role = _ROLES.get(optional(payload, "role") or "", "assistant")
        return "system" if kind in _DIRECTIVES else role, (_hosted(kind, payload),)

    def read_call(self, raw: Json) -> Call:
        kind = field(raw, "type", str)
        if kind not in CALLS:
            raise Malformed("it is not a tool call")
        id = field(raw, id_key(kind), str, "")
        if kind in ("function_call", "custom_tool_call", "mcp_approval_request"):
            name, arguments = field(raw, "name", str), field(raw, CALLS[kind], str)
            return Call(id, name, arguments, raw, is_async=raw.get("async") is True)
        if not CALLS[kind]:
            return Call(id, kind.removesuffix("_call"), base.opaque(kind, raw).text, raw)
        asked = raw.get(CALLS[kind]) or {"actions": raw.get("actions")}
        return Call(id, kind.removesuffix("_call"), as_text(asked), raw)

    def needs_no_repair(self, payload: Json, parts: Sequence[Part]) -> bool:
        match payload.get("type", "message"), *parts:
            case "function_call", Call(name=name) as call:
                is_whole = bool(name) and self.accepts_id(call) and self.mend_call(call) is call
                return is_whole and _PLAIN_CALL_KEYS.issuperset(payload)
            case "function_call_output", Result(id=id) if type(payload["output"]) is str:
                return id == payload.get("call_id") != "" and _PLAIN_OUTPUT_KEYS.issuperset(payload)
            case "message", Text(raw=raw) as text if not is_blank(text):
                return raw is None or written_part(_ROLES[payload["role"]], text) is raw
        return False

    def accepts_id(self, call: Call) -> bool:
        return 0 < len(call.id) <= 64

    def write(self, role: Role, parts: Sequence[Part], original: Json | None) -> list[Json]:
        if original and original.get("role") and original.get("type") in (None, "message"):
            return [{**original, "content": written_content(role, parts)}]
        items: list[Json] = []
        said: list[Part] = []
        for part in parts:
            if type(part) is Call:
                items.append(written_call(part))
            elif type(part) is Result:
                items.append(written_output(part))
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
            return [*items, {"role": "user", "content": written_content("user", said)}]
        return [{"role": role, "content": written_content(role, said)}, *items]

    def mend_call(self, call: Call) -> Call:
        kind = call.raw["type"] if call.raw else "function_call"
        if kind not in ("function_call", "custom_tool_call"):
            return call
        name = base.valid_name(call.name, 128)
        arguments = base.valid_arguments(call) if kind == "function_call" else call.arguments
        if (name, arguments) == (call.name, call.arguments):
            return call
        raw = call.raw and {**call.raw, "name": name, CALLS[kind]: arguments}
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
        items = list(filter(None, map(_without_agents_fields, messages)))
        return {"input": items, **({"tools": tools} if tools else {})}


def _without_agents_fields(item: Json) -> Json | None:
    """The Agents SDK needs these back for other APIs' models, so only the request loses them."""
    is_placeholder = item.get("id") == AGENTS_PLACEHOLDER_ID
    if not (is_placeholder or "provider_data" in item):
        return item
    if item.get("type") == "reasoning" and (is_placeholder or item["provider_data"]):
        return None
    return base.without(item, "provider_data", *["id"] * is_placeholder)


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
    if id_key(kind) == "id" or kind in ("program", "program_output"):  # its calls refer to it
        return item
    return base.without(item, "id") if kind in ("message", "compaction", *CALLS) else None


def _message(payload: Json) -> Reading:
    role, parts = base.role_of(payload, _ROLES), read_content(payload.get("content"), "content")
    # A system message is taken as the other formats write it.
    for part in parts:
        if part.raw and part.raw["type"] == "text" and role != "system":
            raise Malformed("it has a part of type 'text'")
    return role, parts
