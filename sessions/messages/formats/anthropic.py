"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from sessions.messages.codec import as_text, plain
from sessions.messages.formats import base, links
from sessions.messages.formats.anthropic_cache import blocks_of, place_markers, within_marker_limit
from sessions.messages.formats.base import Format, Malformed, Reading, field, optional
from sessions.messages.parts import (
    COMPACTION,
    FAILED_COMPACTION,
    OUTPUT_CONFIG,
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

_ROLES: dict[str | None, Role] = {"system": "system", "user": "user", "assistant": "assistant"}
_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")
_SYSTEM_FIELDS = ("clear_at", OUTPUT_CONFIG)
_TOOL_CHANGES = ("tool_addition", "tool_removal")
_DECLINED = ("thinking", "redacted_thinking", "connector_text", "tool_use")


class Anthropic(Format):
    name = "anthropic"
    roles = _ROLES
    merges_results = True
    lists_system = False
    repeats_ids = False
    takes_late_results = True
    ignores_before_compaction = True

    def read(self, payload: Json) -> Reading:
        role = base.role_of(payload, _ROLES)
        base.refuse_keys(payload, "parts", "tool_calls", "function_call")
        content = payload.get("content")
        if role == "system" and (config := payload.get("output_config")):
            role, parts = self.read({"role": role, "content": content or []})
            return role, (*parts, Opaque(OUTPUT_CONFIG, as_text(config)))
        if type(content) is str:
            return role, (Text(content),)
        blocks = base.objects(content, "content")
        parts = tuple(
            [part for block in _after_fallback(blocks) if (part := self._part(block, role))]
        )
        return "tool" if any(type(part) is Result for part in parts) else role, parts

    def _part(self, raw: Json, role: Role) -> Part | None:
        match kind := base.type_of(raw, "anthropic"):
            case "text":
                return Text(field(raw, "text", str), raw)
            case "image" | "document":
                return _read_media(raw)
            case "tool_result" if role == "user":
                content = raw.get("content") or ""
                inner = (
                    [Text(content)]
                    if type(content) is str
                    else [self._part(block, "tool") for block in base.objects(content, "content")]
                )
                id, status = field(raw, "tool_use_id", str), raw.get("status")
                failed = bool(raw.get("is_error")) or status == "failed"
                parts = tuple(filter(None, inner))
                return Result(id, parts, failed=failed, raw=raw, running=status == "running")
            case "tool_use" if role == "assistant":
                return self.read_call(raw)
            case "thinking" if role == "assistant":
                # A stream that was cut short leaves thinking unsigned, which can't be sent.
                text = field(raw, "thinking", str, "")
                encrypted = 0 if text else len(optional(raw, "signature") or "")
                return (
                    Reasoning(text, encrypted, raw, signed=True) if raw.get("signature") else None
                )
            case "redacted_thinking" if role == "assistant":
                return Reasoning("", len(optional(raw, "data") or ""), raw, signed=True)
            case "tool_result" | "tool_use" | "thinking" | "redacted_thinking":
                raise Malformed(f"a {kind} block can't stand in a {role} message")
            case "compaction":
                text = optional(raw, "content") or ""  # without any, it failed and has no effect
                return Opaque(COMPACTION if text else FAILED_COMPACTION, text, raw=raw)
            case "server_tool_use" | "mcp_tool_use" if role == "assistant":
                return base.opaque(kind, raw, opens=optional(raw, "id") or "")
        closes = optional(raw, "tool_use_id") if role == "assistant" else None
        return base.opaque(kind, raw, closes=closes or "")

    def read_call(self, raw: Json) -> Call:
        arguments = as_text(field(raw, "input", dict, {}))
        return Call(field(raw, "id", str, ""), field(raw, "name", str), arguments, raw)

    def accepts_id(self, call: Call) -> bool:
        return _CALL_ID.fullmatch(call.id) is not None

    def write(self, role: Role, parts: Sequence[Part], original: Json | None) -> list[Json]:
        role = "user" if role == "tool" else role
        if role == "system" and original:
            parts = [part for part in parts if part.raw or type(part) is not Opaque]
        content = base.only_text(parts) or [_block(role, part) for part in parts]
        message: Json = {"role": role, "content": content}
        if role == "system" and original:
            message |= {key: original[key] for key in _SYSTEM_FIELDS if key in original}
            if not (parts or "content" in original):
                del message["content"]
        return [message]

    def mend_call(self, call: Call) -> Call:
        name = base.valid_name(call.name, 128)
        return call if name == call.name else replace(call, name=name)

    def close_hosted(self, call: Opaque) -> Json:
        block: Json = {"type": "mcp_tool_result", "is_error": True, "content": base.INTERRUPTED}
        if call.type == "server_tool_use":
            name = str((call.raw or {}).get("name")).partition("_tool_")[0]  # tool_search_tool_bm25
            error = {"type": f"{name}_tool_result_error", "error_code": "unavailable"}
            block = {"type": f"{name}_tool_result", "content": error}
        return {"role": "assistant", "content": [{**block, "tool_use_id": call.opens}]}

    def settings(self, payload: Json) -> set[str]:
        content = payload.get("content")
        blocks = map(plain, content) if isinstance(content, list) else ()
        found = {
            f"{block['type']} {as_text(block.get('tool'))}"
            for block in blocks
            if isinstance(block, dict) and block.get("type") in _TOOL_CHANGES
        }
        return found | {OUTPUT_CONFIG} if payload.get(OUTPUT_CONFIG) else found

    def is_temporary(self, payload: Json) -> bool:
        return payload.get("clear_at") == "next_user_message"

    def request(self, prompt: list[Json], messages: list[Json], tools: list[Any]) -> Json:
        request: Json = {"messages": messages}
        contents = [message["content"] for message in prompt if message.get("content")]
        if not all(isinstance(content, str) for content in contents):
            blocks = [block for each in contents for block in blocks_of(each)]
            request["system"] = [_system_block(block) for block in blocks]
        elif contents:
            request["system"] = "\n\n".join(contents)
        request |= {"tools": tools} if tools else {}
        return within_marker_limit(request)

    def mark_cache(self, request: Json, summary: int | None, quotation: int | None) -> None:
        place_markers(request, summary, quotation)


def _system_block(block: Json) -> Json:
    if block["type"] == "text":
        return block
    return {"type": "text", "text": base.as_words(base.opaque(block["type"], block))}


def _after_fallback(blocks: list[Json]) -> list[Json]:
    """A model that declined part-way leaves thinking and calls that must not be sent back."""
    ends = [at for at, block in enumerate(blocks) if block.get("type") == "fallback"]
    if not ends:
        return blocks
    answered = [block.get("tool_use_id") for block in blocks]
    earlier = [
        block
        for block in blocks[: ends[-1]]
        if block.get("type") not in _DECLINED
        and (block.get("type") != "server_tool_use" or block.get("id") in answered)
    ]
    return earlier + blocks[ends[-1] :]


def _read_media(raw: Json) -> Part:
    source = field(raw, "source", dict)
    if source.get("type") in ("text", "content"):
        inner = base.opaque(raw["type"], {"content": source.get("content")})
        return Opaque(raw["type"], optional(source, "data") or inner.text, 0, raw, inner.media)
    is_image = raw["type"] == "image"
    mime = optional(source, "media_type") or (None if is_image else links.PDF)
    data, url = optional(source, "data"), optional(source, "url")
    data = data or ("" if source.get("type") == "base64" else None)
    return Media("image" if is_image else "file", mime, data, url, optional(raw, "title"), raw)


def _block(role: Role, part: Part) -> Json:
    match part:
        case Call():
            if part.raw:
                asked = {"name": part.name, "input": part.raw.get("input") or {}}
                return {**part.raw, "id": part.id, **asked}
            arguments = base.arguments_object(part)
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
        case Result():
            return _result(part)
        case Media():
            is_readable = not part.data or part.mime in (*links.IMAGE_TYPES, links.PDF)
            if role == "user" and is_readable and (block := part.raw or _media(part)):
                return block
        case Text() if part.raw:
            refused = ("parsed_output",) if role == "assistant" else ("parsed_output", "citations")
            return base.without(part.raw, *refused)
        case _ if part.raw and (role == "user" or part.raw["type"] != "document"):
            return part.raw
    return {"type": "text", "text": base.as_words(part)}


def _result(result: Result) -> Json:
    block = {"type": "tool_result", **(result.raw or {}), "tool_use_id": result.id}
    if "status" in block:  # the two can't be sent together
        block.pop("is_error", None)
        block["status"] = "failed" if result.failed else block["status"]
    is_bare = result.raw and not result.edited and block.get("content") in (None, "", [])
    if is_bare and not result.failed:  # a failure must say something
        return block
    parts = [part for part in result.content if not is_blank(part)] or [Text(base.NO_OUTPUT)]
    block["content"] = base.only_text(parts) or [_block("user", part) for part in parts]
    return block | {"is_error": True} if result.failed and "status" not in block else block


def _media(media: Media) -> Json | None:
    mime = links.mime_of(media)
    if not (links.is_image(media) or (mime == links.PDF and links.link_of(media))):
        return None
    source: Json = {"type": "url", "url": media.url}
    if media.data:
        source = {"type": "base64", "media_type": mime, "data": links.base64_of(media)}
    return {"type": "image" if media.kind == "image" else "document", "source": source}
