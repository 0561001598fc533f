"""Counting tokens."""

from typing import Protocol

from sessions.errors import InvalidArgument
from sessions.tokens.estimate import Estimate
from sessions.tokens.exact import Tiktoken

__all__ = ["Counter", "Estimate", "Tiktoken", "counter_or_default", "load"]


class Counter(Protocol):
    def count(self, text: str, /) -> int: ...


_DEFAULT = Estimate()


def counter_or_default(counter: Counter | None) -> Counter:
    if counter is None:
        return _DEFAULT
    if isinstance(counter, str | type) or not callable(getattr(counter, "count", None)):
        raise InvalidArgument(
            "counter must be an object with a count(text) method, such as Estimate() or "
            f"Tiktoken(model), not {type(counter).__name__}."
        )
    return counter


async def load(counter: Counter) -> None:
    """Make the counter ready, off the event loop."""
    if isinstance(counter, Tiktoken):
        await counter.load()
