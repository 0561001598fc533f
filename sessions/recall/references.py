"""Which messages a stored quotation holds, so that it can be erased with them."""

import re
from base64 import b32decode, b32encode
from collections.abc import Sequence
from typing import NamedTuple

from sessions.messages.parts import Part, Result
from sessions.recall.content import QUOTE_OPENING

_HEADING = re.compile(r"\bseq (\d{1,18}), \d{4}-\d\d-\d\d \d\d:\d\d UTC")
_ELSEWHERE = re.compile(r"\banother conversation #([a-z2-7]{24}), ")
_SEQ_BITS = 56  # beside a key of 64, which makes 24 letters


class Quoted(NamedTuple):
    owner: int | None  # the key of the session whose row it is, or None within the same log
    seq: int


def quoted_in(parts: Sequence[Part]) -> set[Quoted]:
    """Those in the results of the history tools."""
    quoted = set()
    for text in [p.text for p in parts if type(p) is Result and QUOTE_OPENING in p.text]:
        quoted.update([Quoted(None, seq) for seq in seqs_in(text)])
        for code in _ELSEWHERE.findall(text):
            owner, seq = divmod(int.from_bytes(b32decode(code.upper())), 1 << _SEQ_BITS)
            quoted.update([Quoted(owner, seq)] if 0 < owner < 2**63 else [])
    return quoted


def seqs_in(text: str) -> set[int]:
    """Those of the same log."""
    return set(map(int, _HEADING.findall(text)))


def place_elsewhere(owner: int, seq: int) -> str:
    """How a heading names another session's message. A seq would be taken for one of this log."""
    code = b32encode((owner << _SEQ_BITS | seq).to_bytes(15)).decode().lower()
    return f"another conversation #{code}"
