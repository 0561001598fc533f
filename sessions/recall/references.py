"""Which messages a history tool's result quotes, so that it can be erased with them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sessions.messages.parts import Part, Result
from sessions.recall.content import QUOTE_OPENING

_HEADING = re.compile(r"\bseq (\d{1,18}), \d{4}-\d\d-\d\d \d\d:\d\d UTC")


class Quoted(NamedTuple):
    owner: int | None  # the key of the session whose row it is, or None within the same log
    seq: int


def quoted_in(parts: Sequence[Part]) -> set[Quoted]:
    texts = [part.text for part in parts if type(part) is Result]
    quotations = (text for text in texts if QUOTE_OPENING in text)
    return {Quoted(None, int(seq)) for text in quotations for seq in _HEADING.findall(text)}
