"""The option that turns encryption on."""

from collections.abc import Awaitable, Callable, Sequence
from importlib.util import find_spec

from sessions.errors import InvalidArgument

KEY_BYTES = 32

KeyService = Callable[[str, str | None], bytes | Awaitable[bytes]]
Key = bytes | KeyService


class Encryption:
    """Content is encrypted under a data key for each owner, which `key` wraps.

    `key` is 32 random bytes, or a function of `(namespace, user_id)`, sync or async, that returns
    them. The namespace is "" or the tenants' names joined by "/", and `user_id` is None for a
    session with no owner. `previous` keys only unwrap, until `rotate_keys()` has replaced them.
    """

    __slots__ = ("_keys",)

    def __init__(self, key: Key, *, previous: Sequence[Key] = ()) -> None:
        if not find_spec("cryptography"):
            raise ImportError("Encryption needs an extra: pip install 'llm-sessions[encryption]'")
        if not isinstance(previous, list | tuple):
            raise InvalidArgument("previous must be a list of keys.")
        self._keys = tuple(
            each if callable(each) else checked_key(each) for each in (key, *previous)
        )

    def __repr__(self) -> str:
        return "Encryption(...)"


def checked_key(key: object) -> bytes:
    if not isinstance(key, bytes | bytearray) or len(key) != KEY_BYTES:
        got = f"{len(key)} bytes" if isinstance(key, bytes | bytearray) else type(key).__name__
        raise InvalidArgument(
            f"A key must be {KEY_BYTES} random bytes, as from secrets.token_bytes({KEY_BYTES}), "
            f"not {got}. Decode one that is in hex or base64."
        )
    return bytes(key)


def check_encryption(given: object) -> Encryption | None:
    if not (given is None or isinstance(given, Encryption)):
        raise InvalidArgument(f"encryption must be an Encryption(key), not {type(given).__name__}.")
    return given
