"""How much a fact matters here: to the talk of the moment, and to the caller's instructions."""

from collections import Counter
from math import sqrt

from sessions.compression.keyfacts.notes import Action, Fact, Note, Speech, facts_in
from sessions.compression.keyfacts.terms import DATE, NAME, Vocabulary

_RECENT = 12  # notes
_MOST_RELEVANT = 1.5
_VISIBLE = 0.25  # a factor, for a term that stays in the window anyway
_FAVOURED = 4.0
_CROWD = 6
_STEM = 5  # words that begin alike are probably related, whatever their language


def thinning(crowd: int) -> float:
    """A factor: among many of its kind, each is less likely to be the one that is wanted."""
    return 1.0 if crowd <= _CROWD else sqrt(_CROWD / crowd)


class Interest:
    def __init__(self, notes: list[Note], upcoming: list[Note], instructions: str) -> None:
        self.facts: list[Fact] = []  # those on offer
        self.terms = Vocabulary().terms
        self._held = {note: self._terms_in(_written(note) + _returned(note)) for note in notes}
        self._spread = Counter(term for terms in self._held.values() for term in terms)
        self._favoured = self._stems(instructions)
        self._visible = self._terms_in(
            [fact for note in upcoming for fact in _written(note) + _returned(note)]
        )
        # A term is in focus when it is taken up again, so a note can't vouch for itself.
        self._mentions: dict[str, set[Note]] = {}
        for note in (*notes[-_RECENT:], *upcoming):
            for fact in _written(note):
                for term, weight in self.terms(fact.text).items():
                    if weight >= NAME:
                        self._mentions.setdefault(term, set()).add(note)

    def relevance(self, note: Note, part: list[Fact] | None = None) -> float:
        """Over 1 if recent notes take up rare terms from this note, or from `part` of it."""
        terms = self._held[note] if part is None else self._terms_in(part)
        taken_up = [
            1 / self._spread[term]
            for term in terms & self._mentions.keys()
            if len(self._mentions[term]) > 1 or note not in self._mentions[term]
        ]
        return 1 + min(sum(sorted(taken_up)), _MOST_RELEVANT)  # sorted: a set's order varies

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
        """Puts `fact` on offer, for its terms and for its own `worth` as a statement.

        `about` and `label` tell it from other statements with the same text. `detail` is a factor
        for all its terms but identifiers.
        """
        if self._favoured and not self._favoured.isdisjoint(self._stems(f"{label} {fact.text}")):
            weight, worth, detail = weight * _FAVOURED, worth + NAME, 1
        for term, value in self.terms(fact.text).items():
            if value < DATE:
                value *= detail
            fact.offers[term] = weight * value * (_VISIBLE if term in self._visible else 1)
        if worth:
            fact.offers[f"{about}\n{label}\n{fact.text}"] = weight * worth
        if fact.offers:
            self.facts.append(fact)

    def _stems(self, text: str) -> set[str]:
        words = self.terms(text.lower().replace("_", " ").replace(".", " "))
        return {word.removesuffix("s")[:_STEM] if word.isalpha() else word for word in words}

    def _terms_in(self, facts: list[Fact]) -> set[str]:
        return set().union(*[self.terms(fact.text) for fact in facts])


def _written(note: Note) -> list[Fact]:
    if isinstance(note, Action):
        return facts_in(note.arguments)
    return note.said.facts() if isinstance(note, Speech) else []


def _returned(note: Note) -> list[Fact]:
    records = note.records if isinstance(note, Action) else []
    return [fact for record in records for fact in facts_in(record)]
