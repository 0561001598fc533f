"""The calls that an application answers, and their outputs, in the Responses API."""

from sessions.messages.codec import as_text
from sessions.messages.formats import base
from sessions.messages.formats.base import field, optional
from sessions.messages.formats.responses_content import read_content, read_part, written_content
from sessions.messages.parts import Call, Json, Media, Part, Result, Text

# The calls that the application must answer, and the field that holds what each asks for.
CALLS = {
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
_OUTPUT_OF = {call: f"{call}_output" for call in CALLS} | {
    "tool_search_call": "tool_search_output",
    "mcp_approval_request": "mcp_approval_response",
}
OUTPUTS = set(_OUTPUT_OF.values())
_ID_KEYS = {"mcp_approval_request": "id", "mcp_approval_response": "approval_request_id"}
_BLANK_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2"
    "FAAAAABJRU5ErkJggg=="
)


def id_key(kind: str) -> str:
    """The field by which a call and its result are paired."""
    return _ID_KEYS.get(kind, "call_id")


def read_result(kind: str, payload: Json) -> Result:
    content: tuple[Part, ...]
    if kind in ("function_call_output", "custom_tool_call_output"):
        content = read_content(payload.get("output"), "output")
    elif kind == "computer_call_output":
        content = (read_part(field(payload, "output", dict)),)
    elif kind == "mcp_approval_response":
        content = (Text("Approved." if payload.get("approve") else "Not approved."),)
    elif kind == "video_read_call_output" and isinstance(payload.get("output"), dict):
        content = (base.opaque("video", payload["output"]),)
    else:
        output = payload.get("output", payload.get("tools"))
        content = (Text(output if isinstance(output, str) else as_text(output)),)
    id = optional(payload, id_key(kind)) or optional(payload, "id") or ""
    return Result(id, content, raw=payload)


def written_call(call: Call) -> Json:
    if call.raw:
        return {**base.without(call.raw, "parsed_arguments"), id_key(call.raw["type"]): call.id}
    asked = {"name": call.name, "arguments": call.arguments}
    return {"type": "function_call", "call_id": call.id, **asked}


def written_output(result: Result) -> Json:
    raw = result.raw or {}
    called = result.call.raw["type"] if result.call and result.call.raw else "function_call"
    kind = raw.get("type") or _OUTPUT_OF[called]
    if (called in _ID_KEYS or kind in _ID_KEYS) and kind != _OUTPUT_OF[called]:
        raw, kind = {}, _OUTPUT_OF[called]  # approvals and outputs can't stand in for each other
    item = {**raw, "type": kind, id_key(kind): result.id}
    if raw and not result.edited:
        return raw if raw.get(id_key(kind), raw.get("id")) == result.id else item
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
        return item | {"output": written_content("user", parts)}
    return item | {"output": f"Error: {text}" if result.failed else text}
