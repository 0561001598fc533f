"""Anthropic's Messages API."""

import re
from itertools import groupby

CALL_ID = re.compile(r"[A-Za-z0-9_-]+")
NO_SYSTEM_ROLE = re.compile(r"claude-(3|haiku-4|sonnet-4|sonnet-5$|opus-4-[0-7])")
IMAGE_TYPES = {"image/jpeg", "image/png", "image/gif", "image/webp"}
FIELDS = {
    "text": {"text", "citations"},
    "image": {"source", "transformations"},
    "tool_use": {"id", "name", "input", "caller", "toolset_name"},
    "tool_result": {"tool_use_id", "content", "is_error", "status", "toolset_name"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}
ONLY_FROM = {
    "tool_use": "assistant",
    "thinking": "assistant",
    "redacted_thinking": "assistant",
    "tool_result": "user",
    "document": "user",
    "image": "user",
}
# New block types keep appearing, so only those of other providers count as unknown.
FOREIGN = {"image_url", "input_audio", "audio", "file", "refusal", "reasoning", "output_text"}
FOREIGN |= {"input_text", "input_image", "input_file", "function_call", "function_call_output"}


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _turns(request):
    """(role, blocks) pairs, with same-role neighbours merged as the server does."""
    return [
        (role, [block for message in run for block in _blocks(message.get("content", []))])
        for role, run in groupby(request["messages"], key=lambda message: message["role"])
    ]


def _values(blocks, kind, key):
    return [block[key] for block in blocks if block["type"] == kind]


def rejections(request):
    system = _blocks(request.get("system") or [])
    if any(block["type"] != "text" for block in system):
        yield "system holds more than text"
    if not isinstance(request.get("system"), str):
        yield from (f"system: {fault}" for block in system for fault in _block("system", block))
    for at, message in enumerate(request["messages"]):
        yield from (f"{at}: {fault}" for fault in _message(message))
    turns = _turns(request)
    yield from _system_turns(turns, request.get("model", ""))
    yield from _pairing(turns)
    yield from _server_tools(turns)
    yield from _open_loop(request, turns)
    marked = [request, *system, *(request.get("tools") or [])]
    for block in (block for _, blocks in turns for block in blocks):
        marked += [block, *_inner(block)]
    if sum(bool(holder.get("cache_control")) for holder in marked) > 4:
        yield "more than 4 cache markers"


def _inner(block):
    content = block.get("content") if block["type"] == "tool_result" else None
    return content if isinstance(content, list) else []


def _message(message):
    if message["role"] not in ("user", "assistant", "system"):
        yield "unknown role"
    fields = {"role", "content"} | (
        {"clear_at", "output_config"} if message["role"] == "system" else set()
    )
    yield from (f"unknown field {name}" for name in message.keys() - fields)
    if not message.get("content"):
        yield from () if message.get("output_config") else ["empty content"]
        return
    for block in _blocks(message["content"]):
        yield from _block(message["role"], block)


def _block(role, block):
    kind = block["type"]
    if kind in FOREIGN or ONLY_FROM.get(kind, role) != role:
        yield f"{kind} block in a {role} message"
    if kind in FIELDS:
        unknown = block.keys() - FIELDS[kind] - {"type", "cache_control"}
        yield from (f"unknown field {name}" for name in unknown)
    if kind == "text" and not block["text"].strip():
        yield "blank text"
    if kind == "text" and role == "user" and block.get("citations"):
        yield "citations on user text"
    if kind == "image" and block["source"].get("media_type", "image/png") not in IMAGE_TYPES:
        yield "unsupported image type"
    encoded = kind == "document" and block["source"]["type"] == "base64"
    if encoded and block["source"]["media_type"] != "application/pdf":
        yield "document that is no PDF"
    if kind == "thinking" and not block.get("signature"):
        yield "thinking without a signature"
    if kind in ("thinking", "redacted_thinking") and block.get("cache_control"):
        yield "cache marker on thinking"
    if kind == "tool_use" and not CALL_ID.fullmatch(block["id"]):
        yield "call id has forbidden characters"
    if kind == "tool_use" and not (block["name"] and isinstance(block["input"], dict)):
        yield "call without a name, or input is not an object"
    if block.get("is_error") and kind == "tool_result":
        if "status" in block:
            yield "status beside is_error"
        if not block.get("content") or any(each["type"] != "text" for each in _inner(block)):
            yield "failure that is empty, or more than text"
    for inner in _inner(block):
        yield from _block(role, inner)


def _system_turns(turns, model):
    roles = [None, *(role for role, _ in turns), "assistant"]
    for before, role, after in zip(roles, roles[1:], roles[2:], strict=False):
        if role == "system" and NO_SYSTEM_ROLE.match(model):
            yield "system role on a model without it"
        elif role == "system" and (before, after) != ("user", "assistant"):
            yield "system message that is not between the user and the assistant"


def _pairing(turns):
    waiting, running = [], set()
    for at, (_, blocks) in enumerate([*turns, ("user", [])]):
        results = _values(blocks, "tool_result", "tool_use_id")
        for block in (block for block in blocks if block["type"] == "tool_result"):
            id = block["tool_use_id"]
            is_first = id in waiting and results.count(id) == 1
            if not (
                is_first or id in running or (block.get("status") == "running" and id in waiting)
            ):
                yield f"turn {at}: result with no call before it"
            (running.add if block.get("status") == "running" else running.discard)(id)
        if set(waiting) - set(results):
            yield f"turn {at}: call with no result"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield f"turn {at}: text ahead of a result"
        waiting = _values(blocks, "tool_use", "id")
        if len(set(waiting)) < len(waiting):
            yield f"turn {at}: repeated call id"


def _server_tools(turns):
    """A server tool's call stays open only while the user's turns hold nothing but results."""
    running = set()
    for role, blocks in turns:
        if running and role != "assistant" and any(b["type"] != "tool_result" for b in blocks):
            yield "server tool call with no result"
        for block in blocks if role == "assistant" else ():
            if (caller := (block.get("caller") or {}).get("tool_id")) and caller not in running:
                yield "call from code that is not running"
            if block["type"] in ("server_tool_use", "mcp_tool_use"):
                running.add(block["id"])
            elif "tool_use_id" in block:
                if block["tool_use_id"] not in running:
                    yield "server tool result with no call"
                running.discard(block["tool_use_id"])


def _open_loop(request, turns):
    """With manual thinking, the reply that began an open tool loop must begin with its thinking."""
    if (request.get("thinking") or {}).get("type") != "enabled":
        return
    opening = None
    for role, blocks in turns:
        if role == "user" and not _values(blocks, "tool_result", "type"):
            opening = None
        elif role == "assistant" and opening is None:
            opening = blocks
    is_open = opening and turns[-1][0] == "user"
    if is_open and opening[0]["type"] not in ("thinking", "redacted_thinking"):
        yield "open tool loop without its thinking"


def common_rules(request):
    turns = _turns(request)
    if turns and turns[0][0] != "user":
        yield "does not open with the user"
    calls = [id for _, blocks in turns for id in _values(blocks, "tool_use", "id")]
    if len(set(calls)) < len(calls):
        yield "repeated call id"
    results = [block for _, blocks in turns for block in blocks if block["type"] == "tool_result"]
    if [result["tool_use_id"] for result in results] != calls:
        yield "results out of call order"
    for result in results:
        content = result.get("content")
        if not (content.strip() if isinstance(content, str) else content):
            yield "blank text in a result"


def ending(request):
    turns = _turns(request)
    if not turns:
        yield "no messages"
    elif turns[-1][0] == "assistant" and not _values(turns[-1][1], "server_tool_use", "id"):
        yield "ends with the model"
