"""Calling a compressor, and judging what it returns.

It has failed if it raises, times out, returns no text, or returns far too much: over 100 tokens,
and either three times `max_tokens` or more than it replaces. Text that is only somewhat too long is
cut at its end.
"""

import asyncio
import inspect
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Protocol

from sessions.compression import model_usage
from sessions.compression.backlog import split_backlog
from sessions.compression.keyfacts import KeyFacts
from sessions.compression.live import LiveRequest
from sessions.compression.plan import Target
from sessions.errors import CompressionError, InvalidArgument
from sessions.messages.message import Message, is_private
from sessions.messages.parts import Json
from sessions.telemetry import logger
from sessions.threads import result_of
from sessions.tokens.cost import Count

FAR_TOO_MUCH = 3  # times the tokens asked for
_ONLY_PRIVATE = "Agents worked on their own branches."
_NEVER_TOO_MUCH = 100  # tokens
_PUBLIC_OPTIONS = ("max_tokens", "instructions")  # the others must be declared keyword-only


class _Compresses(Protocol):
    @property
    def compress(self) -> Callable[..., str | Awaitable[str]]: ...


Compressor = Callable[..., str | Awaitable[str]] | _Compresses


def function_of(compressor: object) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(compressor, "compress", compressor)  # type: ignore[arg-type]
    if isinstance(compressor, type) or not callable(function):
        raise InvalidArgument(
            "A compressor must be a function, or an instance with a compress(messages) method, "
            f"not {type(compressor).__name__}."
        )
    return function


class Summarizer:
    """One run's use of a compressor. With `falls_back`, KeyFacts takes over once it has failed."""

    def __init__(
        self,
        compressor: Compressor,
        count: Count,
        *,
        timeout: float,
        falls_back: bool,
        instructions: str | None = None,
    ) -> None:
        self._function, self._count, self.timeout = function_of(compressor), count, timeout
        self.is_default = type(compressor) is KeyFacts
        self.falls_back, self.instructions = falls_back, instructions
        self.fallback: str | None = None
        self.usages: list[Json] = []  # of each request to a model
        self.live: LiveRequest | None = None
        self.limit: Target | None = None  # the window's, which tells a backlog from a usual run

    async def summarize(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int,
        replaces: float = float("inf"),
        upcoming: Sequence[Message] = (),
        instructions: str | None = None,
        is_whole: bool = False,
    ) -> str:
        """Text within `max_tokens`. `replaces` is the size of what it will stand for.

        `is_whole` is False where the text is only one section of the summary.
        """
        if any(map(is_private, messages)):  # every agent is shown the summary
            messages, is_whole = [each for each in messages if not is_private(each)], False
            if not messages:
                return _ONLY_PRIVATE
        options: dict[str, Any] = {
            "max_tokens": max_tokens,
            "instructions": "\n".join(filter(None, (instructions, self.instructions))) or None,
            "count": self._count,
        }
        if self.fallback is None and not self.is_default:
            given = await self._bounded(messages, max_tokens)
            live = self.live if is_whole and len(given) == len(messages) else None
            try:
                keywords = _options_declared_by(self._function, options | {"live": live})
                text = await self.timed(self._function, given, **keywords)
                return self._checked(text, max_tokens, replaces)
            except Exception as error:
                self.failed("compressor", error)
        text = await result_of(partial(KeyFacts().compress, messages, upcoming=upcoming, **options))
        return cut_to(text, max_tokens, self._count)

    async def _bounded(self, messages: Sequence[Message], max_tokens: int) -> list[Message]:
        """The messages, with the older part of a backlog folded into the previous summary."""
        previous = [message for message in messages[:1] if message.is_summary]
        older, newest = split_backlog(messages[len(previous) :], self.limit)
        if not older:
            return list(messages)
        room = max(1, max_tokens // 2)  # a compressor that copies it still has room for the rest
        digest = await result_of(
            partial(KeyFacts().compress, older, max_tokens=room, count=self._count)
        )
        text = "\n".join([*(summary.text for summary in previous), digest])
        return [Message.of_text(older[-1].seq, text, older[-1].micros, "summary"), *newest]

    def figures(self) -> Json:
        """What a checkpoint records of this run's compressor."""
        return {"fallback": self.fallback} | ({"usage": self.usages} if self.usages else {})

    async def timed(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        try:
            async with asyncio.timeout(self.timeout):
                with model_usage.gathering(self.usages):
                    return await result_of(partial(function, *arguments, **keywords))
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise CompressionError(
                "Something that compression waited for was cancelled."
            ) from error

    def failed(self, who: str, error: Exception) -> None:
        """Raise, or note that the run goes on with the defaults."""
        reason, detail = f"The {who} raised {type(error).__name__}.", f" {error}"[:300].rstrip()
        if isinstance(error, CompressionError):
            reason, detail = str(error), ""
        elif isinstance(error, TimeoutError):
            reason = f"The {who} timed out (TimeoutError); the timeout is {self.timeout:g} s."
        # Another library's error may quote the conversation, so its text is not logged.
        if not self.falls_back:
            if isinstance(error, CompressionError):
                raise error
            raise CompressionError(f"{reason} Nothing was written. See the cause.") from error
        logger.warning("%s KeyFacts stands in.", reason)
        self.fallback = reason + detail if who == "compressor" else reason

    def _checked(self, text: object, max_tokens: int, replaces: float) -> str:
        if not isinstance(text, str) or not text.strip():
            found = "empty text" if isinstance(text, str) else type(text).__name__
            raise CompressionError(f"The compressor returned {found}, where a summary is needed.")
        tokens = self._count(text)
        if tokens > max(_NEVER_TOO_MUCH, min(FAR_TOO_MUCH * max_tokens, replaces)):
            raise CompressionError(
                f"The compressor returned {tokens:,} tokens, far too many: there is room for "
                f"{max_tokens:,}. Have it take a max_tokens keyword."
            )
        return cut_to(text, max_tokens, self._count)


def _options_declared_by(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options that the function asks for."""
    declared = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in declared.values())
    taken = {name: options[name] for name in _PUBLIC_OPTIONS if takes_any}
    for name in options.keys() & declared.keys():
        parameter = declared[name]
        if options[name] is None and parameter.default is not parameter.empty:
            taken.pop(name, None)
        elif name in _PUBLIC_OPTIONS or parameter.kind is parameter.KEYWORD_ONLY:
            taken[name] = options[name]
    return taken


def cut_to(text: str, max_tokens: int, count: Count) -> str:
    """The text within `max_tokens`, cut at the end of a line if one is near."""
    if count(text) <= max_tokens:
        return text
    end = max(1, bisect_right(range(1, len(text)), max_tokens, key=lambda n: count(text[:n])))
    line_end = text.rfind("\n", end // 2, end + 1)
    return text[: line_end if line_end > 0 else end].rstrip() or text.strip()[:1]
