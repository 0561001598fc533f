"""What a run's models used, gathered from wherever they were called."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sessions.messages.parts import Json

# A context variable, so that it also reaches a model compressor inside the application's function.
_usages: ContextVar[list[Json] | None] = ContextVar("usages", default=None)


@contextmanager
def gathering(usages: list[Json]) -> Iterator[None]:
    token = _usages.set(usages)
    try:
        yield
    finally:
        _usages.reset(token)


def record(model: str, reply: Any) -> None:
    """Note the usage of an SDK's reply, in the provider's own fields, with the model's name."""
    usage, usages = getattr(reply, "usage", None), _usages.get()
    if usages is not None and usage and hasattr(usage, "model_dump"):
        usages.append({**usage.model_dump(mode="json", exclude_none=True), "model": model})
