"""Values as JSON text, exactly: what is decoded equals what was encoded, or it was refused.

Bytes and lone surrogates have no JSON form. A value that holds any is stored as
`{"$exact": ...}`, in which each of them is a one-key object of base64.
"""

import marshal
import re
from base64 import b64decode, b64encode
from enum import Enum
from itertools import repeat
from math import inf, isfinite
from typing import Any, NoReturn

from msgspec import Struct
from msgspec.json import Decoder, Encoder
from pydantic_core import from_json, to_json, to_jsonable_python

from sessions.errors import InvalidArgument, SessionsError
from sessions.limits import MAX_NESTING
from sessions.messages.size_limits import check_shape, check_size, too_deep

EXACT_KEY = "$exact"
EXACT = f'{{"{EXACT_KEY}":'
_SMALL, _LEAST_SHARE = 2**22, 64  # characters
_write_json, _read_json = Encoder().encode, Decoder().decode
_SURROGATE = re.compile(rb"\xed[\xa0-\xbf]")  # as marshal writes one


def encode(
    value: Any, what: str, refusal: type[SessionsError] = InvalidArgument
) -> tuple[str, Any]:
    """The text for a user's value, and a plain copy of it. SDK objects become their dumps."""
    value = plain(value)
    if _is_json(value, _SMALL):  # as nearly every message is, so it needs no further checks
        data = _write_json(value)
        return data.decode(), _read_json(data)
    check_shape(value, what)
    data = _as_json(value, _Tagger(what, refusal, MAX_NESTING))
    check_size(len(data), what)
    text = data.decode()
    return text, decode(text)


def _is_json(value: Any, room: float = inf) -> bool:
    """Whether JSON holds it exactly, within `room` characters.

    A container shares its room out among its values, which bounds both size and depth.
    """
    kind = type(value)
    if kind is dict or kind is _Dump:
        if (share := room / (len(value) + 1)) < _LEAST_SHARE or EXACT_KEY in value:
            return False
        for key, inner in value.items():
            if not (type(key) is str and len(key) <= share and (key.isascii() or _is_utf8(key))):
                return False
            is_short_ascii = type(inner) is str and len(inner) <= share and inner.isascii()
            if not (is_short_ascii or _is_json(inner, share)):
                return False
        return True
    if kind is str:
        return len(value) <= room and _is_utf8(value)
    if kind is list:
        share = room / (len(value) + 1)
        return share >= _LEAST_SHARE and all(map(_is_json, value, repeat(share)))
    if kind is int or kind is float:
        return bool(abs(value) < 2**63)  # which NaN is not
    return value is None or kind is bool


def _as_json(value: Any, tagger: "_Tagger") -> bytes:
    if _is_json(value):
        return _write_json(value)
    tagged = tagger.tag(value, 0, from_sdk=False)
    return to_json({EXACT_KEY: tagged} if tagger.used else tagged)


def encode_object(value: Any, what: str) -> tuple[str, dict[str, Any]]:
    value = plain(value)
    if not isinstance(value, dict):
        raise InvalidArgument(f"{what} must be a dict, not {type(value).__name__}.")
    return encode(value, what)


def dump(value: Any) -> str:
    """The text for a record of our own, made of values that `encode` has accepted."""
    return _as_json(value, _Tagger("The record", InvalidArgument, MAX_NESTING + 8)).decode()


def stored_form(struct: Struct) -> Any:
    """One of our structs as the plain value that reading it back would give."""
    return _read_json(_write_json(struct))


def decode(text: str) -> Any:
    value = _read_json(text)
    return _untag(value[EXACT_KEY]) if text.startswith(EXACT) else value


def plain(value: Any) -> Any:
    """An SDK object as the SDK itself would send it; anything else as it is."""
    if type(value) is dict or not hasattr(value, "model_dump"):
        return value
    # An alias is a field's name on the wire, such as `from`. Gemini's API reads both spellings.
    by_alias = not getattr(value, "model_config", {}).get("alias_generator")
    local = getattr(value, "__api_exclude__", None)  # what the SDK adds for the caller alone
    dump = value.model_dump(exclude_unset=True, by_alias=by_alias, exclude=local, warnings=False)
    if "role" not in dump and isinstance(role := getattr(value, "role", None), str):
        dump["role"] = role  # a class's default, as in Gemini's ModelContent
    return _Dump(dump)


def copy(value: Any) -> Any:
    """A deep copy of a decoded value, many times faster than `deepcopy`."""
    return marshal.loads(marshal.dumps(value))


def as_text(value: Any) -> str:
    """Compact JSON for reading and counting, whatever a decoded value holds."""
    return to_json(sendable(value), bytes_mode="base64").decode()


def is_object(text: str) -> bool:
    """Whether the text is a well-formed JSON object."""
    try:
        return type(_read_json(text)) is dict
    except (ValueError, RecursionError):
        return False


def as_object(text: str) -> dict[str, Any] | None:
    """The JSON object in a text, if it is one that a request can carry."""
    try:
        value = from_json(text, allow_inf_nan=False)
        check_shape(value, "The text")
    except (ValueError, TypeError):
        return None
    # A number such as 1e999 is read as infinity, which can't be written again.
    is_finite = to_json(value, inf_nan_mode="null") == to_json(value)
    return value if isinstance(value, dict) and is_finite else None


def sendable(value: Any) -> Any:
    """The value with lone surrogates replaced, so that it can be encoded as UTF-8."""
    return _mended(value) if _SURROGATE.search(marshal.dumps(value)) else value


def marshalled(value: Any) -> bytes:
    """The `sendable` value, in a form from which `marshal.loads` makes copies quickly."""
    data = marshal.dumps(value)
    return marshal.dumps(_mended(value)) if _SURROGATE.search(data) else data


class _Dump(dict[str, Any]):
    """An SDK's dump, whose other types are written as the SDK itself would send them."""


class _Tagger:
    def __init__(self, what: str, refusal: type[SessionsError], nesting: int) -> None:
        self.what, self.refusal, self.nesting = what, refusal, nesting
        self.used = False

    def tag(self, value: Any, depth: int, *, from_sdk: bool) -> Any:
        value = value.value if isinstance(value, Enum) else plain(value)
        from_sdk = from_sdk or isinstance(value, _Dump)
        if isinstance(value, dict | list) and depth >= self.nesting:
            raise too_deep(self.what)
        if isinstance(value, dict):
            return {
                self._key(key): self.tag(inner, depth + 1, from_sdk=from_sdk)
                for key, inner in value.items()
            }
        if isinstance(value, list) or (from_sdk and isinstance(value, tuple)):
            return [self.tag(inner, depth + 1, from_sdk=from_sdk) for inner in value]
        if isinstance(value, bytes):
            return self._tagged("$bytes", value)
        if isinstance(value, str):
            return value if _is_utf8(value) else self._tagged("$text", _raw(value))
        if isinstance(value, float) and not isfinite(value):
            raise self._refused("NaN or infinity")
        if isinstance(value, int) and value.bit_length() > 10_000:
            raise self._refused("a number of thousands of digits")
        if value is None or isinstance(value, int | float):
            return value
        if from_sdk:  # a date, a Decimal or a UUID, for example
            return self.tag(to_jsonable_python(value, fallback=self._refuse), depth, from_sdk=True)
        return self._refuse(value)

    def _refuse(self, value: object) -> NoReturn:
        raise self._refused(f"a value of type {type(value).__name__}")

    def _key(self, key: object) -> str:
        if not isinstance(key, str):
            raise self._refused(f"a key of type {type(key).__name__}")
        if key.startswith("$") or not _is_utf8(key):
            self.used = True
            return f"$:{_base64(_raw(key))}"
        return key

    def _tagged(self, tag: str, data: bytes) -> dict[str, str]:
        self.used = True
        return {tag: _base64(data)}

    def _refused(self, found: str) -> SessionsError:
        return self.refusal(
            f"{self.what} holds {found}, which can't be stored exactly. Use dicts with string "
            "keys, lists, strings, bytes, finite numbers, booleans and None."
        )


def _untag(value: Any) -> Any:
    if isinstance(value, list):
        return [_untag(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    if "$bytes" in value:
        return b64decode(value["$bytes"])
    if "$text" in value:
        return _text(value["$text"])
    return {_text(k[2:]) if k.startswith("$:") else k: _untag(v) for k, v in value.items()}


def _mended(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, list):
        return [_mended(inner) for inner in value]
    if isinstance(value, dict):
        return {_mended(key): _mended(inner) for key, inner in value.items()}
    return value


def _is_utf8(text: str) -> bool:
    return text.isascii() or text.encode(errors="ignore") == _raw(text)


def _raw(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _text(encoded: str) -> str:
    return b64decode(encoded).decode("utf-8", "surrogatepass")


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
