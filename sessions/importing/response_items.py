"""The parts of an item of OpenAI's Responses API, which Codex and Open WebUI both save."""

from sessions.importing import parts
from sessions.messages.parts import Json, Part, Reasoning, Role


def read_item(item: Json) -> tuple[Role, list[Part]] | None:
    id = item.get("call_id")
    match item.get("type"):
        case "message":
            return parts.role_of(item["role"]), _content(item["content"])
        case "reasoning":
            blocks = [*(item.get("summary") or ()), *(item.get("content") or ())]
            return "assistant", [Reasoning(block["text"]) for block in blocks]
        case "function_call" | "custom_tool_call" | "local_shell_call":
            asked = item.get("arguments") or item.get("input") or item.get("action")
            return "assistant", [parts.call(id, item.get("name", "shell"), asked)]
        case "function_call_output" | "custom_tool_call_output":
            output = item["output"]  # early versions add whether it succeeded
            content = _content(output["content"] if isinstance(output, dict) else output)
            return "tool", [parts.result(id, None, tuple(content))]
    return None


def _content(content: str | list[Json]) -> list[Part]:
    if isinstance(content, str):
        return [parts.text(content)]
    return [
        parts.text(block["text"])
        if "text" in block
        else parts.media(block["type"].removeprefix("input_"), url=block.get("image_url"))
        for block in content
    ]
