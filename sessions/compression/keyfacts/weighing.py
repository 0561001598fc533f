"""Gives each fact its worth, and ties it to the facts that say what it is."""

from collections import Counter
from collections.abc import Iterator

from sessions.compression.keyfacts.cues import is_commitment, is_failure, is_question
from sessions.compression.keyfacts.notes import (
    Action,
    Fact,
    Field,
    Heading,
    Note,
    Prose,
    Speech,
    Table,
)
from sessions.compression.keyfacts.terms import NAME, Vocabulary

# How much a source counts. The user can't be asked twice; a tool can.
USER = 2.0
SUMMARY = 2.0
ASSISTANT = 0.7
ARGUMENT = 1.5
RESULT = 1.0
PASSAGE = 0.4  # running text in a tool's arguments or result

# What a statement is worth apart from its terms.
COMMITMENT = 8.0
OPENING = 8.0
CALL = 4.0
CELL = 1.0

VISIBLE = 0.25  # the factor for a term that stays in the window anyway
FAVOURED = 4.0
HALF_LIFE = 20  # in notes; age takes away half of a fact's worth at most
CROWD = 8  # among more values than this, each is less likely to be the one that is wanted


class Scales:
    def __init__(self, notes: list[Note], upcoming: list[Note], instructions: str) -> None:
        self._notes = notes
        self._terms = Vocabulary().terms
        self._visible = {term for note in upcoming for term in self._all_terms(note)}
        self._favoured = {term[:5] for term in self._terms(instructions.lower())}
        self._spread = Counter(term for note in notes for term in self._all_terms(note))
        recent = [note for note in (*notes, *upcoming) if _is_users(note)][-4:]
        self._focus = {
            term
            for note in (*recent, *upcoming)
            for fact in _deliberate(note)
            for term, weight in self._terms(fact.text).items()
            if weight >= NAME
        }
        self._facts: list[Fact] = []

    def weigh(self) -> list[Fact]:
        """Every fact that has something to offer."""
        heading: tuple[Fact, ...] = ()
        question: tuple[Fact, ...] = ()
        opening = next(filter(_is_users, self._notes), None)
        for age, note in zip(range(len(self._notes), 0, -1), self._notes, strict=True):
            weight = 0.5 + 0.5 * 0.5 ** (age / HALF_LIFE)
            if isinstance(note, Heading):
                heading = (note.head,)
                self._offer(note.head, weight * ASSISTANT)
                continue
            note.head.needs = heading
            if isinstance(note, Action):
                self._action(note, weight)
                question = ()
            else:
                self._speech(note, weight, question, OPENING if note is opening else 0)
                asked = [s[0] for s in note.said.sentences if is_question(s[-1].text)]
                question = tuple(asked[-1:])
        return self._facts

    def _speech(
        self, note: Speech, weight: float, question: tuple[Fact, ...], bonus: float
    ) -> None:
        speaker = note.head.text
        weight *= ASSISTANT if speaker.startswith("assistant") else USER if speaker else SUMMARY
        weight *= _thinning(len(note.said.sentences))
        for number, clauses in enumerate(note.said.sentences):
            lead = clauses[0]
            # A short answer means nothing without its question.
            answers = number == 0 and sum(w < NAME for w in self._terms(lead.text).values()) < 2
            for fact in clauses:
                fact.needs = (note.head, *question * answers) if fact is lead else (lead,)
                if speaker.startswith("assistant") and is_question(fact.text):
                    self._offer(fact, weight / 2)
                else:
                    self._offer(fact, weight, bonus + COMMITMENT * is_commitment(fact.text))

    def _action(self, note: Action, weight: float) -> None:
        # A call is known by its first few plain arguments, and is never shown without them.
        subject = [fact for each in note.arguments if (fact := _single(each))][:3]
        subject = subject or list(_facts(note.arguments))[:1]
        call = " ".join([note.head.text, *[fact.text for fact in subject]])
        weight *= self._relevance(self._all_terms(note))
        for each in note.arguments:
            self._field(each, (note.head,), weight * ARGUMENT, call)
        self._offer(note.head, weight, CALL, call)
        # Nor without its error, or it would read as done.
        outcome = next((fact for record in note.records for fact in _facts(record)), None)
        failure = [outcome] if outcome and is_failure(outcome.text[:40]) else []
        note.head.needs += (*subject, *failure)
        given = {(each.name, fact.text) for each in note.arguments if (fact := _single(each))}
        weight *= RESULT * _thinning(len(note.records))
        for record in note.records:
            values = [(each, fact) for each in record if (fact := _single(each))]
            echoes = {each for each, fact in values if (each.name, fact.text) in given}
            key = [] if echoes else self._key({each.name: fact for each, fact in values})
            for each in record:
                if each not in echoes:
                    self._field(each, (note.head, *key), weight, call)

    def _field(self, field: Field, needs: tuple[Fact, ...], weight: float, call: str) -> None:
        needs = (Fact(field.name, needs),) if field.name else needs
        if isinstance(field, Prose):
            weight *= PASSAGE * _thinning(len(field.sentences))
            for number, clauses in enumerate(field.sentences):
                for fact in clauses:
                    fact.needs = needs if fact is clauses[0] else (clauses[0],)
                    self._offer(fact, weight, CALL * (number == 0), field.name)
            return
        columns = {key: Fact(key, needs) for row in field.rows for key in row}
        weight *= _thinning(len(field.rows))
        for row in field.rows:
            key = self._key(row)
            about = " ".join([call, field.name, *[fact.text for fact in key]])
            near = 1.0
            if len(field.rows) > 1:
                near = self._relevance({term for fact in key for term in self._terms(fact.text)})
            for column, fact in row.items():
                fact.needs = (columns[column], *key) if column else needs
                self._offer(
                    fact, weight * near, CELL, f"{about} {column}", f"{field.name} {column}"
                )

    def _key(self, row: dict[str, Fact]) -> list[Fact]:
        """The value that tells this record from others: its first identifier, or the like."""

        def distinction(fact: Fact) -> float:
            return max(self._terms(fact.text).values(), default=0)

        return [max(row.values(), key=distinction)] if row else []

    def _relevance(self, terms: set[str]) -> float:
        """More than 1 if these terms, and few others, are what the talk is now about."""
        shared = sum(sorted(1 / self._spread[term] for term in terms & self._focus))
        return 1 + min(shared, 1.5)

    def _offer(
        self, fact: Fact, weight: float, worth: float = 0, about: str = "", label: str = ""
    ) -> None:
        terms = self._terms(fact.text)
        if self._favoured:
            words = self._terms(f"{label} {fact.text}".lower().replace("_", " ").replace(".", " "))
            if any(word[:5] in self._favoured for word in words):
                weight, worth = weight * FAVOURED, worth + CELL
        visible = self._visible
        fact.offers = {
            term: weight * value * (VISIBLE if term in visible else 1)
            for term, value in terms.items()
        }
        if worth:
            fact.offers[f"{about}\n{fact.text}"] = weight * worth
        if fact.offers:
            self._facts.append(fact)

    def _all_terms(self, note: Note) -> set[str]:
        facts = list(_deliberate(note))
        if isinstance(note, Action):
            facts += [fact for record in note.records for fact in _facts(record)]
        return {term for fact in facts for term in self._terms(fact.text)}


def _thinning(size: int) -> float:
    return float(min(1, CROWD / max(size, 1)) ** 0.5)


def _is_users(note: Note) -> bool:
    return isinstance(note, Speech) and note.head.text.startswith("user")


def _single(field: Field) -> Fact | None:
    return field.rows[0].get("") if isinstance(field, Table) and len(field.rows) == 1 else None


def _deliberate(note: Note) -> Iterator[Fact]:
    """What someone chose to write, as against what a tool returned."""
    if not isinstance(note, Heading):
        yield from _facts([note.said] if isinstance(note, Speech) else note.arguments)


def _facts(fields: list[Field]) -> Iterator[Fact]:
    for field in fields:
        if isinstance(field, Prose):
            for clauses in field.sentences:
                yield from clauses
        else:
            for row in field.rows:
                yield from row.values()
