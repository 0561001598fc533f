"""The JSON values of a file, and the lines on which they stand."""

import json
import re
import sys
from contextlib import suppress
from json import scanner
from pathlib import Path
from typing import Any, NamedTuple

from sessions import InvalidMessage, LimitExceeded

MAX_FILE_BYTES = 512 * 2**20

_BETWEEN = re.compile(r"[\s\ufeff]*")  # files that were joined have a byte-order mark inside
_ONE_A_LINE = re.compile(r"\{[^\n]*[^\s{\[,]\s*\n\{|\{[^\n]*\n\s*\{\"")


class Value(NamedTuple):
    data: Any
    start: int  # in the text


class Source:
    """One JSON document, or any number one after another, as in JSON Lines. `-` is stdin."""

    def __init__(self, path: Path) -> None:
        self.name = "stdin" if str(path) == "-" else str(path)
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise LimitExceeded(f"{self.name} is over {MAX_FILE_BYTES // 2**20} MiB. Split it.")
        try:
            self._text = data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise self._refusal(line, "This is not UTF-8 text. Save the file as UTF-8.") from None
        self.values = self._parse()
        if not self.values:
            raise InvalidMessage(f"{self.name} is empty. Nothing was stored.")

    def refusal(self, value: Value, reason: str, inner: object = None) -> InvalidMessage:
        """An error that names the line of a value, or of an object inside it."""
        return self._refusal(self._line(self._start_of(inner, value)), reason)

    def _parse(self) -> list[Value]:
        text, decoder, values, end = self._text, json.JSONDecoder(), [], 0
        is_lines = bool(_ONE_A_LINE.match(text, self._skip(0)))
        while (start := self._skip(end)) < len(text):
            try:
                data, end = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                # The decoder finds that a line was cut short only on the next one.
                line = self._line(start if is_lines else min(error.pos, len(text.rstrip()) - 1))
                cause = _cause(error)
                raise self._refusal(line, f"This is not valid JSON: {cause}.") from None
            except (RecursionError, ValueError):
                reason = "This is nested too deeply, or has a number of thousands of digits."
                raise self._refusal(self._line(start), reason) from None
            values.append(Value(data, start))
            is_lines = text.find("\n", start, end) < 0
        return values

    def _start_of(self, inner: object, value: Value) -> int:
        """Only the slow scanner tells where objects begin, so it is kept for errors."""
        starts = []
        decoder: Any = json.JSONDecoder()
        parse = decoder.parse_object

        def noting(place: tuple[str, int], *rest: Any) -> Any:
            found, end = parse(place, *rest)
            if found == inner:
                starts.append(place[1])
            return found, end

        decoder.parse_object = noting
        if isinstance(inner, dict):
            with suppress(RecursionError):
                scanner.py_make_scanner(decoder)(self._text, value.start)  # type: ignore[attr-defined]
        return min(starts, default=value.start)

    def _skip(self, at: int) -> int:
        found = _BETWEEN.match(self._text, at)
        return found.end() if found else at

    def _line(self, at: int) -> int:
        return self._text.count("\n", 0, at) + 1

    def _refusal(self, line: int, reason: str) -> InvalidMessage:
        return InvalidMessage(f"{self.name}, line {line}: {reason} Nothing was stored.")


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
    if after.startswith(("#", "//", "/*", "```")):
        return "it can't have comments or Markdown fences"
    if before.endswith(",") and after.startswith(("}", "]")):
        return "it can't have a comma before a closing bracket"
    return error.msg.removesuffix(" at").removesuffix(" starting")
