"""Reads tool arguments and results, JSON or not, into fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sessions.compression.keyfacts.notes import Fact, Field, Prose, Table
from sessions.compression.keyfacts.sentences import one_line

_LONGEST_VALUE = 120  # a longer string is prose, unless it is one word
_MOST_COLUMNS = 40
_MOST_LEGS = 4
_MOST_ROWS = 32  # choosing a column looks at every row, so long tables are split
_NOT_IN_A_NAME = re.compile(r"[\s\"(),;=|→\[\]]+")
_PYTHON = re.compile(r"""'((?:[^'\\]|\\.)*+)'?|"(?:[^"\\]|\\.)*+"?|True|False|None""")
_NUMERIC = re.compile(r"\d{4}|^[\d.-]++$")
_LINE_NUMBER = re.compile(r"^ {0,8}\d{1,6}(?:\t|→|[:|] (?= ))", re.MULTILINE)  # as `cat -n` adds
_DEEPEST = 32
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}

Path = tuple[str, ...]


def records(text: str) -> list[list[Field]]:
    """The records in `text`: the outermost, then those too rich to be a row of a table."""
    if text.lstrip().startswith(("{", "[")):
        try:
            data = _PYTHON.sub(_as_json, text) if text.startswith(("{'", "[{'")) else text
            # Numbers stay as they were written.
            value = json.loads(data, strict=False, parse_int=str, parse_float=str)
            return list(_records(value, ())) if value else [[_value("", "nothing")]]
        except (ValueError, RecursionError):
            pass
    return [[Prose.of(_LINE_NUMBER.sub("", text))]] if text.strip() else []


def label(name: str) -> str:
    """A key or a tool's name, without the characters that notes are punctuated with."""
    return _NOT_IN_A_NAME.sub("_", one_line(name[:80]))


def _as_json(literal: re.Match[str]) -> str:
    """Many tools return `str(a_dict)`, which is JSON but for its quotes and constants."""
    if literal[1] is None:
        return _CONSTANTS.get(literal[0], literal[0])
    return '"' + literal[1].replace("\\'", "'").replace('"', '\\"') + '"'


def _records(value: Any, path: Path) -> Iterator[list[Field]]:
    fields: list[Field] = []
    rich: list[tuple[Path, Any]] = []
    for name, leaf in _flatten(value, path).items():
        if not isinstance(leaf, list):
            text = _text(leaf)
            fields.append(_value(name, text) if _is_short(text) else Prose.of(text, name))
        elif tables := _tables(name, leaf):
            fields += tables
        else:
            rich += [((name,) if name else (), item) for item in leaf]
    if fields:
        yield fields
    for inner, item in rich:
        yield from _records(item, inner)


def _tables(name: str, items: list[Any]) -> list[Table]:
    """The items as rows, or nothing if they are too rich for that."""
    rows = [_row(item) for item in items]
    if len({key for row in rows for key in row}) > _MOST_COLUMNS:
        return []
    cells = (cell for row in rows for cell in row.values())
    if not all(not isinstance(cell, list) and _is_short(_text(cell)) for cell in cells):
        return []
    facts = [{key: Fact(one_line(_text(cell))) for key, cell in row.items()} for row in rows]
    facts = [row for row in facts if row]
    return [Table(name, facts[at : at + _MOST_ROWS]) for at in range(0, len(facts), _MOST_ROWS)]


def _row(item: Any) -> dict[str, Any]:
    """An item's cells. A list of values, or a group of attributes, shares one."""
    if isinstance(item, list) and len(item) <= _MOST_LEGS and all(type(i) is dict for i in item):
        legs = [_row(each) for each in item]  # parts of one whole, as of a journey
        columns = {key: [leg[key] for leg in legs if key in leg] for leg in legs for key in leg}
        return {key: _together(values, " + ") for key, values in columns.items()}
    if isinstance(item, dict):
        item = {key: _attributes(value) or value for key, value in item.items()}
    return {key: _together(cell, " ") for key, cell in _flatten(item, ()).items()}


def _together(values: Any, between: str) -> Any:
    if isinstance(values, list) and not any(isinstance(each, list | dict) for each in values):
        texts = [_text(each) for each in values]
        return between.join(texts if len(set(texts)) > 1 else texts[:1])
    return values


def _attributes(value: Any) -> str:
    if not isinstance(value, dict) or not all(map(_is_attribute, value.values())):
        return ""
    return " ".join([f"{key} {each}" if len(each) < 4 else each for key, each in value.items()])


def _is_attribute(value: Any) -> bool:
    """Whether it speaks for itself, as "navy" and "15-inch" do."""
    return isinstance(value, str) and bool(value) and not _NUMERIC.search(value)


def _flatten(value: Any, path: Path) -> dict[str, Any]:
    """The scalars and lists in `value`, each named by its own key and its parent's."""
    flat: dict[str, Any] = {}
    for keys, leaf in _leaves(value, path):
        name = ".".join(keys[-2:])
        flat[".".join(keys) if name in flat else name] = leaf
    return flat


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if len(path) > _DEEPEST:
        raise RecursionError
    if not isinstance(value, dict):
        if value is not None and value != "" and value != []:
            yield path, value
    elif _is_index(value):
        yield path, [r if key in r.values() else {"key": key, **r} for key, r in value.items()]
    else:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, label(key)))


def _is_index(value: dict[str, Any]) -> bool:
    """Whether this is a list of records in all but form: one keyed by their ids."""
    return bool(value) and all(
        isinstance(record, dict) and (key in record.values() or any(map(str.isdigit, key)))
        for key, record in value.items()
    )


def _value(name: str, text: str) -> Table:
    return Table(name, [{"": Fact(one_line(text))}])


def _text(scalar: Any) -> str:
    return scalar if isinstance(scalar, str) else json.dumps(scalar)


def _is_short(text: str) -> bool:
    return "\n" not in text and len(text) <= _LONGEST_VALUE * (1 if " " in text else 2)
