"""Terms as 40-bit hashes, so that the index holds no text.

A key's upper 24 bits are hashed from the term's first letters, one group of bits for each letter.
The terms that begin alike therefore lie in one range of keys, which is how a prefix is found.
"""

from functools import lru_cache
from hashlib import blake2b

from sessions.recall.terms import LOOSE, PREFIX, WORDS_CACHED, is_unspaced

KEY_BITS = 40
SPEAKER = "@"  # marks the terms of a speaker's name

_LETTER_BITS = (5, 4, 4, 3, 8)  # for the first letter, the first two, and so on up to PREFIX
_WHOLE_BITS = KEY_BITS - sum(_LETTER_BITS)

KeyRange = tuple[int, int]  # the first key, and the one after the last


def key_of(term: str) -> int:
    if term.startswith(LOOSE):
        return _beginning(term[1:]) << _WHOLE_BITS
    return _beginning(term) << _WHOLE_BITS | max(1, _hash(f" {term}", _WHOLE_BITS))


def is_loose(key: int) -> bool:
    return not key % (1 << _WHOLE_BITS)


@lru_cache(WORDS_CACHED)
def range_of(term: str) -> KeyRange:
    """The keys that a query's term matches. A loose one matches all that begin as it does."""
    if not term.startswith(LOOSE):
        key = key_of(term)
        return key, key + 1
    prefix = term[1 : PREFIX + 1]
    letters = min(len(prefix), PREFIX if prefix.isalpha() else PREFIX - 1)
    free = _WHOLE_BITS + (0 if is_unspaced(prefix) else sum(_LETTER_BITS[letters:]))
    first = key_of(LOOSE + prefix) >> free << free
    return first, first + (1 << free)


def _beginning(term: str) -> int:
    if is_unspaced(term):
        return _hash(term[0], KEY_BITS - _WHOLE_BITS)
    bits = 0
    for letters, width in enumerate(_LETTER_BITS, 1):
        # Thousands of ids may begin alike, so they spend the last group on telling them apart.
        part = term if letters == PREFIX and not term.isalpha() else term[:letters]
        bits = bits << width | _hash(f"{letters}{part}", width)
    return bits


def _hash(text: str, bits: int) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=3).digest()) >> 24 - bits
