"""Keeping handles alive across `clear()`, which gives their session a new row."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from functools import wraps
from typing import Any, TypeVar

from sessions.errors import Conflict, EventNotFound, SessionNotFound

T = TypeVar("T", bound=type)
Method = Callable[..., Awaitable[Any]]

_NAMING_EVENTS = ("to", "at", "seq", "after", "before", "sources", "context")  # options


def following_clears(handle_class: T) -> T:
    """Make each public call retry on the new row, if it finds that the old one is gone."""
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
            refuse_old_seqs(handle.id, args, options)

    return call


def refuse_old_seqs(id: str, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    """The new log uses the same numbers for other events."""
    if options.get("expect") is not None:
        raise Conflict(id, options["expect"], 0)
    given = [options.get(name) for name in _NAMING_EVENTS]
    if any(type(each) is int for each in args) or any(each not in (None, (), []) for each in given):
        raise EventNotFound(
            f"Session {id!r} was cleared since this handle last used it, so its old seqs name "
            "nothing. Nothing was saved. Read the session again."
        )
