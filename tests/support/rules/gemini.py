"""Gemini's generateContent. Keys are read in camelCase and in snake_case."""

import re
from functools import cache

DATA = {"text", "inline_data", "file_data", "function_call", "function_response"}
DATA |= {"executable_code", "code_execution_result", "tool_call", "tool_response"}
BESIDE_DATA = {"thought", "thought_signature", "video_metadata", "media_resolution"}
BESIDE_DATA |= {"part_metadata", "audio_transcription", "media_processing", "speech_metadata"}
BESIDE_DATA |= {"document_metadata", "spreadsheet_metadata", "audio_metadata", "image_metadata"}
FIELDS = {
    "function_call": {"id", "name", "args", "partial_args", "will_continue"},
    "function_response": {"id", "name", "response", "parts", "will_continue", "scheduling"},
    "inline_data": {"data", "mime_type", "display_name"},
    "file_data": {"file_uri", "mime_type", "display_name"},
}
SIGNS_CALLS = re.compile(r"gemini-[3-9]")


@cache
def _snake_case(key):
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key)


def _fields(value):
    return {_snake_case(key): inner for key, inner in value.items() if inner is not None}


def _system(request):
    holder = _fields(request) | _fields(request.get("config") or {})
    system = holder.get("system_instruction") or {"parts": []}
    return [{"text": system}] if isinstance(system, str) else system["parts"]


def _turns(request):
    """(role, parts) pairs, with neighbouring model turns merged."""
    turns = []
    for content in request["contents"]:
        role, parts = content.get("role", "user"), [_fields(part) for part in content["parts"]]
        if turns and role == turns[-1][0] == "model":
            turns[-1][1].extend(parts)
        else:
            turns.append((role, parts))
    return turns


def _all(parts, key):
    return [part[key] for part in parts if key in part]


def rejections(request):
    yield from (f"system: {fault}" for part in _system(request) for fault in _part(_fields(part)))
    for at, content in enumerate(request["contents"]):
        if content.get("role", "user") not in ("user", "model"):
            yield f"{at}: unknown role"
        yield from (f"{at}: unknown field {name}" for name in content.keys() - {"role", "parts"})
        if not content.get("parts"):
            yield f"{at}: empty content"
        for part in content.get("parts") or []:
            yield from (f"{at}: {fault}" for fault in _part(_fields(part)))
    yield from _pairing(_turns(request))
    if SIGNS_CALLS.search(request.get("model", "")):
        yield from _signatures(_turns(request))


def _part(part):
    yield from (f"unknown field {name}" for name in part.keys() - DATA - BESIDE_DATA)
    if len(part.keys() & DATA) != 1:
        yield "part with no data, or with two kinds"
    if not isinstance(part.get("text", ""), str):
        yield "text is not a string"
    for kind in part.keys() & FIELDS.keys():
        inner = _fields(part[kind])
        yield from (f"unknown field {name}" for name in inner.keys() - FIELDS[kind])
        if kind.startswith("function") and not inner.get("name"):
            yield f"{kind} without a name"
        if not isinstance(inner.get("args", inner.get("response", {})), dict):
            yield "args or response is not an object"
        if kind == "inline_data" and not (inner.get("data") and inner.get("mime_type")):
            yield "inline data without data or a type"


def _pairing(turns):
    calls = []
    for at, (role, parts) in enumerate([*turns, ("user", [])]):
        results = _all(parts, "function_response")
        if len(results) != len(calls):
            fault = "call with no result" if len(results) < len(calls) else "result with no call"
            yield f"turn {at}: {fault}"
        elif sorted(r.get("name", "") for r in results) != sorted(c.get("name", "") for c in calls):
            yield f"turn {at}: results name other functions than the calls"
        if results and (len(results) < len(parts) or role != "user"):
            yield f"turn {at}: other parts in a result turn"
        calls = _all(parts, "function_call")
        if calls and (at == 0 or role != "model"):
            yield f"turn {at}: call that does not follow the user"


def _signatures(turns):
    for role, parts in reversed(turns):
        if role == "user" and _all(parts, "text"):
            return
        calls = [part for part in parts if "function_call" in part]
        if calls and not calls[0].get("thought_signature"):
            yield "first call of a step has no signature"


def common_rules(request):
    turns = _turns(request)
    if turns and turns[0][0] != "user":
        yield "does not open with the user"
    yield from _signatures(turns)
    parts = [part for _, parts in turns for part in parts]
    if any(not p.get("text", "-").strip() and not p.get("thought_signature") for p in parts):
        yield "blank text"
    for call, result in zip(
        _all(parts, "function_call"), _all(parts, "function_response"), strict=False
    ):
        ids = {call.get("id"), result.get("id")} - {None}
        if call["name"] != result["name"] or len(ids) > 1:
            yield "results out of call order"


def ending(request):
    if not request["contents"]:
        yield "no messages"
    elif request["contents"][-1].get("role") == "model":
        yield "ends with the model"
