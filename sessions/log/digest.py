"""A number that stands for all of a log's events, so that a cache can be checked against them."""

import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING
from zlib import crc32

from sessions.log.rows import Row

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

_CHECKSUM = 2**32 - 1  # the low bits. The others change only with an erasure
SEALED = 2**62  # set in an encrypted session's digest, so a writer knows to encrypt


def extended(digest: int, added: Iterable[Row], key: "DataKey | None") -> int:
    """The digest after these events, however they were grouped into commits.

    An encrypted session's takes its `key`, or it would confirm a guess at the text.
    """
    checksum = digest & _CHECKSUM
    for row in added:
        text = f"{row.kind} {row.parent} {row.created_at} {row.extra} {row.body}".encode()
        checksum = crc32(key.digest([b"event %d " % row.seq, text]) if key else text, checksum)
    return digest & ~_CHECKSUM | checksum


def unrelated() -> int:
    """A digest that follows from no earlier one, and says nothing of the text that was erased."""
    return secrets.randbits(62)
