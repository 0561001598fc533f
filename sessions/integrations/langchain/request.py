"""A context as LangChain's messages: the originals, wherever the context shows them unchanged."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from sessions import Context
from sessions.integrations import shown_in
from sessions.integrations.langchain.messages import NAME, calls_of, converted, original_of


def messages_in(context: Context) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    call_ids: dict[str, Any] = {}  # a context renames calls whose ids OpenAI would refuse
    for shown in shown_in(context):
        if shown.attached_to and NAME in shown.attached_to.metadata:
            continue  # the restored result holds them
        payload = shown.payload
        message = (shown.original and original_of(shown.original)) or converted(payload)
        if type(message) is AIMessage:
            pairs = zip(payload.get("tool_calls") or (), calls_of(message), strict=False)
            call_ids = {sent["id"]: call["id"] or sent["id"] for sent, call in pairs}
            if shown.has_stale_thinking and isinstance(message.content, list):
                message.content = [each for each in message.content if not _is_signed(each)]
        elif type(message) is ToolMessage:
            message.tool_call_id = call_ids.get(payload["tool_call_id"], message.tool_call_id)
            if shown.seq is None:  # it stands in for a call that was interrupted
                message.status = "error"
            elif shown.clipped:
                message.content = payload["content"]
        messages.append(message)
    return messages


def _is_signed(block: str | dict[str, Any]) -> bool:
    """Whether it is Anthropic's signed thinking, in its own form or in LangChain's."""
    if isinstance(block, str):
        return False
    kind = block.get("value", block).get("type") if block.get("type") == "non_standard" else None
    kind = kind or block.get("type")
    is_standard = kind == "reasoning" and "signature" in block.get("extras", ())
    return (
        is_standard or kind == "redacted_thinking" or (kind == "thinking" and "signature" in block)
    )
