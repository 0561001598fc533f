"""Reads messages into a block of the index by words."""

from array import array
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from sessions.messages.message import Message
from sessions.recall import cues, words
from sessions.recall.content import MICROS_A_DAY, content_of, is_quotable, spoken_text
from sessions.recall.english import TIME_WORDS
from sessions.recall.term_keys import SPEAKER, key_of
from sessions.recall.terms import LOOSE, WORDS_CACHED, held_terms_of, stem, terms_of, words_in

_TIME_KEYS = {key_of(stem(word)) for word in TIME_WORDS}
_MAX_WORDS = 2**16 - 1
_ENDING = 200  # characters in which a question mark makes the message a question


def block_of(first: int, messages: Iterable[Message]) -> bytes:
    """The block that begins at seq `first`. Messages without a word are left out."""
    keys, counts, sizes, facts = array("q"), array("q"), [], []
    for message in messages:
        text = content_of(message)
        bag = Counter(words_in(text))
        if not bag:
            continue
        length, start = min(bag.total(), _MAX_WORDS), len(keys)
        bag.update(SPEAKER + name for name in words_in(message.name or ""))
        for word, repeats in bag.items():
            own = _keys_of(word)
            keys.extend(own)
            counts.extend([repeats] * len(own))
        sizes.append(len(keys) - start)
        flags = _flags_of(message, text, keys[start:])
        facts.append((message.seq - first, message.micros // MICROS_A_DAY, length, flags))
    places = np.arange(len(facts)).repeat(sizes)
    table = np.array(facts, words.FACTS)
    return words.block_of(first, table, np.array(keys), places, np.array(counts))


@lru_cache(WORDS_CACHED)
def _keys_of(word: str) -> tuple[int, ...]:
    if word.startswith(SPEAKER):
        terms = [SPEAKER + term for term in terms_of(word[1:]) if not term.startswith(LOOSE)]
    else:
        terms = held_terms_of(word)
    return tuple(map(key_of, terms))


def _flags_of(message: Message, text: str, keys: Iterable[int]) -> int:
    spoken = spoken_text(message)
    return (
        words.ASKS * cues.has_question_mark(text[-_ENDING:])
        | words.TELLS_WHEN * (not _TIME_KEYS.isdisjoint(keys))
        | words.CORRECTS * cues.corrects(spoken)
        | words.BY_USER * (message.role == "user")
        | words.SPOKEN * bool(spoken)
        | words.UNQUOTABLE * (not is_quotable(message))
    )
