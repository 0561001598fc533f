"""Ties a sentence to the earlier ones that it makes no sense without."""

from collections.abc import Callable

from sessions.compression.keyfacts.cues import (
    is_address,
    is_polite_request,
    is_question,
    refers_back,
)
from sessions.compression.keyfacts.notes import Fact, Speech
from sessions.compression.keyfacts.terms import NAME, NUMBER, Terms

_BARE = 1.0  # an answer whose words weigh less than this doesn't say what it answers
_OPTIONS = 5  # how many sentences "yes" or "the second one" may point to


class References:
    """Give it each speech in turn."""

    def __init__(self, terms: Callable[[str], Terms]) -> None:
        self._terms = terms
        self._names: set[str] = set()
        self._subjects: tuple[Fact, ...] = ()
        self._before: Speech | None = None

    def forget(self) -> None:
        """Something else came between, so the next speech refers to nothing."""
        self._subjects, self._before = (), None

    def tie(self, note: Speech) -> Fact | None:
        """Ties the sentences of `note`, and returns the one that is a bare answer, if any is."""
        facts = note.said.facts()
        for fact in facts:
            self._tie_to_subject(fact)
        before, self._before = self._before, note
        return facts[0] if facts and before and self._tie_to_question(facts[0], before) else None

    def _tie_to_subject(self, fact: Fact) -> None:
        """A sentence like "it opens at 9:00" needs the last one that brought up a name."""
        terms = self._terms(fact.text)
        names = {term for term, weight in terms.items() if weight == NAME} - self._names
        self._names |= names
        if is_address(fact.text) and refers_back(fact.text):
            fact.needs += self._subjects
        elif max(terms.values(), default=0) >= NUMBER and refers_back(fact.text):
            # A name in here may be a new subject, or only the street that the old one is in.
            subjects = self._subjects[:1] if names else self._subjects
            fact.needs += subjects
            self._subjects = (*subjects, fact) if names else subjects
        elif names:
            self._subjects = (fact,)

    def _tie_to_question(self, answer: Fact, before: Speech) -> bool:
        weights = self._terms(answer.text).values()
        words, has_value = sum([w for w in weights if w < NAME]), max(weights, default=0) > NUMBER
        if is_question(answer.text) or words > (0 if has_value else _BARE):
            return False
        said = before.said.facts()
        questions = [fact for fact in said if is_question(fact.text)]
        questions = questions or [fact for fact in said if is_polite_request(fact.text)]
        answer.needs += tuple(questions[-1:])
        if questions and max(weights, default=0) < NAME:
            answer.needs += tuple(clauses[0] for clauses in before.said.sentences[-_OPTIONS:])
        return bool(questions)
