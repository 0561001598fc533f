"""Fitting each request of a run to its model and budget."""

from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import Any

from pydantic_ai.messages import BaseToolReturnPart, ModelMessage, ModelRequest, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from sessions import Context, Json, Model, Session, is_too_long
from sessions.integrations import (
    fit_request,
    is_changed,
    is_shortened,
    model_for,
    needs_fitting,
    recovered,
)
from sessions.integrations.limits import Limits
from sessions.integrations.pydantic_ai.decoding import messages_of, stored_in
from sessions.integrations.pydantic_ai.encoding import payloads_of


class Requests:
    """The model requests of one run."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._session: Session | None = None
        self._start: Context | None = None  # the history as it was last prepared
        self._breaks_rules = False  # the model can't take that history as it was stored
        self._retry_budget: int | None = None  # since a refusal
        # The last request's model, instructions and tools.
        self._beside: tuple[str, str, list[Json]] | None = None
        self._is_recordable = True  # all requests had the same of those, and none was shortened

    async def prepare(self, session: Session, name: str, **options: Any) -> Context:
        """Within a run, it leaves room for what the last request had beside its messages."""
        _, instructions, tools = self._beside or (name, None, None)
        context = await self._limits.prepare(session, name, instructions, tools=tools, **options)
        self._beside, self._is_recordable, self._retry_budget = None, True, None
        self._session, self._start = session, context
        self._breaks_rules = any(context.is_rewritten(item.seq or 0) for item in context.items)
        return context

    async def fitted(self, request: ModelRequestContext) -> list[ModelMessage]:
        """The request's messages, which are left as they are if they fit."""
        given, name, tools = request.messages, request.model.model_name, _tools_of(request)
        beside = name, _instructions_of(request), tools
        self._is_recordable &= self._beside in (None, beside)
        self._beside = beside
        given_model, budget, reserve = self._limits
        if self._retry_budget:
            budget, reserve = self._retry_budget, 0
        model = model_for(given_model, name, budget)
        if not (self._breaks_rules or needs_fitting(model, budget, has_media=_has_media(given))):
            return given
        is_strict = isinstance(model, Model) and model.resolved().alternates
        messages = [*chain(*map(_one_prompt_each, given))] if is_strict else given
        groups = _groups(request, messages)
        fitted = await fit_request(
            [*chain(*groups)], model=model, budget=budget, reserve_for_output=reserve, tools=tools
        )
        if not is_changed(fitted):
            return given
        self._is_recordable &= not is_shortened(fitted)
        # Pydantic AI tracks its messages by identity, so an unchanged one stays the same object.
        whole = dict(zip(accumulate(map(len, groups)), [None, *messages], strict=True))
        shown = messages_of(each for each in stored_in(fitted, as_sent=True) if each.seq != 1)
        return [own if (own := whole.get(seq)) and own == new else new for seq, new in shown]

    async def recover(self, request: ModelRequestContext, error: Exception) -> bool:
        """Whether the request was refused as too long. If so, the run's next ones are shorter."""
        if not is_too_long(error):
            return False
        model = self._limits.model_for(request.model.model_name)
        payloads = [*chain(*_groups(request, request.messages))]
        shorter = await recovered(
            self._session, error, payloads, model=model, tools=_tools_of(request)
        )
        self._retry_budget = shorter.tokens.budget if shorter else self._retry_budget
        return shorter is not None

    async def context(self, session: Session) -> Context | None:
        """What to record with the run's responses, if one context describes all its requests."""
        if not (self._beside and self._is_recordable):
            return None
        name, instructions, tools = self._beside
        start = self._start or await session.context(
            model=self._limits.model_for(name), budget=self._limits.budget
        )
        is_for_another = self._limits.model is None and start.model != name
        return None if is_for_another else start.extended(instructions=instructions, tools=tools)


def _one_prompt_each(message: ModelMessage) -> list[ModelMessage]:
    """A run merges requests that follow each other, and then sends each prompt as a message."""
    starts = [at for at, part in enumerate(message.parts) if isinstance(part, UserPromptPart)][1:]
    if not (starts and isinstance(message, ModelRequest)):
        return [message]
    ends = pairwise([0, *starts, len(message.parts)])
    return [replace(message, parts=message.parts[start:end]) for start, end in ends]


def _groups(request: ModelRequestContext, messages: list[ModelMessage]) -> list[list[Json]]:
    """The payloads of the instructions, and of each message."""
    return [
        [{"role": "system", "content": _instructions_of(request)}],
        *payloads_of(messages),
    ]


def _instructions_of(request: ModelRequestContext) -> str:
    parts = request.model_request_parameters.instruction_parts or ()
    return "\n\n".join(part.content for part in parts)


def _tools_of(request: ModelRequestContext) -> list[Json]:
    parameters = request.model_request_parameters
    functions = [
        {"name": t.name, "description": t.description, "parameters": t.parameters_json_schema}
        for t in (*parameters.function_tools, *parameters.output_tools)
    ]
    return [{"type": "function", "function": function} for function in functions]


def _has_media(messages: list[ModelMessage]) -> bool:
    return any(_holds_media(part) for message in messages for part in message.parts)


def _holds_media(part: Any) -> bool:
    if isinstance(part, UserPromptPart):
        return not isinstance(part.content, str)
    return (
        isinstance(part, BaseToolReturnPart)
        and not isinstance(part.content, str)
        and bool(part.files)
    )
