"""Quick looks at messages that have not been read or checked, to tell which must be."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import partial
from itertools import repeat
from typing import Any

from sessions.messages.parts import COMPACTION

Look = Callable[[list[Any]], Iterable[object]]  # one value for each of some dicts

# Keys that only a call or a result has a value for.
_OF_TOOLS = ("tool_calls", "call_id", "tool_use_id", "input", "functionCall", "functionResponse")


def with_role(given: list[Any], roles: Set[str | None], first: int) -> Iterator[int]:
    """From `first` on, the places of the messages that have one of these roles, newest first."""
    return _places(given, partial(_values, "role"), roles, first)


def compactions(given: list[Any], format: str) -> Iterator[int]:
    """The places of a provider's compactions, newest first."""
    if format == "responses":
        return _places(given, partial(_values, "type"), {COMPACTION})
    return _places(given, _first_types, {COMPACTION}) if format == "anthropic" else iter(())


def has_content(message: Any) -> bool:
    """True where it is plain to see."""
    fields = _fields(message)
    content = fields.get("content") or fields.get("parts")
    if content and type(content) is list:
        fields = _fields(content[-1])
        content = fields.get("text")
    return bool(content.strip()) if type(content) is str else any(map(fields.get, _OF_TOOLS))


def _places(given: list[Any], look: Look, wanted: Set[object], first: int = 0) -> Iterator[int]:
    """In ever larger runs, each ruled out by one pass in C where it can be."""
    end, size = len(given), 16
    while end > first:
        start = max(first, end - size)
        if _may_hold(given[start:end], look, wanted):
            values = list(look([_fields(message) for message in given[start:end]]))
            for at in range(end - 1, start - 1, -1):
                if isinstance(value := values[at - start], str | None) and value in wanted:
                    yield at
        end, size = start, min(4 * size, 1_024)


def _may_hold(messages: list[Any], look: Look, wanted: Set[object]) -> bool:
    try:
        return not wanted.isdisjoint(look(messages))
    except TypeError:  # SDK objects, or something malformed
        return True


def _values(key: str, messages: list[Any]) -> Iterable[object]:
    return map(dict.get, messages, repeat(key))


def _first_types(messages: list[Any]) -> Iterable[object]:
    """Anthropic puts a compaction first in its reply."""
    return [
        (block if type(block := blocks[0]) is dict else _fields(block)).get("type")
        if type(blocks) is list and blocks
        else None
        for blocks in _values("content", messages)
    ]


def _fields(message: Any) -> dict[str, Any]:
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})
