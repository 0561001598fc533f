"""Reads an earlier summary back into notes, whoever wrote it."""

import re

from sessions.compression.keyfacts.notes import (
    ABSENT,
    ARROW,
    DITTO,
    MORE,
    Action,
    Fact,
    Field,
    Heading,
    Note,
    Prose,
    Speech,
    Table,
)
from sessions.compression.keyfacts.sentences import one_line

_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)]) ")
_SPEECH = re.compile(r"((?:user|assistant|system)(?: \([^()]*+\))?): (.+)")
_ACTION = re.compile(r'([^\s()"]++)\(((?:"[^"]*+"|[^"→])*)\)(?: → (.+))?')
_NAME = re.compile(r'([^\s"=\[,|]*+)(?:\[([^\]]*+)\])?=')
_FIELD, _ROW = (re.compile(rf'(?:"[^"]*+"|[^"{mark}]++)++') for mark in ";|")
_CELL = re.compile(r'(?:^|,)("[^"]*+"|[^,]*+)')
_LONGEST_HEADING = 80


def read_summary(text: str) -> list[Note]:
    notes: list[Note] = []
    for line in filter(None, map(one_line, text.splitlines())):
        bullet = _BULLET.match(line)
        words = line[bullet.end() :] if bullet else line
        if speech := _SPEECH.fullmatch(words):
            notes.append(Speech(Fact(speech[1]), Prose.of(speech[2])))
        elif action := _ACTION.fullmatch(words):
            results = [_fields(action[3])] if action[3] else []
            notes.append(Action(Fact(action[1]), _fields(action[2]), results))
        elif words.startswith(ARROW) and notes and isinstance(notes[-1], Action):
            notes[-1].records.append(_fields(words[1:]))
        elif title := _title(words):
            notes.append(Heading(Fact(title)))
        else:
            notes.append(Speech(Fact(""), Prose.of(words)))
    return notes


def _title(words: str) -> str:
    marked = words.startswith("#") and words.lstrip("#").startswith(" ")
    marked = marked or words.rstrip("*").endswith((":", "："))
    return words.strip("#*:： ") if marked and len(words) <= _LONGEST_HEADING else ""


def _fields(text: str) -> list[Field]:
    return [_field(part.strip()) for part in _FIELD.findall(text)]


def _field(text: str) -> Field:
    name, header = "", None
    if named := _NAME.match(text):
        name, header, text = named[1], named[2], text[named.end() :]
    if header is None and text.startswith('"') and text.count('"') == 2 and text.endswith('"'):
        return Prose.of(text[1:-1], name)
    columns = (header or "").split(",")
    rows: list[dict[str, Fact]] = []
    above: dict[str, str] = {}
    for line in _ROW.findall(text.removesuffix(MORE)):
        cells = zip(columns, _CELL.findall(line.strip()), strict=False)
        above = {key: above.get(key, cell) if cell == DITTO else cell for key, cell in cells}
        rows.append(
            {key: Fact(cell.strip('"')) for key, cell in above.items() if cell.strip(ABSENT)}
        )
    return Table(name, [row for row in rows if row], text.endswith(MORE))
