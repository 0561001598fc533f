"""Finding messages in a list by role or type, without the cost of parsing each one."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import partial
from heapq import merge
from itertools import repeat
from typing import Any

from sessions.messages.formats import Format
from sessions.messages.parts import COMPACTION

Look = Callable[[list[Any]], Iterable[object]]  # one value for each of some dicts

# Keys that only a call or a result has a value for.
_OF_TOOLS = ("tool_calls", "call_id", "tool_use_id", "input", "functionCall", "functionResponse")


def with_role(given: list[Any], roles: Set[str | None], first: int) -> Iterator[int]:
    """From `first` on, the places of the messages that have one of these roles, newest first."""
    return _places(given, partial(_values, "role"), roles, first)


def with_type(given: list[Any], types: Set[str], first: int = 0) -> Iterator[int]:
    return _places(given, partial(_values, "type"), types, first)


def system_messages(given: list[Any], format: Format, first: int) -> Iterator[int]:
    """The places of system messages and of items that change a setting, newest first."""
    roles = {name for name, meaning in format.roles.items() if meaning == "system"}
    items = with_type(given, {"configuration_update"}, first) if format.name == "responses" else ()
    return merge(with_role(given, roles, first), items, reverse=True)


def compactions(given: list[Any], format: str) -> Iterator[int]:
    """The places of a provider's compactions, newest first."""
    if format == "responses":
        return with_type(given, {COMPACTION})
    return _places(given, _first_types, {COMPACTION}) if format == "anthropic" else iter(())


def has_content(message: Any) -> bool:
    """True if it is certainly not empty. After False, only parsing it can tell."""
    fields = fields_of(message)
    content = fields.get("content") or fields.get("parts")
    if content and type(content) is list:
        fields = fields_of(content[-1])
        content = fields.get("text")
    return bool(content.strip()) if type(content) is str else any(map(fields.get, _OF_TOOLS))


def _places(given: list[Any], look: Look, wanted: Set[object], first: int = 0) -> Iterator[int]:
    """Looks through ever larger runs, since most runs can be ruled out without a Python loop."""
    end, size = len(given), 16
    while end > first:
        start = max(first, end - size)
        run = given[start:end]
        values = list(look(run if set(map(type, run)) == {dict} else list(map(fields_of, run))))
        if any(value in values for value in wanted):
            for at in range(end - 1, start - 1, -1):
                if isinstance(value := values[at - start], str | None) and value in wanted:
                    yield at
        end, size = start, min(4 * size, 1_024)


def _values(key: str, messages: list[Any]) -> Iterable[object]:
    return map(dict.get, messages, repeat(key))


def _first_types(messages: list[Any]) -> Iterable[object]:
    """Anthropic puts a compaction first in its reply."""
    return [
        (block if type(block := blocks[0]) is dict else fields_of(block)).get("type")
        if type(blocks) is list and blocks
        else None
        for blocks in _values("content", messages)
    ]


def fields_of(message: Any) -> dict[str, Any]:
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})
