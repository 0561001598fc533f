"""Summaries through Chat Completions."""

from typing import Any

from sessions.compression.models import failures
from sessions.compression.models.compressor import ModelCompressor

_SMALLEST_WINDOW = 2_000  # tokens; a lower count is no sign of a full window
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_OPENAI_HOSTS = (".openai.com", ".azure.com")
_USUAL_WINDOWS = [2**n for n in range(11, 18)]


class OpenAICompressor(ModelCompressor):
    """Asks a model for a structured summary, through an `AsyncOpenAI` or `OpenAI` client.

    Any server that speaks Chat Completions will do.

    OpenAI and Azure are sent `max_completion_tokens`, and other servers `max_tokens`, since Ollama
    ignores the newer field. If one is rejected, the other is sent from then on. A conversation in
    the `responses` format is repeated through the Responses API.
    """

    _METHOD = "chat.completions.create"
    _CLIENTS = "openai.AsyncOpenAI or openai.OpenAI"
    _FORMATS = ("openai", "responses")
    _limit_field = ""  # the one that this server has accepted

    async def _reply(self, request: dict[str, Any], limit: int) -> str:
        if "input" in request:
            return await self._response(request, limit)
        completion = await self._complete(request, limit)
        if not getattr(completion, "choices", None):
            raise failures.stopped(None)
        read = getattr(getattr(completion, "usage", None), "prompt_tokens", None) or 0
        if _dropped_input(str(request["messages"][-1]["content"]), read):
            raise failures.Overflow(read)
        message, reason = completion.choices[0].message, completion.choices[0].finish_reason
        if getattr(message, "refusal", None) or reason == "content_filter":
            raise failures.refused()
        if getattr(message, "tool_calls", None) or getattr(message, "function_call", None):
            raise failures.called_a_tool()
        if reason == "length":
            raise failures.CutOff
        if reason not in ("stop", "eos", "eos_token"):
            raise failures.stopped(reason)
        if isinstance(message.content, list):  # Mistral's reasoning models
            return "".join(part["text"] for part in message.content if part["type"] == "text")
        return message.content or ""

    async def _complete(self, request: dict[str, Any], limit: int) -> Any:
        """OpenAI's reasoning models refuse `max_tokens`, and Ollama ignores its successor.

        So the older field is tried first, except on OpenAI's own servers.
        """
        host = getattr(getattr(self.client, "base_url", None), "host", "")
        fields = _LIMIT_FIELDS[::-1] if host.endswith(_OPENAI_HOSTS) else _LIMIT_FIELDS
        field = self._limit_field or fields[0]
        try:
            completion = await self._send(self._create, request, **{field: limit})
        except Exception as error:
            if field == self._limit_field or field not in str(error) or failures.is_overflow(error):
                raise
            field = fields[1]
            completion = await self._send(self._create, request, **{field: limit})
        self._limit_field = field
        return completion

    async def _response(self, request: dict[str, Any], limit: int) -> str:
        """For a conversation that is held through the Responses API."""
        create = self.client.responses.create
        response = await self._send(create, request, max_output_tokens=limit, store=False)
        if any(item.type.endswith("_call") for item in response.output):
            raise failures.called_a_tool()
        if response.status != "completed":
            raise failures.stopped(response.status)
        return str(response.output_text)


def _dropped_input(prompt: str, tokens_read: int) -> bool:
    """Some servers drop what doesn't fit without an error, and only their count shows it.

    It is then too low for any tokenizer, or low and at the very size of a window.
    """
    if tokens_read < _SMALLEST_WINDOW:
        return False
    at_a_window = any(abs(tokens_read - window) <= 4 for window in _USUAL_WINDOWS)
    return len(prompt) / tokens_read > (3 if at_a_window else 8)
