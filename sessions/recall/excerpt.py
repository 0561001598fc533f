"""The part of a long text that a query was looking for."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from sessions.recall.english import BASE_FORMS
from sessions.recall.terms import LOOSE, folded, is_unspaced

_MAX_TERMS = 16
_MAX_PLACES = 8  # tried for each term
_MAX_COUNTED = 2_000  # places of one term

Range = tuple[int, int]  # of characters: the first, and the one after the last


class Excerpts:
    def __init__(self, text: str, terms: Iterable[str]) -> None:
        self._text, self._terms = text, terms

    def best(self, width: int) -> Range:
        """At most `width` characters that hold the most of the terms, rare ones counting most."""
        length = len(self._text)
        if length <= width:
            return 0, length
        starts = [
            max(0, min(place - width // 3, length - width))
            for places in self._places
            for place in places[:_MAX_PLACES]
        ]
        start = max(starts, key=lambda start: self._worth(start, start + width), default=0)
        return self._in_whole_words(start, start + width)

    def _worth(self, start: int, end: int) -> float:
        return sum(
            len(places) ** -0.5
            for places in self._places
            if bisect_left(places, start) < bisect_left(places, end)
        )

    def _in_whole_words(self, start: int, end: int) -> Range:
        """Half of a number or of an id would mislead."""
        text, slack = self._text, min(24, (end - start) // 4)
        if start and (space := text.find(" ", start - 1, start + slack)) >= 0:
            start = space + 1
        if end < len(text) and (space := text.rfind(" ", end - slack, end + 1)) >= 0:
            end = space
        return start, end

    @cached_property
    def _places(self) -> list[list[int]]:
        """Where each term is, the rarest first. Looking for its letters spares stemming."""
        plain = _folded_in_place(self._text)
        found = [
            sorted(
                place
                for spelling in _spellings(term.removeprefix(LOOSE))
                for place in islice(self._beginning_with(plain, spelling), _MAX_COUNTED)
            )
            for term in self._terms
        ]
        return sorted(filter(None, found), key=len)[:_MAX_TERMS]

    def _beginning_with(self, plain: str, letters: str) -> Iterator[int]:
        place, anywhere = -1, is_unspaced(letters) or letters.isdigit()
        while (place := plain.find(letters, place + 1)) >= 0:
            before = plain[place - 1 : place]
            if (
                anywhere
                or not before.isalpha()
                or is_unspaced(before)
                or self._text[place].isupper()
            ):
                yield place


def _folded_in_place(text: str) -> str:
    """Letter by letter, so that places stay the same."""
    if text.isascii():
        return text.lower()
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    ordered = np.sort(codes)
    letters = [*ordered[:-1][ordered[:-1] != ordered[1:]].tolist(), int(ordered[-1])]
    table = np.empty(letters[-1] + 1, "<u4")  # ten times as fast as `str.translate`
    table[letters] = [ord((folded(chr(each)) or chr(each))[0]) for each in letters]
    return str(table[codes].tobytes(), "utf-32-le", "surrogatepass")


def _spellings(stem: str) -> list[str]:
    """How the words of a stem begin: "happi" is for "happy", and "make" for "making" and "made"."""
    regular = stem[:-1] if len(stem) > 3 and stem.endswith(("e", "i")) else stem
    return [regular, *_IRREGULAR.get(stem, ())]


_IRREGULAR = {
    base: [form for form in BASE_FORMS if BASE_FORMS[form] == base] for base in BASE_FORMS.values()
}
