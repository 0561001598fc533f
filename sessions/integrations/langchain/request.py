"""A context as LangChain's messages: the originals, wherever the context shows them unchanged."""

from collections.abc import Iterable
from typing import Any
from weakref import finalize

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from sessions import Context, Json, Session, is_signed_thinking
from sessions.integrations import shown_in
from sessions.integrations.langchain.messages import NAME, calls_of, converted, original_of
from sessions.integrations.limits import Limits

_definitions: dict[int, Json] = {}  # by a tool's id


def messages_in(context: Context) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    call_ids: dict[str, Any] = {}  # a context renames calls whose ids OpenAI would refuse
    for shown in shown_in(context):
        if shown.attached_to and not shown.rewritten and NAME in shown.attached_to.metadata:
            continue  # the restored result holds them
        payload = shown.payload
        original = shown.original and original_of(shown.original)
        is_usable = not shown.rewritten or type(original) is ToolMessage
        message = original if original and is_usable else converted(payload)
        if type(message) is AIMessage:
            pairs = zip(payload.get("tool_calls") or (), calls_of(message), strict=False)
            call_ids = {sent["id"]: call["id"] or sent["id"] for sent, call in pairs}
            if shown.has_stale_thinking:
                _drop_signed_thinking(message)
        elif type(message) is ToolMessage:
            message.tool_call_id = call_ids.get(payload["tool_call_id"], message.tool_call_id)
            if shown.seq is None:  # it stands in for a call that was interrupted
                message.status = "error"
            elif shown.clipped or shown.rewritten:
                message.content = payload["content"]
        messages.append(message)
    return messages


def _drop_signed_thinking(message: AIMessage) -> None:
    if isinstance(message.content, list):
        message.content = [each for each in message.content if not is_signed_thinking(each)]
    extra = message.additional_kwargs  # where gateways' clients keep it
    message.additional_kwargs = {k: v for k, v in extra.items() if not is_signed_thinking(v)}


async def prepare_request(
    limits: Limits,
    session: Session,
    chat_model: Any,
    prompt: str | None,
    tools: Iterable[Any],
    at: int | None,
) -> Context:
    """The context for a request that also has this system prompt and these tools."""
    name = _model_name(chat_model)
    definitions = [tool if isinstance(tool, dict) else _definition(tool) for tool in tools]
    if limits.budget is None and limits.model is None:  # so the tools need not be counted
        context = await session.prepare(model=limits.model_for(name), at=at, count=False)
    else:
        context = await limits.prepare(session, name, prompt, tools=definitions, at=at)
    context.request()  # raises if it doesn't fit
    return context.extended(instructions=prompt, tools=definitions)


def _model_name(model: Any) -> str | None:
    """Each provider's class has its own field for it."""
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in (model, *names) if isinstance(name, str)), None)


def _definition(tool: Any) -> Json:
    """Working one out takes longer than the rest of a turn, so it is kept while its tool lives."""
    if id(tool) not in _definitions:
        _definitions[id(tool)] = convert_to_openai_tool(tool)
        finalize(tool, _definitions.pop, id(tool))
    return _definitions[id(tool)]
