"""Text to index terms, in any script."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import regex
from Stemmer import Stemmer

from sessions.recall.english import BASE_FORMS

# Scripts that put no spaces between words or, like Korean, none before a particle.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰﾞﾟ]"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}--\p{{Variation_Selector}}]"
# Every repeat is bounded, as normalising a long run of combining marks takes quadratic time.
WORD = regex.compile(
    rf"{_UNSPACED}[{_UNSPACED}\u3099\u309a]{{0,127}}"
    rf"|{_LETTER}{{1,128}}(?:[-_./\\:@'’]{_LETTER}{{1,128}}){{0,15}}(?:\+\+|#)?"
    r"|\p{Extended_Pictographic}",
    regex.V1,
)
_IS_UNSPACED = regex.compile(_UNSPACED).match
_JOINT = regex.compile(r"[-_./\\:@'’]")
_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})", regex.V1)
_NUMBER = regex.compile(r"[0-9]{3,}")
_CLITIC = regex.compile(r"['’](?:s|m|d|ll|re|ve)$", regex.I)
_ACCENT = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LANGUAGES = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}

PREFIX = 5  # words that begin alike are probably related, whatever their language
LOOSE = "~"  # marks a term that is only a hint: a prefix, or one character of a longer word
_SLICE = 2**15


def words_in(text: str) -> Iterator[str]:
    """The words, a slice of the text at a time, so that no one call holds the GIL for long."""
    start = 0
    while start < len(text):
        end = start + _SLICE
        if rest := WORD.match(text, end):
            end = rest.end()  # finish the word that the slice would cut
        yield from WORD.findall(text, start, end)
        start = end


def terms_of(word: str) -> list[str]:
    """The terms that one of WORD's matches looks for."""
    if word.isascii() and word.isalpha() and (word.islower() or word.istitle()):
        return _with_prefixes([stem(word)])  # most words: there is nothing to split
    word = unicodedata.normalize("NFKC", word)
    if _IS_UNSPACED(word):
        return [LOOSE + letter for letter in word] + [a + b for a, b in pairwise(word)]
    pieces = _JOINT.split(_CLITIC.sub("", word))
    parts = [part for piece in pieces for part in _HUMP.split(piece) if part]
    # Joined pairs let `src/main.ts` match inside a longer path, and `user_id` match `userId`.
    joined = [a + b for a, b in pairwise(parts)]
    if len(parts) > 2:
        joined.append("".join(parts))
    return _with_prefixes([stem(part) for part in parts]) + [stem(pair) for pair in joined]


def held_terms_of(word: str) -> list[str]:
    """The terms that find a word: `1234` finds `W1234`, but `W1234` must not find `X1234`."""
    terms = terms_of(word)
    return terms if word.isalpha() else terms + [n for n in _NUMBER.findall(word) if n not in terms]


def _with_prefixes(stems: list[str]) -> list[str]:
    return stems + [LOOSE + one[:PREFIX] for one in stems if len(one) >= PREFIX and one.isalpha()]


def stem(word: str) -> str:
    word = word.casefold()
    language = _LANGUAGES.get(unicodedata.name(word[0], "").partition(" ")[0])
    # A stemmer must not be shared between threads, and costs little to make.
    if language:
        return _unaccented(Stemmer(language, 0).stemWord(word))
    word = _unaccented(word)
    return str(Stemmer("english", 0).stemWord(BASE_FORMS.get(word, word)))


def _unaccented(word: str) -> str:
    if word.isascii():
        return word
    bare: str = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    return bare.translate(_STROKES)
