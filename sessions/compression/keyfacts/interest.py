"""How much a fact matters here: to the talk of the moment, and to the caller's instructions."""

from collections import Counter
from math import fsum, sqrt

from sessions.compression.keyfacts.notes import (
    Action,
    Fact,
    Note,
    Speech,
    all_facts,
    facts_in,
    fields_of,
)
from sessions.compression.keyfacts.terms import DATE, NAME, NUMBER, Vocabulary

_RECENT = 12  # notes
_MOST_RELEVANT = 0.3
_VISIBLE = 0.5  # a factor, for a term that stays in the window anyway
_FAVOURED = 6.0
_USUAL_ID = 16  # characters
_CROWD = 5
_STEM = 5  # words that begin alike are probably related, whatever their language


def thinning(crowd: int) -> float:
    """A factor: among many of its kind, each is less likely to be the one that is wanted."""
    return 1.0 if crowd <= _CROWD else sqrt(_CROWD / crowd)


class Interest:
    def __init__(self, notes: list[Note], upcoming: list[Note], instructions: str) -> None:
        speakers = [note.name for note in notes if isinstance(note, Speech)]
        self.terms = Vocabulary(ignored=speakers).terms  # every line of theirs names them
        self._held = {note: self._terms_in(facts_in(fields_of(note))) for note in notes}
        self._spread = Counter(term for terms in self._held.values() for term in terms)
        self._favoured = self._stems(instructions)
        self._visible = self._terms_in(all_facts(upcoming))
        opening = [note for note in notes[:3] if isinstance(note, Speech)][:1]
        recent = (*opening, *notes[-_RECENT:], *upcoming)
        requests = [note for note in recent if isinstance(note, Speech) and note.role == "user"]
        self._asked = self._terms_in(all_facts(requests))
        self._mentions: dict[str, set[Note]] = {}
        self._values: set[str] = set()  # the mentioned terms that are more than plain words
        for note in recent:
            for fact in _written(note):
                for term, weight in self.terms(fact.text).items():
                    self._mentions.setdefault(term, set()).add(note)
                    if weight >= NAME:
                        self._values.add(term)

    def relevance(self, note: Note) -> float:
        """A factor: over 1 if recent notes take up values that this note has and few others do."""
        shared = self._shared(note, self._held[note] & self._values, self._spread)
        return 1 + min(shared, _MOST_RELEVANT)

    def nearness(self, note: Note, parts: list[list[Fact]]) -> list[float]:
        """A factor for each row or record of a note: up to 2 for the one most talked about."""
        if len(parts) < 2:
            return [1] * len(parts)
        held = [self._terms_in(part) & self._mentions.keys() for part in parts]
        spread = Counter(term for terms in held for term in terms)
        common = {term for term, parts_with_it in spread.items() if parts_with_it == len(parts)}
        shares = [self._shared(note, terms - common, spread) for terms in held]
        most = max(shares) or 1
        return [1 + (share / most) ** 3 for share in shares]

    def takes_up(self, fact: Fact) -> bool:
        """Whether the user has lately used the words of this fact."""
        terms = self.terms(fact.text)
        return bool(terms) and terms.keys() <= self._asked

    def offer(
        self,
        fact: Fact,
        weight: float,
        *,
        worth: float = 0,
        about: str = "",
        label: str = "",
        detail: float = 1,
    ) -> None:
        """Sets what `fact` offers: its terms, and its own `worth` as a statement.

        `about` and `label` tell it from other statements with the same text. `detail` is a factor
        for all its terms but identifiers.
        """
        if self._favoured and not self._favoured.isdisjoint(self._stems(f"{label} {fact.text}")):
            weight, worth, detail = weight * _FAVOURED, worth + NAME, 1
        terms = self.terms(fact.text)
        figures = sum([NUMBER <= value < DATE for value in terms.values()])
        for term, value in terms.items():
            if value < DATE:
                value *= detail * (sqrt(2 / figures) if figures > 2 else 1)
            else:  # a long id costs more, and is no easier to do without
                value *= sqrt(min(max(len(term), _USUAL_ID), 4 * _USUAL_ID) / _USUAL_ID)
            fact.offers[term] = weight * value * (_VISIBLE if term in self._visible else 1)
        if worth:
            fact.offers[f"{about}\n{label}\n{fact.text}"] = weight * worth

    def _shared(self, note: Note, terms: set[str], spread: Counter[str]) -> float:
        # A note can't vouch for itself. fsum, since the order of a set varies from run to run.
        return fsum([1 / spread[term] for term in terms if self._mentions[term] != {note}])

    def _stems(self, text: str) -> set[str]:
        words = self.terms(text.lower().replace("_", " ").replace(".", " "))
        return {word.removesuffix("s")[:_STEM] if word.isalpha() else word for word in words}

    def _terms_in(self, facts: list[Fact]) -> set[str]:
        return set().union(*[self.terms(fact.text) for fact in facts])


def _written(note: Note) -> list[Fact]:
    """What someone chose to write, as against what a tool returned."""
    return facts_in(note.arguments if isinstance(note, Action) else fields_of(note))
