"""Summaries through Anthropic's Messages API."""

from typing import Any

from sessions.compression.models import failures
from sessions.compression.models.compressor import ModelCompressor


class AnthropicCompressor(ModelCompressor):
    """Asks a model for a structured summary, through an `AsyncAnthropic` or `Anthropic` client."""

    _METHOD = "messages.create"
    _CLIENTS = "anthropic.AsyncAnthropic or anthropic.Anthropic"
    _FORMATS = ("anthropic",)

    async def _reply(self, request: dict[str, Any], limit: int) -> str:
        # Unless a timeout is named, the SDK refuses a large limit without streaming.
        timeout = getattr(self.client, "timeout", None)
        reply = await self._send(self._create, request, max_tokens=limit, timeout=timeout)
        if reply.stop_reason == "refusal":
            raise failures.refused()
        if any(block.type == "tool_use" for block in reply.content):
            raise failures.called_a_tool()
        if reply.stop_reason == "model_context_window_exceeded":
            raise failures.Overflow
        if reply.stop_reason == "max_tokens":
            raise failures.CutOff
        if reply.stop_reason != "end_turn":
            raise failures.stopped(reply.stop_reason)
        return "".join(block.text for block in reply.content if block.type == "text")
