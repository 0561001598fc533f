"""Taking the text of erased messages out of values that copied it."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from sessions.messages.codec import as_object
from sessions.messages.message import Message
from sessions.messages.parts import media_in

ERASED = "[erased]"
_SHORTEST_PHRASE, _SHORTEST_EXCERPT, _LONGEST_WORD = 4, 8, 24  # characters


def without_copies(value: Any, messages: Iterable[Message]) -> Any:
    """JSON data with `[erased]` where it repeats these messages' text, reasoning or arguments."""
    return Copies(messages).erased_from(value)


class Copies:
    """A string is a copy if it is one of the messages' texts, an excerpt of one, or contains one.

    A plain word or a short number counts only as a whole text, since statuses, names and counts
    are often found inside one by chance. An attachment counts only whole, as bytes or as base64.

    An excerpt counts from 8 characters, and a number from 8 digits. An erased number becomes 0.
    """

    def __init__(self, messages: Iterable[Message]) -> None:
        messages = list(messages)
        media = [each for message in messages for each in media_in(message.parts)]
        self._files = {_as_base64(each.data) for each in media if each.data}
        self._texts = {text for message in messages for text in _texts_of(message) if text.strip()}
        self._joined = "\0".join(self._texts)
        phrases = [text for text in self._texts if _is_distinctive(text, _SHORTEST_PHRASE)]
        forms = {form for text in phrases for form in _written_forms(text)}
        forms |= {each for each in self._files if _is_distinctive(each, _SHORTEST_EXCERPT)}
        self._phrases = sorted(forms, key=len, reverse=True)

    def erased_from(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._key(key): self.erased_from(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.erased_from(inner) for inner in value]
        if isinstance(value, str):
            return ERASED if value in self._texts else self._within(value)
        if isinstance(value, bytes):
            return b"" if self._files and _as_base64(value) in self._files else value
        is_long_number = type(value) is int and len(str(value)) >= _SHORTEST_EXCERPT
        return 0 if is_long_number and str(value) in self._joined else value

    def _key(self, key: str) -> str:
        """One that begins with `$` is an adapter's own tag, without which it can't read a value."""
        return key if key.startswith("$") else self._within(key)

    def _within(self, text: str) -> str:
        if _is_distinctive(text, _SHORTEST_EXCERPT) and text in self._joined:
            return ERASED
        for phrase in self._phrases:
            text = text.replace(phrase, ERASED)
        return text


def _texts_of(message: Message) -> Iterator[str]:
    yield from (message.text, *message.reasoning)
    for call in message.calls:
        arguments = as_object(call.arguments)
        yield from [call.arguments] if arguments is None else _leaves(arguments)


def _as_base64(data: str | bytes) -> str:
    return data if isinstance(data, str) else b64encode(data).decode()


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif isinstance(value, str) or (type(value) is int and len(str(value)) >= _SHORTEST_EXCERPT):
        yield str(value)


def _written_forms(text: str) -> set[str]:
    """As it stands, and as it is quoted by Python and in JSON."""
    quoted = repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False)
    return {text, *(each[1:-1] for each in quoted)}


def _is_distinctive(text: str, shortest: int) -> bool:
    is_word = text.isascii() and text.replace("_", "").isalpha() and len(text) <= _LONGEST_WORD
    return len(text) >= shortest and not is_word
