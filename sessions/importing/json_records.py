"""The JSON values of a text, one at a time, with the lines on which they begin.

The standard decoder reads each from a window of the text. It gives every string and number back
exactly, where the streaming parsers change or refuse lone surrogates, which chat exports hold.
"""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from sessions.importing.files import Refused

_BLOCK = 2**20  # characters read at a time
_LONGEST_TOKEN = 16  # an error this near the window's end may be only where the window was cut
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined have a byte-order mark inside
_ONE_A_LINE = re.compile(r"\{[^\n]*[^\s{\[,]\s*\n\{|\{[^\n]*\n\s*\{\"")
_DECODER = json.JSONDecoder()


class Record(NamedTuple):
    data: Any
    line: int
    list_number: int  # which of the outermost lists it is an item of, or 0


def records_of(text: IO[str], name: str) -> Iterator[Record]:
    """Any number of values, as in JSON Lines. An outermost list gives its items."""
    window, lists = _Window(text, name), 0
    while mark := window.next_mark():
        if mark != "[":
            yield window.record(0)
            continue
        lists += 1
        window.advance(1)
        while window.next_mark() != "]":
            yield window.record(lists)
            if (mark := window.next_mark()) == ",":
                window.advance(1)
                if window.next_mark() == "]":
                    raise window.invalid("it can't have a comma before a closing bracket")
            elif mark != "]":
                raise window.invalid("a comma is missing" if mark else "it is cut short")
        window.advance(1)


class _Window:
    def __init__(self, text: IO[str], name: str) -> None:
        self._source, self._name = text, name
        self._text, self._at, self._line = "", 0, 1
        self._is_lines = False  # whether the last value stood on one line

    def advance(self, characters: int) -> None:
        self._line += self._text.count("\n", self._at, self._at + characters)
        self._at += characters

    def next_mark(self) -> str:
        """The next character that is no space. It is empty at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self.advance(len(space[0]))
            if self._at < len(self._text) or not self._widen():
                return self._text[self._at : self._at + 1]

    def record(self, list_number: int) -> Record:
        line = self._line
        while True:
            try:
                data, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_at_end = error.pos > len(self._text) - _LONGEST_TOKEN
                if (is_at_end or error.msg.startswith("Unterminated")) and self._widen():
                    continue
                raise self._explained(error, list_number) from None
            except (RecursionError, ValueError):
                reason = "This is nested too deeply, or has a number of thousands of digits."
                raise Refused(f"{self._name}, line {line}", reason) from None
            self.advance(end - self._at)
            self._is_lines = self._line == line
            return Record(data, line, list_number)

    def invalid(self, cause: str) -> Refused:
        return Refused(f"{self._name}, line {self._line}", f"This is not valid JSON: {cause}.")

    def _widen(self) -> bool:
        """At least doubles what is unread, so that a long value is decoded only a few times."""
        if more := self._source.read(max(_BLOCK, 3 * (len(self._text) - self._at))):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _explained(self, error: json.JSONDecodeError, list_number: int) -> Refused:
        before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
        # The decoder finds that a line was cut short only on the next one.
        if list_number or not (self._is_lines or _ONE_A_LINE.match(self._text, self._at)):
            self.advance(max(0, (error.pos if after else len(before)) - self._at))
        if after.startswith(("#", "//", "/*", "```")):
            return self.invalid("it can't have comments or Markdown fences")
        if (before.endswith(",") and after.startswith(("}", "]"))) or "trailing" in error.msg:
            return self.invalid("it can't have a comma before a closing bracket")
        return self.invalid(error.msg.removesuffix(" at").removesuffix(" starting"))
