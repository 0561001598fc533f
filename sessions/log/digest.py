"""A number that stands for all of a log's events, so that a cache can be checked against them."""

import secrets
from collections.abc import Iterable
from zlib import crc32

from sessions.log.rows import Row

_CHECKSUM = 2**32 - 1  # the low bits. The others change only with an erasure
SEALED = 2**62  # set in an encrypted session's digest, so a writer knows to encrypt


def extended(digest: int, added: Iterable[Row]) -> int:
    """The digest after these events, however they were grouped into commits."""
    checksum = digest & _CHECKSUM
    for row in added:
        # A checksum of an encrypted text would confirm a guess at it.
        content = len(row.body) if digest & SEALED else f"{row.extra} {row.body}"
        text = f"{row.kind} {row.parent} {row.created_at} {content}"
        checksum = crc32(text.encode(), checksum)
    return digest & ~_CHECKSUM | checksum


def unrelated() -> int:
    """A digest that follows from no earlier one, and says nothing of the text that was erased."""
    return secrets.randbits(62)
