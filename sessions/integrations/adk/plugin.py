"""The plugin that fits ADK's requests to their model. A session service never sees them."""

from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.genai.types import Content, Tool

from sessions import Compiled, Json, is_too_long
from sessions.integrations import (
    fit_request,
    is_changed,
    is_shortened,
    model_for,
    needs_fitting,
    recovered,
)
from sessions.integrations.adk.requests import Asked
from sessions.integrations.adk.service import SessionService


class SessionPlugin(BasePlugin):
    """Applies the model's rules to each request, and retries one that is refused as too long."""

    def __init__(self, service: SessionService) -> None:
        super().__init__(name="sessions")
        self._service = service

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        options, is_whole = self._options(llm_request), True
        if needs_fitting(options["model"], None, has_media=_has_media(llm_request.contents)):
            fitted = await fit_request(llm_request.contents, **options)
            if is_changed(fitted):
                llm_request.contents, is_whole = _contents(fitted), not is_shortened(fitted)
        self._note(callback_context, options, is_whole=is_whole)

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest, error: Exception
    ) -> LlmResponse | None:
        if not is_too_long(error):
            return None
        session, options = callback_context.session, self._options(llm_request)
        handle = await self._service.session(
            app_name=session.app_name, user_id=session.user_id, session_id=session.id
        )
        if not (shorter := await recovered(handle, error, llm_request.contents, **options)):
            return None
        self._note(callback_context, options, is_whole=False)
        llm_request.contents = _contents(shorter)
        agent: Any = callback_context.get_invocation_context().agent
        responses = [
            each async for each in agent.canonical_model.generate_content_async(llm_request)
        ]
        response: LlmResponse = responses[-1]
        return response

    def _options(self, request: LlmRequest) -> Json:
        instructions = request.config.system_instruction
        return {
            "format": "gemini",
            "model": model_for(self._service.limits.model, request.model, None),
            "system_prompt": instructions if isinstance(instructions, str) else None,
            "tools": [tool for tool in request.config.tools or () if isinstance(tool, Tool)],
        }

    def _note(self, context: CallbackContext, options: Json, *, is_whole: bool) -> None:
        asked = Asked(options["model"], options["system_prompt"], options["tools"], is_whole)
        self._service.requests.note(context.session, context.agent_name, asked)


def _has_media(contents: list[Content]) -> bool:
    return any(
        part.inline_data
        or part.file_data
        or (part.function_response and part.function_response.parts)
        for content in contents
        for part in content.parts or ()
    )


def _contents(fitted: Compiled) -> list[Content]:
    return [Content.model_validate(message) for message in fitted.messages]
