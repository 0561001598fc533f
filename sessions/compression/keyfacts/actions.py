"""Weighs what tools were given and what they returned."""

import re
from collections import Counter

from sessions.compression.keyfacts.cues import (
    is_failure,
    names_deed,
    names_description,
    names_handle,
    names_identifier,
    names_state,
)
from sessions.compression.keyfacts.interest import Interest, thinning
from sessions.compression.keyfacts.notes import (
    Action,
    Fact,
    Field,
    Note,
    Prose,
    Table,
    facts_in,
    plain_values,
)
from sessions.compression.keyfacts.terms import DATE, IDENTIFIER, shape

# Factors on the weight of terms.
_ARGUMENT = 1.3
_WRITTEN = 0.3  # long text that the model passed to a tool: it is now wherever the tool put it
_IDLE = 0.45  # an exact value that nothing is looked up by, such as a postcode
_BURIED = 0.5  # a line of a document or of code, which can be read again
_DETAIL = 0.3  # words and plain numbers, of which a result has many

# What a statement is worth apart from its terms.
_CALL = 3.0
_DEED = 16.0  # a call that changed something, and must not be made twice
_VALUE = 0.8
_DESCRIPTION = 3.0
_FAILURE = 6.0

_SUBJECT = 3  # how many arguments a call is known by
_MOST_ECHOES = 32
_SHORT = 3  # sentences: so brief a result is a verdict, whatever its words
_PHRASE = re.compile(r"[^\W\d] \w")


class ActionScales:
    def __init__(self, notes: list[Note], interest: Interest) -> None:
        self._interest = interest
        self._crowds = _crowds(notes)
        calls = [note for note in notes if isinstance(note, Action)]
        self._given: dict[str, set[Fact]] = {}
        for fact in (fact for note in calls for fact in plain_values(note.arguments).values()):
            self._given.setdefault(fact.text, set()).add(fact)
        self._taken = {field.name for note in calls for field in note.arguments}

    def took(self, value: str) -> bool:
        """Whether some call had this value as an argument."""
        return value in self._given

    def weigh(self, note: Action, weight: float) -> None:
        weight *= self._interest.relevance(note)
        given = dict(list(plain_values(note.arguments).items())[:_MOST_ECHOES])
        subject = list(given.values())[:_SUBJECT]
        if note.arguments and note.arguments[0].name not in given:
            subject = note.arguments[0].facts()[:1]
        # A call is never shown without its subject, nor without its error: it would read as done.
        note.head.needs += (*subject, *_failure(note))
        call = " ".join([fact.text for fact in (note.head, *subject)])
        worth = _DEED if names_deed(note.head.text) else _CALL
        self._interest.offer(note.head, weight, worth=worth, about=call, detail=0)
        for field in note.arguments:
            factor = _ARGUMENT if isinstance(field, Table) else _WRITTEN
            self._field(note, field, (note.head,), weight * factor, call)
        nearness = self._interest.nearness(note, [facts_in(record) for record in note.records])
        for record, near in zip(note.records, nearness, strict=True):
            values = plain_values(record)
            echoes = {name for name in values if self._echoes(name, values[name], given)}
            is_one_of_many = values and not echoes and len(note.records) > 1
            key = [values[self._key(values)]] if is_one_of_many else []
            about = " ".join([call, *[fact.text for fact in key]])
            for field in record:
                if field.name not in echoes:
                    self._field(note, field, (note.head, *key), weight * near, about)

    def _field(
        self, note: Action, field: Field, needs: tuple[Fact, ...], weight: float, about: str
    ) -> None:
        needs = (Fact(field.name, needs),) if field.name else needs
        if isinstance(field, Prose):
            self._prose(field, needs, weight * thinning(len(note.records)), about)
        else:
            self._table(note, field, needs, weight, about)

    def _prose(self, prose: Prose, needs: tuple[Fact, ...], weight: float, about: str) -> None:
        # Lines that differ only in their values, as in a log, crowd each other but not the rest.
        shapes = [shape(clauses[0].text) for clauses in prose.sentences]
        alike = Counter(shapes)
        variety = thinning(len(alike))
        worth = _VALUE if len(shapes) <= _SHORT else 0
        for form, clauses in zip(shapes, prose.sentences, strict=True):
            crowd = variety * thinning(alike[form]) ** 1.5
            for fact in clauses:
                fact.needs = needs if fact is clauses[0] else (clauses[0],)
                # In a long text, a value alone on its line was listed for its own sake.
                is_buried = len(shapes) > _SHORT and fact.text.count(" ") > 1
                self._interest.offer(
                    fact,
                    weight * crowd * (_BURIED if is_buried and not is_failure(fact.text) else 1),
                    worth=_FAILURE if is_failure(fact.text) else worth,
                    about=about,
                    label=prose.name,
                    detail=crowd / 2,
                )

    def _table(
        self, note: Action, table: Table, needs: tuple[Fact, ...], weight: float, about: str
    ) -> None:
        """Whole rows and columns are chosen, as a table with gaps is hard to read."""
        columns = {name: Fact(name, needs) for row in table.rows for name in row}
        titles = [columns[name] for name in _titles(table)[:1]]
        varied = {n for n in columns if len({row[n].text for row in table.rows if n in row}) > 1}
        nearness = self._interest.nearness(note, [list(row.values()) for row in table.rows])
        for row, near in zip(table.rows, nearness, strict=True):
            key = row[self._key(row)]
            for name, fact in row.items():
                column = columns[name]
                if fact is key:
                    fact.needs = (column, *titles) if name else needs
                else:
                    fact.needs = (column, key)
                    key.crossings += ((column, fact),)
                    column.crossings += ((key, fact),)
                kind = name or table.name
                crowd = thinning(self._crowds[kind])
                if names_identifier(kind) and self._distinction(fact) < DATE:
                    worth = DATE  # 17 or "jdoe" is an id only by its name
                elif self._distinction(fact) == IDENTIFIER and not name and self._was_given(fact):
                    worth = DATE
                elif names_description(kind) or names_state(kind) or self._interest.takes_up(fact):
                    worth = _DESCRIPTION
                else:
                    worth = _VALUE * thinning(len(row))
                self._interest.offer(
                    fact,
                    weight * near * crowd * self._use(table, name, fact),
                    worth=worth,
                    about=f"{about} {key.text}" if name in varied else about,
                    label=f"{table.name} {name}",
                    detail=_DETAIL * crowd * thinning(len(row)),
                )

    def _use(self, table: Table, column: str, fact: Fact) -> float:
        """A factor for an exact value: the ones that tools take are the ones that get used."""
        kind = column or table.name
        is_listed = not column and (len(table.rows) > 1 or table.is_partial)
        if self._distinction(fact) < DATE:
            return 1
        if not column and self._was_given(fact):
            # The call that took it tells it, unless it singles this record out from others.
            return not is_listed and self._crowds[kind] > 1
        return 1 if is_listed or names_handle(kind) or kind in self._taken or not kind else _IDLE

    def _echoes(self, name: str, fact: Fact, given: dict[str, Fact]) -> bool:
        """Whether a result only repeats an argument of its own call."""
        names = given if self._distinction(fact) == IDENTIFIER else given.keys() & {name}
        return any(given[each].text == fact.text for each in names)

    def _was_given(self, fact: Fact) -> bool:
        """Whether it is a result that repeats some call's argument."""
        return fact not in self._given.get(fact.text, {fact})

    def _key(self, row: dict[str, Fact]) -> str:
        """The name of the value that tells this record from others."""
        if len(row) > 1:
            for name, fact in row.items():
                if names_identifier(name) or self._distinction(fact) == IDENTIFIER:
                    return name
        return next(iter(row))

    def _distinction(self, fact: Fact) -> float:
        return max(self._interest.terms(fact.text).values(), default=0)


def _titles(table: Table) -> list[str]:
    """The columns that say what a row is: by their name, or by holding a phrase."""
    row = table.rows[0] if table.rows else {}
    phrases = [name for name, fact in row.items() if _PHRASE.search(fact.text) and name]
    return [*filter(names_description, row), *phrases]


def _failure(note: Action) -> list[Fact]:
    first = note.records[0][:1] if note.records else []
    facts = facts_in(first)[:1]
    opening = f"{first[0].name} {facts[0].text[:40]}".strip().lower() if facts else ""
    return facts if opening.startswith("error") or is_failure(opening) else []


def _crowds(notes: list[Note]) -> Counter[str]:
    """How many different values tools have returned under each name."""
    actions = (note for note in notes if isinstance(note, Action))
    fields = (field for action in actions for record in action.records for field in record)
    values = {
        (column or field.name, fact.text)
        for field in fields
        if isinstance(field, Table)
        for row in field.rows
        for column, fact in row.items()
    }
    return Counter(name for name, _ in values)
