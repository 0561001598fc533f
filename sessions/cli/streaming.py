"""Streaming a reply from a provider, through its own SDK."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from sessions import Context, SessionsError
from sessions.cli.options import Provider
from sessions.cli.text import one_line

_DOMAINS = {"openai": ".api.openai.com", "anthropic": ".api.anthropic.com"}


class StreamedModel:
    """After a reply, `usage` is the provider's, and `is_cut` says that it hit the limit."""

    def __init__(
        self, provider: Provider, name: str, base_url: str | None, key_variable: str | None
    ) -> None:
        try:
            sdk = import_module(provider)
        except ImportError:
            raise SessionsError(
                f"This needs the {provider} SDK: pip install 'llm-sessions[{provider}]'."
            ) from None
        self.provider, self.name = provider, name
        self.usage: Any = None
        self.is_cut = False
        base_url = base_url or os.environ.get(f"{provider.upper()}_BASE_URL") or None
        self._is_official = base_url is None or _is_at(base_url, _DOMAINS[provider])
        variable = key_variable or (f"{provider.upper()}_API_KEY" if self._is_official else None)
        key = os.environ.get(variable) if variable else "none"  # local servers need none
        if not key:
            other = "" if key_variable else ", or give a server's address with --base-url"
            raise SessionsError(f"Set {variable}{other}.")
        client = sdk.AsyncOpenAI if provider == "openai" else sdk.AsyncAnthropic
        with nullcontext() if self._is_official else _without_variables(f"{provider.upper()}_"):
            self.client = client(base_url=base_url, api_key=key)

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


def _is_at(url: str, domain: str) -> bool:
    try:
        address = urlsplit(url)
    except ValueError:
        raise SessionsError("The server's address is not a URL. Check --base-url.") from None
    return address.scheme == "https" and f".{address.hostname}".endswith(domain)


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """Hide these from an SDK, which would send the other keys, ids and headers that they hold."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)
