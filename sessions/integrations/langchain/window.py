"""A context as LangChain's messages: the originals, wherever the context shows them unchanged."""

from math import inf
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from sessions import Context, Session
from sessions.integrations.langchain.messages import calls_of, converted, original_of


async def shown_by(session: Session, context: Context) -> list[BaseMessage]:
    stored = context.originals
    shown: list[BaseMessage] = []
    ids: dict[str, Any] = {}  # a context renames calls whose ids OpenAI would refuse
    results: set[int | None] = set()
    replies: list[tuple[int, AIMessage]] = []
    for item, payload in zip(context.items, context.messages, strict=True):
        if payload["role"] == "user" and item.seq in results:
            continue  # a result's attachments, which its original holds
        message = stored.get(item.seq or 0)
        is_itself = message and message.role == payload["role"]  # not a result that is quoted
        original = original_of(message) if message and is_itself else None
        each = original or converted(payload)
        if type(each) is AIMessage:
            pairs = zip(payload.get("tool_calls") or (), calls_of(each), strict=False)
            ids = {sent["id"]: call["id"] or sent["id"] for sent, call in pairs}
            replies.append((item.seq or 0, each))
        elif type(each) is ToolMessage:
            each.tool_call_id = ids.get(payload["tool_call_id"], each.tool_call_id)
            if item.seq is None:
                each.status = "error"
            elif item.clipped:
                each.content = payload["content"]
            if original:
                results.add(item.seq)
        shown.append(each)
    await _strip_thinking(session, context, replies)
    return shown


async def _strip_thinking(
    session: Session, context: Context, replies: list[tuple[int, AIMessage]]
) -> None:
    """Anthropic's signatures hold only after the very history that they followed."""
    signed = [(seq, reply) for seq, reply in replies if _has_signed_thinking(reply)]
    if not signed:
        return
    checkpoints = await session.checkpoints()
    through = inf if context.omitted else checkpoints[-1].seq if checkpoints else 0
    for seq, reply in signed:
        if seq <= through:
            reply.content = [block for block in reply.content if not _is_signed(block)]


def _has_signed_thinking(reply: AIMessage) -> bool:
    return isinstance(reply.content, list) and any(map(_is_signed, reply.content))


def _is_signed(block: str | dict[str, Any]) -> bool:
    if isinstance(block, str):
        return False
    kind = block.get("value", block).get("type") if block.get("type") == "non_standard" else None
    kind = kind or block.get("type")
    is_standard = kind == "reasoning" and "signature" in block.get("extras", ())
    return (
        is_standard or kind == "redacted_thinking" or (kind == "thinking" and "signature" in block)
    )
