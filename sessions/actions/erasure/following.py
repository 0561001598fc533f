"""Keeping handles alive across `clear()`, which gives their session a new row."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from functools import wraps
from typing import Any, TypeVar

from sessions.errors import SessionNotFound

T = TypeVar("T", bound=type)
Method = Callable[..., Awaitable[Any]]


def following_clears(handle_class: T) -> T:
    """Have each public call go again on the new row, when it finds that the old one is gone."""
    for name, method in list(vars(handle_class).items()):
        if not name.startswith("_") and inspect.iscoroutinefunction(method):
            setattr(handle_class, name, _following(method))
    return handle_class


def _following(method: Method) -> Method:
    @wraps(method)
    async def call(handle: Any, /, *args: Any, **options: Any) -> Any:
        for name, value in options.items():
            if isinstance(value, Iterator):  # a second attempt would find it used up
                options[name] = list(value)
        while True:
            record = handle._record
            try:
                return await method(handle, *args, **options)
            except SessionNotFound:
                if not await handle._follow_clearing() or handle._record == record:
                    raise

    return call
