"""Text to index terms, in any script."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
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
WORDS_CACHED = 2**14  # stemming and hashing a word again would be a third of a turn's memory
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


@lru_cache(WORDS_CACHED)
def terms_of(word: str) -> tuple[str, ...]:
    """The terms that one of WORD's matches looks for."""
    if is_unspaced(word):
        word = unicodedata.normalize("NFKC", word)
        return *(LOOSE + letter for letter in word), *(a + b for a, b in pairwise(word))
    parts, joined = _split(word)
    stems = [stem(part) for part in parts]
    loose = [LOOSE + one[:PREFIX] for one in stems if len(one) >= PREFIX and one.isalpha()]
    return *stems, *loose, *map(stem, joined)


def held_terms_of(word: str) -> list[str]:
    """The terms under which a word is indexed. A loose one is only the beginning of a word."""
    if is_unspaced(word):
        word = unicodedata.normalize("NFKC", word)
        return [a + b for a, b in pairwise(word)] + [LOOSE + word[-1]]
    forms = _forms_of(word)
    stems = [stem(form) for form in forms]
    # "runn" must find "running", whose stem is "run".
    beginnings = [
        LOOSE + beginning
        for form, term in zip(forms, stems, strict=True)
        if (beginning := folded(form)[:PREFIX]) != term[:PREFIX]
        or (beginning.isalpha() and not term.isalpha())
    ]
    return list(dict.fromkeys(stems + beginnings))


def spellings_of(word: str) -> list[str]:
    """The word, its parts and their joins, folded but not stemmed."""
    return [folded(form) for form in _forms_of(word)]


def pieces_of(word: str) -> list[str]:
    """A word split at its punctuation."""
    pieces: list[str] = _JOINT.split(_CLITIC.sub("", unicodedata.normalize("NFKC", word)))
    return [piece for piece in pieces if piece]


def _forms_of(word: str) -> list[str]:
    """`1234` finds `W1234`, but `W1234` must not find `X1234`."""
    if _is_plain(word):
        return [word]
    parts, joined = _split(word)
    return list(dict.fromkeys(parts + joined + pieces_of(word) + _NUMBER.findall(word)))


def _split(word: str) -> tuple[list[str], list[str]]:
    """Its parts, and those joined: `src/main.ts` matches in a longer path, `user_id` `userId`."""
    if _is_plain(word):
        return [word], []
    parts = [part for piece in pieces_of(word) for part in _HUMP.split(piece) if part]
    joined = [a + b for a, b in pairwise(parts)]
    return parts, [*joined, "".join(parts)] if len(parts) > 2 else joined


def _is_plain(word: str) -> bool:
    """Most words are: there is nothing to split."""
    return word.isascii() and word.isalpha() and (word.islower() or word.istitle())


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_IS_UNSPACED(word))


def folded(text: str) -> str:
    """Without case, accents or differences of width."""
    return _unaccented(unicodedata.normalize("NFKC", text).casefold())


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
    return unicodedata.normalize("NFC", bare.translate(_STROKES))
