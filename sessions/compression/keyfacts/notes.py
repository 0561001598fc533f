"""The shape that a conversation is read into, and how the chosen part of it is written.

    - user: Move my order to Friday. It is 48213.
    - get_order(id=48213) → status=packed; items[sku,price]=KT-204,35 | MG-77,12

`previous` reads this text back, so a later round can shorten it fact by fact.
"""

import re
from collections.abc import Container
from dataclasses import dataclass, field

from sessions.compression.keyfacts.sentences import join, sentences

ARROW = "→"
_NEEDS_QUOTES = re.compile(rf"[;,|{ARROW}]")


@dataclass(slots=True, eq=False)
class Fact:
    """The smallest thing that is kept or dropped: a clause, a value or a label."""

    text: str
    needs: tuple["Fact", ...] = ()  # what a reader must also see to understand it
    offers: dict[str, float] = field(default_factory=dict)  # the worth of each thing it tells


@dataclass(slots=True, eq=False)
class Prose:
    name: str
    sentences: list[list[Fact]]

    @classmethod
    def of(cls, text: str, name: str = "") -> "Prose":
        return cls(name, [[Fact(clause) for clause in clauses] for clauses in sentences(text)])

    def words(self, chosen: Container[Fact]) -> str:
        kept = ([fact.text for fact in clauses if fact in chosen] for clauses in self.sentences)
        return " ".join([join(clauses) for clauses in kept if clauses])

    def write(self, chosen: Container[Fact]) -> str:
        words = self.words(chosen)
        if len(self.sentences) == 1:
            words = words.removesuffix(".")
        return words and _named(self.name, _quoted(words))


@dataclass(slots=True, eq=False)
class Table:
    """Records with their keys written once. A list has one column, "", and a value one row too."""

    name: str
    rows: list[dict[str, Fact]]

    def write(self, chosen: Container[Fact]) -> str:
        kept = (
            {key: cell.text for key, cell in row.items() if cell in chosen} for row in self.rows
        )
        rows = [row for row in kept if row]
        if not rows:
            return ""
        columns = list({key: None for row in self.rows for key in row if row[key] in chosen})
        cells = (",".join([_cell(row.get(key, "")) for key in columns]).rstrip(",") for row in rows)
        header = "" if columns == [""] else f"[{','.join(columns)}]"
        return _named(self.name + header, " | ".join(cells))


Field = Prose | Table


@dataclass(slots=True, eq=False)
class Speech:
    """What someone said. With no speaker it is a line of a summary that something else wrote."""

    head: Fact
    said: Prose

    def write(self, chosen: Container[Fact]) -> list[str]:
        words = self.said.words(chosen)
        if not words:
            return []
        return [f"{self.head.text}: {words}" if self.head.text else words]


@dataclass(slots=True, eq=False)
class Action:
    """A tool call, and the records that came back: one line for each."""

    head: Fact
    arguments: list[Field]
    records: list[list[Field]] = field(default_factory=list)

    def write(self, chosen: Container[Fact]) -> list[str]:
        if self.head not in chosen:
            return []
        call = f"{self.head.text}({_fields(self.arguments, chosen)})"
        written = (_fields(record, chosen) for record in self.records)
        results = [f"{ARROW} {record}" for record in written if record]
        return [" ".join([call, *results[:1]]), *results[1:]]


@dataclass(slots=True, eq=False)
class Heading:
    """A title or a date, which holds for the notes up to the next one."""

    head: Fact

    def write(self, chosen: Container[Fact]) -> list[str]:
        return [f"{self.head.text}:"] if self.head in chosen else []


Note = Speech | Action | Heading


def write(notes: list[Note], chosen: Container[Fact]) -> str:
    return "\n".join([f"- {line}" for note in notes for line in note.write(chosen)])


def _fields(fields: list[Field], chosen: Container[Fact]) -> str:
    return "; ".join(filter(None, [each.write(chosen) for each in fields]))


def _named(name: str, value: str) -> str:
    return f"{name}={value}" if name else value


def _cell(text: str) -> str:
    return _quoted(text) if _NEEDS_QUOTES.search(text) else text.replace('"', "'")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', "'") + '"'
