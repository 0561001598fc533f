"""The shape that a conversation is read into, and how the chosen part of it is written.

    - user: Move my order to Friday. It is 48213.
    - get_order(id=48213) → status=packed; items[sku,price]=KT-204,35 | MG-77,12

`previous` reads this text back, so a later round can shorten it fact by fact.
"""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from sessions.compression.keyfacts.sentences import join, sentences

ARROW = "→"
ABSENT = "-"
DITTO = "same"  # as in the row above
MORE = " …"  # rows were left out, which a reader must not take for rows that don't exist
_NEEDS_QUOTES = re.compile(rf"[;,|{ARROW}]|^{DITTO}$|{MORE}$")
_DITTO_COST = 2


@dataclass(slots=True, eq=False)
class Fact:
    """The smallest thing that is kept or dropped: a clause, a value or a label."""

    text: str
    needs: tuple["Fact", ...] = ()  # what a reader must also see to understand it
    # For a table's row or column: each column or row that it crosses, and the cell they share.
    crossings: tuple[tuple["Fact", "Fact"], ...] = ()
    offers: dict[str, float] = field(default_factory=dict)  # the worth of each thing it tells
    cost: float = field(init=False)

    def __post_init__(self) -> None:
        # Roughly its tokens, with its punctuation. That is enough to rank by: the whole is counted.
        data = self.text.encode("utf-8", "surrogatepass")
        self.cost = 1.5 + (2 * len(data) - len(data.translate(None, b"0123456789"))) / 4


@dataclass(slots=True, eq=False)
class Prose:
    name: str
    sentences: list[list[Fact]]

    @classmethod
    def of(cls, text: str, name: str = "") -> "Prose":
        return cls(name, [[Fact(clause) for clause in clauses] for clauses in sentences(text)])

    def facts(self) -> list[Fact]:
        return [fact for clauses in self.sentences for fact in clauses]

    def words(self, chosen: Container[Fact], stop: str) -> str:
        """The chosen clauses, with `stop` after any sentence but the last that lacks one."""
        kept = ([fact.text for fact in clauses if fact in chosen] for clauses in self.sentences)
        return join([clauses for clauses in kept if clauses], stop)

    def write(self, chosen: Container[Fact]) -> str:
        words = self.words(chosen, " …")  # it may be code, where a full stop would mean something
        return words and _named(self.name, _quoted(words))


@dataclass(slots=True, eq=False)
class Table:
    """Records with their keys written once. A list has one column, "", and a value one row too."""

    name: str
    rows: list[dict[str, Fact]]
    is_partial: bool = False

    def __post_init__(self) -> None:
        for above, row in pairwise(self.rows):
            for key, fact in row.items():
                if _repeats(fact, above.get(key)):
                    fact.cost = _DITTO_COST

    def facts(self) -> list[Fact]:
        return [fact for row in self.rows for fact in row.values()]

    def write(self, chosen: Container[Fact]) -> str:
        kept = ({key: fact for key, fact in row.items() if fact in chosen} for row in self.rows)
        rows = [row for row in kept if row]
        if not rows:
            return ""
        columns = list({key: None for row in rows for key in row})
        lines = (
            ",".join([_cell(row.get(key), above.get(key)) for key in columns])
            for above, row in pairwise([{}, *rows])
        )
        header = "" if columns == [""] else f"[{','.join(columns)}]"
        more = MORE if self.is_partial or len(rows) < len(self.rows) else ""
        return _named(self.name + header, " | ".join(lines) + more)


Field = Prose | Table


@dataclass(slots=True, eq=False)
class Speech:
    """What someone said. With no speaker it is a line of a summary that something else wrote."""

    head: Fact
    said: Prose

    @property
    def role(self) -> str:
        return self.head.text.partition(" ")[0]

    @property
    def name(self) -> str:
        return self.head.text.partition(" ")[2].strip("()")

    def write(self, chosen: Container[Fact]) -> list[str]:
        words = self.said.words(chosen, ".")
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
        arguments = _fields(self.arguments, chosen)
        if len(self.arguments) == 1 and (name := self.arguments[0].name).endswith("_id"):
            is_implied = name.removesuffix("_id") in self.head.text  # get_order(48213)
            arguments = arguments.removeprefix(f"{name}=") if is_implied else arguments
        call = f"{self.head.text}({arguments})"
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


def fields_of(note: Note) -> list[Field]:
    if isinstance(note, Action):
        return note.arguments + [each for record in note.records for each in record]
    return [note.said] if isinstance(note, Speech) else []


def all_facts(notes: Iterable[Note]) -> list[Fact]:
    return [fact for note in notes for fact in (note.head, *facts_in(fields_of(note)))]


def facts_in(fields: Iterable[Field]) -> list[Fact]:
    return [fact for each in fields for fact in each.facts()]


def plain_values(fields: list[Field]) -> dict[str, Fact]:
    """The fields that hold one short value, by name."""
    tables = (each for each in fields if isinstance(each, Table) and len(each.rows) == 1)
    return {table.name: table.rows[0][""] for table in tables if "" in table.rows[0]}


def _fields(fields: list[Field], chosen: Container[Fact]) -> str:
    return "; ".join(filter(None, [each.write(chosen) for each in fields]))


def _named(name: str, value: str) -> str:
    return f"{name}={value}" if name else value


def _repeats(fact: Fact, above: Fact | None) -> bool:
    return above is not None and above.text == fact.text and len(fact.text) > 2 * len(DITTO)


def _cell(fact: Fact | None, above: Fact | None) -> str:
    if fact is None or _repeats(fact, above):
        return ABSENT if fact is None else DITTO
    return _quoted(fact.text) if _NEEDS_QUOTES.search(fact.text) else fact.text.replace('"', "'")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', "'") + '"'
