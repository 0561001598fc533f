"""What `prepare()` was last given for each session, so that a model compressor can repeat it."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from sessions.context.fit import Fitter
from sessions.context.result import Context

MOST_TOKENS = 2_000_000  # of the system prompts and tools that are held, about 16 MiB
_PER_SESSION = 500  # tokens


class LastRequest(NamedTuple):
    fitter: Fitter
    prepare_at: Callable[[Any, Fitter, int], Awaitable[Context]]  # takes an `Access` first
    tokens: int


class LastRequests:
    """By session key. Past `MOST_TOKENS`, the least recently prepared are dropped."""

    def __init__(self) -> None:
        self._requests: dict[int, LastRequest] = {}
        self._tokens = 0

    def get(self, key: int) -> LastRequest | None:
        return self._requests.get(key)

    def remember(
        self, key: int, fitter: Fitter, prepare_at: Callable[[Any, Fitter, int], Awaitable[Context]]
    ) -> None:
        self.forget(key)
        # A framework's adapter names the model, but the framework adds a prompt that we don't see.
        if fitter.model and fitter.model.sets_budget:
            tokens = _PER_SESSION + fitter.tools_tokens + len(fitter.system_prompt or "") // 2
            self._requests[key] = LastRequest(fitter.detached(), prepare_at, tokens)
            self._tokens += tokens
        while self._tokens > MOST_TOKENS and len(self._requests) > 1:
            self.forget(next(iter(self._requests)))

    def forget(self, key: int) -> None:
        if request := self._requests.pop(key, None):
            self._tokens -= request.tokens
