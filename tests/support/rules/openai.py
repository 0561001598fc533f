"""Chat Completions."""

import json
import re

SYSTEM = ("system", "developer")
PARTS = {
    "system": {"text"},
    "developer": {"text"},
    "user": {"text", "image_url", "input_audio", "file"},
    "assistant": {"text", "refusal"},
    "tool": {"text"},
    "function": set(),
}


def rejections(request):
    waiting = []
    for at, message in enumerate(request["messages"]):
        role = message.get("role")
        if role not in PARTS:
            yield f"{at}: unknown role"
            continue
        yield from (f"{at}: {fault}" for fault in _content(message))
        if role == "tool":
            if message.get("tool_call_id") in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                yield f"{at}: result with no call before it"
            continue
        if waiting:
            yield f"{at}: call with no result"
        calls = message.get("tool_calls") or []
        if calls and role != "assistant":
            yield f"{at}: calls outside an assistant message"
        yield from (f"{at}: {fault}" for call in calls for fault in _call(call))
        if len(calls) > 128:
            yield f"{at}: more than 128 calls"
        waiting = [call["id"] for call in calls]
        if len(set(waiting)) < len(waiting):
            yield f"{at}: repeated call id"
        if re.search(r"[\s<|\\/>]", message.get("name") or ""):
            yield f"{at}: name has forbidden characters"
    if waiting:
        yield "end: call with no result"


def _content(message):
    role, content = message["role"], message.get("content")
    if message.get("tool_calls") == []:
        yield "empty tool_calls"
    if content == []:
        yield "empty content"
    elif content is None:
        in_its_place = ("tool_calls", "function_call", "audio")
        if role != "function" and not (role == "assistant" and any(map(message.get, in_its_place))):
            yield "neither content nor calls"
    elif not isinstance(content, str):
        for part in content:
            kind = part["type"]
            if kind not in PARTS[role]:
                yield f"{kind} part in a {role} message"
            elif not isinstance(part[kind], str if kind in ("text", "refusal") else dict):
                yield f"malformed {kind} part"
            elif kind == "input_audio" and part[kind]["format"] not in ("wav", "mp3"):
                yield "audio that is neither wav nor mp3"


def _call(call):
    if not 0 < len(call["id"]) <= 40:
        yield "call id is empty or over 40 characters"
    kind = call.get("type", "function")
    if not call[kind]["name"]:
        yield "call without a name"
    if not isinstance(call[kind]["input" if kind == "custom" else "arguments"], str):
        yield "arguments are not a string"
    elif kind == "function" and not is_object(call[kind]["arguments"]):
        yield "arguments are no JSON object"  # to servers that render a chat template
    if not re.fullmatch("[A-Za-z0-9_-]{,64}", call[kind]["name"]):
        yield "tool name has forbidden characters"


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def common_rules(request):
    messages = request["messages"]
    spoken = [message["role"] for message in messages if message["role"] not in SYSTEM]
    if spoken and spoken[0] != "user":
        yield "does not open with the user"
    for at, message in enumerate(messages):
        content, ids = message.get("content"), [c["id"] for c in message.get("tool_calls") or []]
        if isinstance(content, list):
            if any(part["type"] == "text" and not part["text"].strip() for part in content):
                yield f"{at}: blank text"
        elif content is not None and not content.strip() and not ids:
            yield f"{at}: blank text"
        if [m.get("tool_call_id") for m in messages[at + 1 : at + 1 + len(ids)]] != ids:
            yield f"{at}: results out of call order"


def ending(request):
    if not request["messages"]:
        yield "no messages"
