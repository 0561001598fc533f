"""A model that tries once more, with a shorter input, when it is refused one as too long."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from agents import Model, ModelResponse

from sessions.integrations.openai_agents.requests import name_of

# Given the error, the instructions and the input: the input to try instead, if there is one.
Shorten = Callable[[Exception, str | None, Any], Awaitable[list[Any] | None]]
_OVERRIDDEN = ("get_response", "stream_response")


class Recovering(Model):
    def __init__(self, inner: Model, shorten: Shorten) -> None:
        self._inner, self._shorten, self.model = inner, shorten, name_of(inner)
        for name, member in vars(Model).items():  # all else is the inner model's business
            if callable(member) and not name.startswith("__") and name not in _OVERRIDDEN:
                setattr(self, name, getattr(inner, name))

    async def get_response(
        self, system_instructions: str | None, input: Any, *rest: Any, **options: Any
    ) -> ModelResponse:
        try:
            return await self._inner.get_response(system_instructions, input, *rest, **options)
        except Exception as error:
            if (shorter := await self._shorten(error, system_instructions, input)) is None:
                raise
        return await self._inner.get_response(system_instructions, shorter, *rest, **options)

    async def stream_response(
        self, system_instructions: str | None, input: Any, *rest: Any, **options: Any
    ) -> AsyncIterator[Any]:
        stream, has_output = self._inner.stream_response, False
        try:
            async for event in stream(system_instructions, input, *rest, **options):
                has_output |= event.type not in ("response.created", "response.in_progress")
                yield event
            return
        except Exception as error:
            shorter = None if has_output else await self._shorten(error, system_instructions, input)
            if shorter is None:
                raise
        async for event in stream(system_instructions, shorter, *rest, **options):
            yield event
