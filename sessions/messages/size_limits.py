"""Refusing a value that is too large or too deep, before any time goes into writing it out."""

from collections.abc import Iterable
from typing import Any

from sessions.errors import LimitExceeded
from sessions.limits import MAX_NESTING, MAX_VALUE_BYTES


def check_shape(value: Any, what: str) -> None:
    """A part that occurs many times is visited once a level, however large its copies would be."""
    level: Iterable[tuple[Any, int]] = [([value], 1)]
    size = -1
    for _ in range(MAX_NESTING + 1):
        below: dict[int, tuple[Any, int]] = {}
        for container, times in level:
            own = len(container)
            for inner in (
                (*container, *container.values()) if isinstance(container, dict) else container
            ):
                if isinstance(inner, str | bytes):
                    own += len(inner)
                elif isinstance(inner, dict | list):
                    known = below.get(id(inner))
                    below[id(inner)] = inner, times + known[1] if known else times
            size += own * times
        check_size(size, what)
        if not below:
            return
        level = below.values()
    raise too_deep(what)


def check_size(size: int, what: str) -> None:
    if size > MAX_VALUE_BYTES:
        raise LimitExceeded(
            f"{what} is at least {size:,} bytes as JSON; the limit is {MAX_VALUE_BYTES:,}. "
            "Keep large files elsewhere and store a link."
        )


def too_deep(what: str) -> LimitExceeded:
    return LimitExceeded(
        f"{what} is nested more than {MAX_NESTING} levels deep, or contains itself. Flatten it."
    )
