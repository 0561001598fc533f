"""A tool's JSON as pieces: a core that tells the record from others, then its lists row by row."""

import ast
import json
import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any

from sessions.compression.keyfacts.lines import Piece
from sessions.compression.keyfacts.sentences import ends, one_line

_CORE_FIELDS = 4  # a record's first fields usually say which one it is
_MOST_PIECES = 200
_MOST_VALUES = 24  # in a row
_DEEPEST = 6
_LONGEST_VALUE = 160  # characters
_SHORT_VALUE = 60
_LONGEST_JSON, _LONGEST_REPR = 2_000_000, 20_000
_STATE = re.compile(
    r"status|state|amount|total(?!_)|price|balance|cost|状态|金额|价格", re.IGNORECASE
)
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_KEY_AND_VALUE = re.compile(r"[ -]*+([^\W\d][\w ]{0,30}): ++(.+)")
_SEPARATORS = str.maketrans({";": ",", "|": "/", "→": ">"})


def decoded(text: str) -> Any:
    """The data in JSON, in Python's `repr` or in `key: value` lines. Any other text is returned."""
    if not text.startswith(("{", "[")):
        lines = text[:_LONGEST_REPR].splitlines()
        pairs = [found for line in lines if (found := _KEY_AND_VALUE.fullmatch(line))]
        fields = {pair[1]: pair[2] for pair in pairs}
        return fields if len(fields) >= max(3, len(lines) * 0.7) else text
    try:
        if text[1:3].lstrip("{").startswith("'"):
            return ast.literal_eval(text) if len(text) <= _LONGEST_REPR else text
        return json.loads(text) if len(text) <= _LONGEST_JSON else text
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text  # it only began like data


def plain(value: object, most: int = _LONGEST_VALUE) -> str:
    """A value on one line, without the signs that part fields and rows."""
    return one_line(ends(str(value), most)).translate(_SEPARATORS)


def key_of(name: object) -> str:
    return re.sub(r"[^\w.:/-]+", "_", str(name)[:64])


def is_scalar(value: object) -> bool:
    return not isinstance(value, dict | list | tuple)


def row_of(value: Any) -> str:
    """Its values in order. Only those that say nothing alone, such as numbers, have their keys."""
    cells = []
    for key, leaf in islice(leaves(value), _MOST_VALUES):
        is_telling = (
            isinstance(leaf, str) and leaf.lower() not in ("yes", "no") and not leaf.isdigit()
        )
        cells.append(plain(leaf) if is_telling or not key else f"{key_of(key)}={plain(leaf)}")
    # "gift_card" adds nothing to "gift_card_7091239".
    return _joined([cell for cell in cells if not any(c.startswith(f"{cell}_") for c in cells)])


def _joined(cells: list[str]) -> str:
    return (", " if any(" " in cell for cell in cells) else " ").join(cells)


def leaves(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if is_scalar(value):
        if value not in (None, ""):
            yield key, value
    elif depth < _DEEPEST:
        for name, each in value.items() if isinstance(value, dict) else ((key, v) for v in value):
            yield from leaves(each, name, depth + 1)


def pieces_of_record(value: Any, told: Container[str]) -> tuple[list[Piece], bool]:
    """The pieces, and whether there were more. `told` are ids that other lines already give."""
    for _ in range(_DEEPEST):  # an envelope, such as {"data": {...}}, tells nothing
        if (
            isinstance(value, dict)
            and len(value) == 1
            and isinstance(next(iter(value.values())), dict)
        ):
            [value] = value.values()
    if not isinstance(value, dict):
        value = {"rows": value} if value else {"rows": "none"}
    core: list[str] = []
    others: list[str] = []
    for key, field in islice(value.items(), _MOST_PIECES):
        if is_scalar(field) and field not in (None, "") and (text := plain(field)) not in told:
            is_early = len(core) < _CORE_FIELDS and not TIMESTAMP.match(text)
            is_core = (is_early or _STATE.search(str(key))) and (
                len(text) <= _SHORT_VALUE or not core
            )
            (core if is_core else others).append(f"{key_of(key)}={text}")
    pieces = [Piece(_joined(core)), *map(Piece, others), *islice(_rows(value), _MOST_PIECES + 1)]
    return pieces[:_MOST_PIECES], len(pieces) > _MOST_PIECES


def _rows(record: dict[Any, Any], depth: int = 0) -> Iterator[Piece]:
    for key, value in record.items():
        if is_scalar(value):
            continue
        rows = value
        if isinstance(value, dict):
            if fields := {name: each for name, each in value.items() if is_scalar(each)}:
                if depth < _DEEPEST:
                    yield from [Piece(row, key_of(key)) for row in [row_of(fields)] if row]
                    yield from _rows(value, depth + 1)
                continue
            # It is keyed by id, and a row may or may not repeat its own.
            rows = (
                row if name in dict(leaves(row)).values() else [name, row]
                for name, row in value.items()
            )
        yield from (Piece(row, key_of(key)) for row in map(row_of, rows) if row)
