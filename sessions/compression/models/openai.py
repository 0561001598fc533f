"""Summaries through Chat Completions."""

from typing import Any

from sessions.compression.models import failures
from sessions.compression.models.compressor import ModelCompressor

_SMALLEST_WINDOW = 2_000  # tokens; a lower count is no sign of a full window
_USUAL_WINDOWS = [2**n for n in range(11, 18)]


class OpenAICompressor(ModelCompressor):
    """Asks a model for a structured summary, through an `AsyncOpenAI` or `OpenAI` client.

    Any server that speaks Chat Completions will do.
    """

    _METHOD = "chat.completions.create"
    _CLIENTS = "openai.AsyncOpenAI or openai.OpenAI"
    _takes_only_max_tokens = False

    async def _reply(self, prompt: str, limit: int) -> str:
        completion = await self._complete(prompt, limit)
        if not getattr(completion, "choices", None):
            raise failures.stopped(None)
        read = getattr(getattr(completion, "usage", None), "prompt_tokens", None) or 0
        if _dropped_input(prompt, read):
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

    async def _complete(self, prompt: str, limit: int) -> Any:
        """OpenAI's reasoning models refuse `max_tokens`, and some other servers its successor."""
        if not self._takes_only_max_tokens:
            try:
                return await self._send(prompt, max_completion_tokens=limit)
            except Exception as error:
                if "max_completion_tokens" not in str(error) or failures.is_overflow(error):
                    raise
        completion = await self._send(prompt, max_tokens=limit)
        self._takes_only_max_tokens = True
        return completion


def _dropped_input(prompt: str, tokens_read: int) -> bool:
    """Some servers drop what doesn't fit without an error, and only their count shows it.

    It is then too low for any tokenizer, or low and at the very size of a window.
    """
    if tokens_read < _SMALLEST_WINDOW:
        return False
    at_a_window = any(abs(tokens_read - window) <= 4 for window in _USUAL_WINDOWS)
    return len(prompt) / tokens_read > (3 if at_a_window else 8)
