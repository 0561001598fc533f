"""What a query asks for. It is plain text: no character in it is an operator."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sessions.recall.english import FUNCTION_WORDS, MONTHS
from sessions.recall.terms import WORD, terms_of

MAX_CHARS = 2_000  # of a longer query, the start and the end are used

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DATES = [
    re.compile(pattern, re.I | re.A)
    for pattern in (
        rf"\b{_YEAR}[-/年](?P<month>1[0-2]|0?[1-9])(?:[-/月]{_DAY})?(?!\d)",
        rf"\b(?P<month>1[0-2]|0?[1-9])月(?:{_DAY})?",
        rf"\b{_DAY} (?:of )?(?P<month>{_MONTH})\b(?:[,. ]{{1,2}}{_YEAR}\b)?",
        rf"\b(?P<month>{_MONTH})\.? {_DAY}\b(?:[, ]{{1,2}}{_YEAR}\b)?",
        rf"\b(?P<month>{_MONTH})(?:[,. ]{{1,2}}| of ){_YEAR}\b",
        rf"\b(?:in|of|during|since|last|early|late|mid)[ -](?P<month>{_MONTH})\b",
        rf"\b(?:in|of|during) {_YEAR}\b",
    )
]
_ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b", re.I)


@dataclass(frozen=True, slots=True)
class Date:
    """A day, a month or a year. Without a year, it is that day or month of any year."""

    year: int | None
    month: int | None
    day: int | None


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[str, ...]
    weights: tuple[float, ...]  # of the terms
    dates: tuple[Date, ...]
    asks_when: bool

    def is_part_of_date(self, term: str) -> bool:
        """The 5 of "5 March" says little as a word: any other 5 matches it."""
        numbers = (number for date in self.dates for number in (date.month, date.day) if number)
        return any(term in (str(number), f"{number:02}") for number in numbers)

    @classmethod
    def parse(cls, text: str, words: Iterable[str] | None = None) -> "Query":
        """It looks for `words`, or else for those of the text that aren't function words."""
        text = bounded(text)
        if words is None:
            every = WORD.findall(text)
            words = [word for word in every if not is_function_word(word)] or every
        terms = dict.fromkeys(term for word in words for term in terms_of(word))
        return cls(tuple(terms), (1,) * len(terms), _dates_in(text), bool(_ASKS_WHEN.search(text)))

    def with_hints(self, words: Iterable[str], weight: float) -> "Query":
        """With more words to look for, which count for less."""
        hints = dict.fromkeys(t for word in words for t in terms_of(word) if t not in self.terms)
        terms, weights = (*self.terms, *hints), self.weights + (weight,) * len(hints)
        return replace(self, terms=terms, weights=weights)


def bounded(text: str, most: int = MAX_CHARS) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} {text[-most // 2 :]}"


def is_function_word(word: str) -> bool:
    is_acronym = len(word) > 1 and word.isupper()  # US, IT, WHO
    return word.lower() in FUNCTION_WORDS and not is_acronym


def _dates_in(text: str) -> tuple[Date, ...]:
    dates = []
    for pattern in _DATES:  # the fullest forms first, each taking its text from the others
        for match in pattern.finditer(text):
            found = match.groupdict()
            dates.append(Date(*(_number(found.get(part)) for part in ("year", "month", "day"))))
        text = pattern.sub("|", text)
    return tuple(dates[:4])


def _number(text: str | None) -> int | None:
    if text is None:
        return None
    if text.isdigit():
        return int(text)
    return next(n for n, name in enumerate(MONTHS, 1) if name.startswith(text.lower()))
