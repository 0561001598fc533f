"""A graph's values as JSON data, with references in place of the messages that are in the log.

LangGraph's serializer handles objects. Its MessagePack is rewritten as JSON, so that the text in
it can be referred to. Whatever isn't plain data is a dict with one key, which begins with `$`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import Enum
from math import isfinite
from typing import Any, Protocol

import ormsgpack
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.jsonplus import (
    EXT_DELTA_SNAPSHOT,
    EXT_PYDANTIC_V2,
    JsonPlusSerializer,
)
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.types import Send
from pydantic import BaseModel, SecretBytes, SecretStr

from sessions import LimitExceeded
from sessions.integrations.langchain.messages import is_storable
from sessions.integrations.langgraph import copies

_ANY_KEYS = ormsgpack.OPT_NON_STR_KEYS


class References(Protocol):
    def refer(self, messages: list[BaseMessage]) -> list[list[int]] | None:
        """None unless all of them are in the log."""

    def refer_to_content(self, id: str, content: Any) -> list[list[int]] | None:
        """For a message that was written as a dict."""

    def resolve(self, runs: list[list[int]]) -> list[BaseMessage]: ...

    @property
    def texts(self) -> Callable[[int], tuple[str, ...]]: ...


@dataclass(eq=False)
class _Object:
    """One of MessagePack's extension values."""

    code: int
    data: bytes


class Values:
    """With `allows_data_classes`, it also rebuilds those that the program has imported."""

    def __init__(
        self,
        serde: JsonPlusSerializer,
        allows_data_classes: bool,
        references: References | None = None,
    ) -> None:
        self._serde, self._allows_data_classes = serde, allows_data_classes
        self._references = references

    def referring_to(self, references: References | None) -> "Values":
        return Values(self._serde, self._allows_data_classes, references)

    def pack(self, value: Any) -> Any:
        try:
            return self._pack(value)
        except RecursionError:
            raise LimitExceeded(
                "A graph's value is nested more than 128 levels deep, or contains itself. "
                "Flatten it."
            ) from None

    def _pack(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, bool, bytes):
            return value
        if kind in (int, float):
            is_plain = abs(value) < 2**63 and isfinite(value)
            return value if is_plain else {f"${kind.__name__}": repr(value)}
        if kind is dict:
            if all(type(key) is str and not key.startswith("$") for key in value):
                return self._pack_dict(value)
            return {
                "$pairs": [[self._pack(key), self._pack(inner)] for key, inner in value.items()]
            }
        if kind in (list, tuple):
            runs = self._runs(value)
            return {"$messages": runs} if runs else [self._pack(inner) for inner in value]
        if kind is _DeltaSnapshot:  # it holds every message, and the serializer would rebuild each
            return {f"${EXT_DELTA_SNAPSHOT}": self._pack(value.value)}
        if runs := self._runs([value]):
            return {"$message": runs}
        if kind is _Object:
            return self._pack_object(value)
        if kind is Send and getattr(value, "timeout", None) is None:  # it often holds every message
            return {f"$send {value.node}": self._pack(value.arg)}
        encoding, data = self._serde.dumps_typed(value)
        if encoding != "msgpack":
            return {f"$encoded {encoding}": bytes(data)}
        opened = _opened(data)
        is_message = isinstance(value, BaseMessage)  # and it was just looked for
        return self._pack_object(opened, look_up=False) if is_message else self._pack(opened)

    def unpack(self, packed: Any, classes: set[tuple[str, ...]] | None = None) -> Any:
        """Inside an object, `classes` collects the types named, and objects stay MessagePack."""
        if type(packed) is list:
            return [self.unpack(inner, classes) for inner in packed]
        if type(packed) is not dict:
            return packed
        tag = next(iter(packed), "")
        if not tag.startswith("$"):
            return {key: self.unpack(inner, classes) for key, inner in packed.items()}
        (kind, _, detail), inner = tag[1:].partition(" "), packed[tag]
        match kind:
            case "int" | "float":
                return int(inner) if kind == "int" else float(inner)
            case "pairs":
                return {_key(key): value for key, value in self.unpack(inner, classes)}
            case "messages" | "message" if self._references:
                messages = self._references.resolve(inner)
                found = messages if kind == "messages" else messages[0]
                return found if classes is None else self._as_msgpack(found, messages, classes)
            case "content" if self._references:
                return self._references.resolve(inner)[0].content
            case "copy" if self._references:
                return copies.resolved(detail, inner, self._references.texts)
            case "send":
                return Send(detail, self.unpack(inner))
            case "encoded":
                return self._serde.loads_typed((detail, inner))
        return self._unpack_object(int(kind), detail.split(), inner, classes)

    def _pack_dict(self, value: dict[str, Any]) -> dict[str, Any]:
        packed = {key: self._pack(inner) for key, inner in value.items()}
        id, content = value.get("id"), value.get("content")
        is_message = type(id) is str and content and type(content) in (str, list)
        if (
            is_message
            and self._references
            and (runs := self._references.refer_to_content(str(id), content))
        ):
            packed["content"] = {"$content": runs}
        return packed

    def _runs(self, values: Any) -> list[list[int]] | None:
        are_messages = values and all(map(is_storable, values))
        return self._references.refer(list(values)) if are_messages and self._references else None

    def _pack_object(self, found: _Object, *, look_up: bool = True) -> Any:
        fields = _opened(found.data)
        if found.code > EXT_PYDANTIC_V2:  # it names no class
            return {f"${found.code}": self._pack(fields)}
        module, name, *rest = fields
        if look_up and module.startswith("langchain_core.messages."):
            message = self._serde.loads_typed(_typed(ormsgpack.Ext(found.code, found.data)))
            if runs := self._runs([message]):
                return {"$message": runs}
        return {f"${found.code} {module} {name}": self._pack(rest)}

    def _unpack_object(
        self, code: int, path: list[str], packed: Any, outer: set[tuple[str, ...]] | None
    ) -> Any:
        if code == EXT_DELTA_SNAPSHOT and outer is None:
            return _DeltaSnapshot(self.unpack(packed))
        classes = set() if outer is None else outer
        fields = self.unpack(packed, classes)
        if path:
            classes.add(tuple(path))
            fields = [*path, *fields]
        encoded = ormsgpack.Ext(code, ormsgpack.packb(fields, option=_ANY_KEYS))
        if outer is not None:
            return encoded
        allowed = [path for path in classes if self._allows_data_classes and _holds_data(*path)]
        serde = self._serde.with_msgpack_allowlist(allowed) if allowed else self._serde
        return serde.loads_typed(_typed(encoded))

    def _as_msgpack(self, value: Any, messages: list[Any], classes: set[tuple[str, ...]]) -> Any:
        classes.update((type(each).__module__, type(each).__name__) for each in messages)
        data = self._serde.dumps_typed(value)[1]
        return ormsgpack.unpackb(data, ext_hook=ormsgpack.Ext, option=_ANY_KEYS)


def _opened(data: bytes) -> Any:
    return ormsgpack.unpackb(data, ext_hook=_Object, option=_ANY_KEYS)


def _typed(value: ormsgpack.Ext) -> tuple[str, bytes]:
    return "msgpack", ormsgpack.packb(value)


def _key(value: Any) -> Any:
    return tuple(map(_key, value)) if isinstance(value, list) else value


def _holds_data(module: str, name: str) -> bool:
    """Whether it is a class of plain data. Nothing is imported to find out."""
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if not isinstance(found, type):
        return False
    is_named_tuple = issubclass(found, tuple) and hasattr(found, "_fields")
    kinds = BaseModel, Enum, SecretStr, SecretBytes
    return is_named_tuple or is_dataclass(found) or issubclass(found, kinds)
