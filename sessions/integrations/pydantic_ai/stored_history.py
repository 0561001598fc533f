"""Lining a run's messages up with the session's window, by the last response that both hold."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ToolReturnPart,
)

from sessions.integrations import count_saved


class StoredHistory:
    """The session's compressed messages, as a run began with them."""

    def __init__(self, messages: list[ModelMessage]) -> None:
        self.messages = messages
        responses = (at for at, m in enumerate(messages, 1) if isinstance(m, ModelResponse))
        self._end = max(responses, default=0)  # how many there are up to the last response

    def count_stored(self, messages: list[ModelMessage]) -> int | None:
        """How many of these messages are stored. None if they lack the last stored response."""
        if not self._end:
            return 0
        sought = _identity(self.messages[self._end - 1])
        return count_saved(messages, lambda message: _identity(message) == sought) or None

    def compressed(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """The messages, with the stored ones replaced by their compressed form."""
        if not (end := self.count_stored(messages)):
            return messages
        first, *rest = self.messages[: self._end]
        # The run may have evaluated a dynamic system prompt again, or put in a new one.
        if isinstance(first, ModelRequest) and (prompt := _prompt(messages[0])):
            first = replace(first, parts=[*prompt, *first.parts[len(_prompt(first)) :]])
        return [first, *rest, *messages[end:]]

    def unsaved(self, messages: list[ModelMessage]) -> list[ModelMessage] | None:
        """The messages that are not stored yet. None if they lack the last stored response."""
        if (end := self.count_stored(messages)) is None:
            return None
        # A run merges requests that follow each other, so the stored ones are known by their parts.
        stored = {_key(part) for message in self.messages[self._end :] for part in message.parts}
        unsaved = messages[end:]
        for at, message in enumerate(unsaved):
            if not (stored and isinstance(message, ModelRequest)):
                break
            keys = [_key(part) for part in message.parts]
            new = [part for part, key in zip(message.parts, keys, strict=True) if key not in stored]
            unsaved[at] = replace(message, parts=new)
            stored.difference_update(keys)
        return [each for each in unsaved if each.parts or isinstance(each, ModelResponse)]


def _identity(message: ModelMessage) -> object:
    return message.kind, message.timestamp, message.run_id


def _key(part: Any) -> object:
    if isinstance(part, ToolReturnPart):
        return part.tool_call_id
    return part.part_kind, getattr(part, "timestamp", None)


def _prompt(message: ModelMessage) -> list[Any]:
    return list(takewhile(lambda part: isinstance(part, SystemPromptPart), message.parts))
