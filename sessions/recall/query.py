"""What a query asks for. It is plain text: no character in it is an operator."""

import re
from dataclasses import dataclass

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
    dates: tuple[Date, ...]
    asks_when: bool

    def is_part_of_date(self, term: str) -> bool:
        """The 5 of "5 March" says little as a word: any other 5 matches it."""
        numbers = (number for date in self.dates for number in (date.month, date.day) if number)
        return any(term in (str(number), f"{number:02}") for number in numbers)

    @classmethod
    def parse(cls, text: str) -> "Query":
        if len(text) > MAX_CHARS:
            text = f"{text[: MAX_CHARS // 2]} {text[-MAX_CHARS // 2 :]}"
        words = WORD.findall(text)
        telling = [word for word in words if not _is_function_word(word)] or words
        terms = dict.fromkeys(term for word in telling for term in terms_of(word))
        return cls(tuple(terms), _dates_in(text), bool(_ASKS_WHEN.search(text)))


def _is_function_word(word: str) -> bool:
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
