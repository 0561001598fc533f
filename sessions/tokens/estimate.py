"""The default counter, which needs no vocabulary.

How many tokens a text takes depends on its script, its language and its punctuation, and all three
show in which bytes stand next to which. So the text is turned into a few *views*, in which each
byte sums up the text's last one, two or three. Every byte of every view has a fitted weight, and
the estimate is their sum. Each step is one call into C, with no loop over characters.
"""

import re
from string import ascii_lowercase, ascii_uppercase, digits
from zlib import adler32

from sessions.tokens.weights import WEIGHTS

# A stored weight is 0 to 127, and stands for (weight - ZERO) / UNIT tokens.
ZERO, UNIT = 64, 40
PIECE = 512  # the most weights that Adler-32 adds up without wrapping round
MOST_PIECES = 512  # a longer text is judged from this many, evenly spread
LONGEST_TOKEN = 128

_ASCII = bytes(range(128))
_CONTINUATIONS = bytes(range(128, 192))
_EAST_ASIAN_AS_ONE = bytes.maketrans(bytes(range(0xE3, 0xEE)), b"\xe3" * 11)
# By their first bytes in UTF-8. With weights of its own, one family doesn't blur another's count.
_FAMILIES = [
    re.compile(rb"[%b][%b\x80-\xbf]*" % (first, first))
    for first in (
        rb"\xc2-\xdf",  # accented Latin, Greek, Cyrillic, Armenian, Hebrew, Arabic
        rb"\xe3-\xed",  # Chinese, Japanese, Korean
        rb"\xe0-\xe2\xee-\xf4",  # the scripts of South Asia and Africa, symbols, emoji
    )
]
# The least that a character weighs, by its first byte: kana, then ideographs and Hangul. Thousands
# of these share a few hundred weights, so one short text could otherwise come out far too low.
_LEAST = bytes(0xE3) + bytes([UNIT * 6 // 10] + [UNIT * 9 // 10] * 10) + bytes(0x12)
_CLASSES = ("aeiouy", ascii_lowercase, ascii_uppercase, digits, " ")
_CLASS_OF = bytes(
    next((index for index, members in enumerate(_CLASSES) if chr(byte) in members), len(_CLASSES))
    for byte in range(256)
)


class Estimate:
    """Estimates the tokens of any text, aiming a tenth above what `o200k_base` counts."""

    def count(self, text: str) -> int:
        data = text.encode("utf-8", "surrogatepass")
        size = len(data)
        if size <= PIECE:
            weight = _weigh(data)
        else:
            starts = range(0, size, max(PIECE, size // MOST_PIECES))
            pieces = [data[start : start + PIECE] for start in starts]
            weight = sum(map(_weigh, pieces)) * size // sum(map(len, pieces))
        return max(weight // UNIT, size // LONGEST_TOKEN) + 1 if size else 0


def views(data: bytes) -> list[bytes]:
    """Four views with a byte for each character, then three for each family of scripts.

    Multiplying a text, read as one long number, by 0x1B01 adds 0x1B times each byte to the next:
    that hashes every pair at once. 0x240601 likewise numbers each run of three of the six classes.
    """
    wide = b"" if data.isascii() else data.translate(None, _ASCII)
    characters = data.translate(_EAST_ASIAN_AS_ONE, _CONTINUATIONS) if wide else data
    size = len(characters)
    number = int.from_bytes(characters, "little")
    classes = int.from_bytes(characters.translate(_CLASS_OF), "little")
    found = [
        characters,
        (classes * 0x240601).to_bytes(size + 3, "little")[:size],
        (number * 0x1B01).to_bytes(size + 2, "little")[:size],
        (number * 0x4B01).to_bytes(size + 2, "little")[:size],
    ]
    for family in _FAMILIES if wide else ():
        if not (script := b"".join(family.findall(wide))):
            found += (b"", b"", b"")
            continue
        size = len(script)
        number = int.from_bytes(script, "little")
        found += (
            script,
            (number * 0x4301).to_bytes(size + 2, "little")[:size],
            (number * 0x6B2501).to_bytes(size + 3, "little")[:size],
        )
    return found


def _weigh(data: bytes) -> int:
    weight = 0
    for index, view in enumerate(views(data)):
        if view:  # the low half of Adler-32 is the sum of the bytes, and far faster than sum()
            weight += (adler32(view.translate(WEIGHTS[index]), 0) & 0xFFFF) - ZERO * len(view)
    if weight <= UNIT * (data.count(32) + data.count(10)):  # spares nearly every text the split
        weight = max(weight, UNIT * len(data.split()))  # no word is less than a token
    return weight if data.isascii() else max(weight, adler32(data.translate(_LEAST), 0) & 0xFFFF)
