"""The parts of an item of OpenAI's Responses API, which Codex and Open WebUI both save."""

from typing import Any

from sessions.importing import parts
from sessions.messages.parts import Json, Part, Reasoning, Role


def read_item(item: Json) -> tuple[Role, list[Part]] | None:
    id = item.get("call_id")
    match item.get("type"):
        case "message":
            return parts.role_of(item["role"]), read_content(item["content"])
        case "agent_message" if "content" in item:  # what another agent told this one
            return "user", read_content(item["content"])
        case "reasoning":
            blocks = [*(item.get("summary") or ()), *(item.get("content") or ())]
            return "assistant", [Reasoning(block["text"]) for block in blocks]
        case "function_call" | "custom_tool_call" | "local_shell_call":
            asked = item.get("arguments") or item.get("input") or item.get("action")
            return "assistant", [parts.call(id, item.get("name", "shell"), asked)]
        case "tool_search_call":
            return "assistant", [parts.call(id, "tool_search", item.get("arguments"))]
        case "tool_search_output":
            return "tool", [parts.result(id, None, item.get("tools"))]
        case "function_call_output" | "custom_tool_call_output":
            output = item["output"]  # early versions add whether it succeeded
            content = output.get("content", output) if isinstance(output, dict) else output
            return "tool", [parts.result(id, None, tuple(read_content(content)))]
    return None


def read_content(content: Any) -> list[Part]:
    if not isinstance(content, list):
        return [parts.text(content)]
    return [_block(block) for block in content]


def _block(block: Json) -> Part:
    if "text" in block:
        return parts.text(block["text"])
    link = block.get("image_url")
    kind = block["type"].removeprefix("input_").removesuffix("_url")
    return parts.media(kind, url=link["url"] if isinstance(link, dict) else link)
