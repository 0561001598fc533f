"""Streaming a reply from a provider, through its own SDK."""

import os
from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

from sessions import Context, SessionsError
from sessions.cli.options import Provider
from sessions.cli.text import one_line


class Model:
    """After a reply, `usage` is the provider's, and `is_cut` says that it hit the limit."""

    def __init__(self, provider: Provider, name: str, base_url: str | None) -> None:
        try:
            sdk = import_module(provider)
        except ImportError:
            raise SessionsError(
                f"This needs the {provider} SDK: pip install 'llm-sessions[{provider}]'."
            ) from None
        self.provider, self.name = provider, name
        self.usage: Any = None
        self.is_cut = False
        variable = f"{provider.upper()}_API_KEY"
        self._is_official = not (base_url or os.environ.get(f"{provider.upper()}_BASE_URL"))
        key = os.environ.get(variable)
        if self._is_official and not key:
            raise SessionsError(f"Set {variable}, or give a server's address with --base-url.")
        client = sdk.AsyncOpenAI if provider == "openai" else sdk.AsyncAnthropic
        self.client = client(base_url=base_url, api_key=key or "none")  # local servers need none

    async def reply(self, context: Context, max_tokens: int) -> AsyncIterator[str]:
        self.usage, self.is_cut = None, False
        request = {"model": self.name, **context.request(cache=self._is_official)}
        stream = self._openai if self.provider == "openai" else self._anthropic
        try:
            async for text in stream(request, max_tokens):
                yield text
        except Exception as error:  # a stream that breaks raises its transport's own errors
            reason = one_line(str(error) or type(error).__name__, 300)
            raise SessionsError(f"The request failed: {reason} /retry sends it again.") from error

    async def _openai(self, request: dict[str, Any], max_tokens: int) -> AsyncIterator[str]:
        # OpenAI's newer models refuse the older name, and some other servers know no other.
        request["max_completion_tokens" if self._is_official else "max_tokens"] = max_tokens
        stream = await self.client.chat.completions.create(
            **request, stream=True, stream_options={"include_usage": True}
        )
        async with stream:
            async for chunk in stream:
                self.usage = chunk.usage or self.usage
                for choice in chunk.choices or ():
                    self.is_cut |= choice.finish_reason == "length"
                    yield (choice.delta and (choice.delta.content or choice.delta.refusal)) or ""

    async def _anthropic(self, request: dict[str, Any], max_tokens: int) -> AsyncIterator[str]:
        async with self.client.messages.stream(**request, max_tokens=max_tokens) as stream:
            async for text in stream.text_stream:
                yield text
            message = await stream.get_final_message()
        self.usage, self.is_cut = message.usage, message.stop_reason == "max_tokens"
