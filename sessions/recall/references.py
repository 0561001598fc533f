"""Which messages a history tool's result quotes, so that it can be erased with them."""

import re
from base64 import b32decode, b32encode
from collections.abc import Sequence
from typing import NamedTuple

from sessions.messages.parts import Part, Result
from sessions.recall.content import QUOTE_OPENING

_SEQ = r"seq (\d{1,18}), \d{4}-\d\d-\d\d \d\d:\d\d UTC"
_ONE_MESSAGE = re.compile(rf"{re.escape(QUOTE_OPENING)}: {_SEQ}")
_LINE = r"(?:\n|\\n)\["  # a framework may have written the result as JSON
_HEADING = re.compile(_LINE + _SEQ)
_ELSEWHERE = re.compile(_LINE + r"another conversation #([a-z2-7]{24}), ")
_LOG = re.compile(r"[^\]]{0,400}? Log #([a-z2-7]{16})\.")
_SEQ_BITS = 56  # beside a key of 64, which makes 24 letters


class Quoted(NamedTuple):
    seq: int
    session: int | None  # the key of the session whose seq it is. Release 0.1 named none
    is_elsewhere: bool = False  # it was not read from the session that the tool was run on


def quoted_in(parts: Sequence[Part]) -> set[Quoted]:
    quoted = set()
    for text in [p.text for p in parts if type(p) is Result and QUOTE_OPENING in p.text]:
        start = text.index(QUOTE_OPENING)
        key = _key(_number(log[1])) if (log := _LOG.match(text, start)) else None
        if whole := _ONE_MESSAGE.match(text, start):  # any headings below are that message's text
            quoted.add(Quoted(int(whole[1]), key))
            continue
        quoted.update([Quoted(seq, key) for seq in seqs_in(text)])
        for code in _ELSEWHERE.findall(text):
            owner, seq = divmod(_number(code), 1 << _SEQ_BITS)
            quoted.update([Quoted(seq, owner, is_elsewhere=True)] if _key(owner) else [])
    return quoted


def seqs_in(text: str) -> set[int]:
    """Those in the headings of several quoted messages."""
    return set(map(int, _HEADING.findall(text)))


def log_mark(key: int) -> str:
    """The sentence that says whose seqs a result names, since it may be appended anywhere."""
    return f" Log #{_code(key, 10)}."


def place_elsewhere(owner: int, seq: int) -> str:
    """How a heading names another session's message. A seq would be taken for one of this log."""
    return f"another conversation #{_code(owner << _SEQ_BITS | seq, 15)}"


def _code(number: int, size: int) -> str:
    return b32encode(number.to_bytes(size)).decode().lower()


def _number(code: str) -> int:
    return int.from_bytes(b32decode(code.upper()))


def _key(number: int) -> int | None:
    return number if 0 < number < 2**63 else None
