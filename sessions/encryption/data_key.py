"""One owner's key. This is the only module that calls `cryptography`."""

import os
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from sessions.encryption.envelope import HEADER, JOINT, damaged, header_of
from sessions.encryption.settings import KEY_BYTES

_NONCE = 12  # bytes


class DataKey:
    """A `place` says where a value is stored. The value opens nowhere else."""

    def __init__(self, id: int, secret: bytes | None = None) -> None:
        self.id, self.header = id, header_of(id)
        self._secret = secret or os.urandom(KEY_BYTES)
        self._values = AESGCM(_derived(self._secret, "values"))

    @classmethod
    def unwrapped(cls, id: int, wrapped: bytes, key: bytes, owner: str) -> "DataKey | None":
        """None unless that key wrapped it, for that owner."""
        try:
            return cls(id, aes_key_unwrap(_derived(key, f"wrapping {id} {owner}"), wrapped))
        except InvalidUnwrap:
            return None

    def wrapped(self, key: bytes, owner: str) -> bytes:
        return aes_key_wrap(_derived(key, f"wrapping {self.id} {owner}"), self._secret)

    def seal_text(self, text: str, place: str, tail: str = "") -> str:
        """`tail` is the envelope's remains and visible part."""
        encrypted = self._encrypted(text.encode(), _bound_to(place, tail))
        return f"{self.header}{_base64(encrypted)}{tail}"

    def open_text(self, sealed: str, place: str) -> str:
        own, joint, tail = sealed[HEADER:].partition(JOINT)
        if not sealed.startswith(self.header):
            raise damaged(place)
        try:
            return self._decrypted(a2b_base64(own), _bound_to(place, joint + tail)).decode()
        except (InvalidTag, ValueError):
            raise damaged(place) from None

    def seal_bytes(self, data: bytes, place: str) -> bytes:
        return self.header.encode() + self._encrypted(data, place)

    def open_bytes(self, sealed: bytes, place: str) -> bytes:
        if not sealed.startswith(self.header.encode()):
            raise damaged(place)
        try:
            return self._decrypted(memoryview(sealed)[HEADER:], place)
        except (InvalidTag, ValueError):
            raise damaged(place) from None

    def seal_name(self, name: str, place: str) -> str:
        """Equal names in one place are sealed alike, so that SQL can look them up."""
        return self.header + _base64(self._names.encrypt(f" {name}".encode(), [place.encode()]))

    def open_name(self, sealed: str, place: str) -> str:
        try:
            return self._names.decrypt(a2b_base64(sealed[HEADER:]), [place.encode()]).decode()[1:]
        except (InvalidTag, ValueError):
            raise damaged(place) from None

    def digest(self, parts: Iterable[bytes]) -> bytes:
        """Without the key, it confirms no guess."""
        hashed = self._digests.copy()
        for part in parts:
            hashed.update(part)
        return hashed.finalize()

    @cached_property
    def _names(self) -> AESSIV:
        return AESSIV(_derived(self._secret, "names", 2 * KEY_BYTES))

    @cached_property
    def _digests(self) -> HMAC:
        return HMAC(_derived(self._secret, "digests"), SHA256())

    def _encrypted(self, data: bytes, place: str) -> bytes:
        nonce = os.urandom(_NONCE)
        return nonce + self._values.encrypt(nonce, data, place.encode())

    def _decrypted(self, sealed: bytes | memoryview, place: str) -> bytes:
        return self._values.decrypt(sealed[:_NONCE], sealed[_NONCE:], place.encode())


def _bound_to(place: str, tail: str) -> str:
    """A tail begins with a joint. One in an entry's name must not pass for the start of a tail."""
    return place.replace(JOINT, "\0") + tail


def _derived(secret: bytes, purpose: str, size: int = KEY_BYTES) -> bytes:
    return HKDF(SHA256(), size, salt=None, info=f"llm-sessions {purpose}".encode()).derive(secret)


def _base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()
