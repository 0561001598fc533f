"""Memory's quotation, which goes into each request of a turn and into no history."""

from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from sessions import Context
from sessions.integrations.pydantic_ai.decoding import Stored


def upcoming_text(ctx: RunContext[Any]) -> str | None:
    """What the user says in this run: its prompt, or the end of the history that it was given."""
    prompt = ctx.prompt
    if prompt is None and ctx.messages and (place := _newest_prompt(ctx.messages[-1:])):
        prompt = getattr(ctx.messages[-1].parts[place[1]], "content", None)
    if prompt is None or isinstance(prompt, str):
        return prompt
    return "\n".join(each for each in prompt if isinstance(each, str))


def is_quotation(stored: Stored, context: Context) -> bool:
    return (
        bool(context.quotation and not stored.seq)
        and stored.payload["content"] == context.quotation
    )


def with_quotation(messages: list[ModelMessage], text: str) -> list[ModelMessage]:
    """Before the turn's prompt."""
    if not (place := _newest_prompt(messages)):
        return messages
    at, index = place
    request = messages[at]
    assert isinstance(request, ModelRequest)
    parts = [*request.parts[:index], UserPromptPart(text), *request.parts[index:]]
    return [*messages[:at], replace(request, parts=parts), *messages[at + 1 :]]


def _newest_prompt(messages: list[ModelMessage]) -> tuple[int, int] | None:
    """Its message's place, and its own among the parts. A tool's attachments are prompts too."""
    for at in range(len(messages) - 1, -1, -1):
        kinds = [part.part_kind for part in messages[at].parts]
        if "user-prompt" in kinds and "tool-return" not in kinds:
            return at, len(kinds) - 1 - kinds[::-1].index("user-prompt")
    return None
