"""References in place of the text that a graph's values repeat from messages.

What is only referred to needs no erasing. `{"$copy": pieces}` is a string, and each piece is either
text or `[seq, n, ...]`: the nth of that message's `texts_of`, whole, in one of its quoted forms
(`[seq, n, form]`) or in part (`[seq, n, start, end]`). `$copy int` and `$copy bytes` are the same.
"""

import json
from base64 import b64decode, b64encode
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from typing import Any

from sessions import Message

ERASED = "[erased]"
Piece = str | list[int]
Leaf = str | bytes | int
Literals = MutableMapping[Leaf, bool]  # each with whether it has been met lately

_SHORTEST_PHRASE, _SHORTEST_EXCERPT, _LONGEST_WORD = 4, 8, 24  # characters
_HOLDING_NO_TEXT = ("$messages", "$message", "$content", "$int", "$float")
_QUOTED_FORMS: list[Callable[[str], str]] = [
    lambda text: repr(text)[1:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
]


class File(str):
    """An attachment's base64. It counts only whole."""


def texts_of(message: Message) -> tuple[str, ...]:
    """Its text, reasoning, calls' arguments and attachments. References depend on this order."""
    if message.erased:
        return ()
    texts = [message.text, *message.reasoning]
    for call in message.calls:
        arguments: Any = call.arguments
        with suppress(ValueError, TypeError, RecursionError):  # a model's may not be JSON
            arguments = json.loads(arguments)
        texts += [str(leaf) for _, leaf in _leaves(arguments) if _may_be_copied(leaf)]
    for key, leaf in _leaves(message.raw):
        if isinstance(leaf, bytes):
            texts.append(File(b64encode(leaf).decode()))
        elif isinstance(leaf, str) and (key == "data" or leaf.startswith("data:")):
            texts.append(File(leaf.rpartition(";base64,")[2]))
    return tuple(texts)


def resolved(kind: str, pieces: list[Piece], texts: Callable[[int], Sequence[str]]) -> Leaf:
    """`texts` gives those of a seq: none, if it has been erased."""

    def text_of(seq: int, n: int, *where: int) -> str:
        if not (found := texts(seq)):
            return {"int": "0", "bytes": ""}.get(kind, ERASED)
        if len(where) == 1:
            return _QUOTED_FORMS[where[0]](found[n])
        return found[n][slice(*where)] if where else found[n]

    text = "".join(piece if isinstance(piece, str) else text_of(*piece) for piece in pieces)
    return int(text) if kind == "int" else b64decode(text) if kind == "bytes" else text


class Copies:
    """A string is a copy if it is one of the messages' texts, an excerpt of one, or contains one.

    A plain word or a short number counts only as a whole text, since statuses, names and counts
    are often found inside one by chance. Of several messages with the text, the first counts.
    """

    def __init__(self, messages: Iterable[tuple[int, Sequence[str]]] = ()) -> None:
        self._unread = deque(messages)
        self._whole: dict[str, list[int]] = {}
        self._excerpted: list[str] = []
        # By a word that any text which contains the phrase must have, or else by "".
        self._phrases: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)

    def add(self, seq: int, texts: Sequence[str]) -> None:
        self._unread.append((seq, texts))

    def referring(self, packed: Any, literal: Literals) -> Any:
        """The value with references. `literal` holds what is no copy, and gains what stays."""
        while self._unread:
            seq, texts = self._unread.popleft()
            for n, text in enumerate(texts):
                if text.strip() and text not in self._whole:
                    self._index(text, [seq, n])
        if isinstance(packed, list):
            return [self.referring(inner, literal) for inner in packed]
        if isinstance(packed, dict):
            return self._within(packed, literal)
        if isinstance(packed, str):
            found = self._whole.get(packed)
            return {"$copy": [found]} if found else self._string(packed, literal)
        if isinstance(packed, bytes):
            found = self._whole.get(b64encode(packed).decode())
        elif _may_be_copied(packed):
            found = None if packed in literal else self._excerpt(str(packed))
        else:
            return packed
        if not found:
            literal[packed] = True
        return {f"$copy {type(packed).__name__}": [found]} if found else packed

    def _within(self, packed: dict[str, Any], literal: Literals) -> Any:
        tag = next(iter(packed), "")
        if tag == "$copy":
            return {tag: [each for piece in packed[tag] for each in self._pieces(piece, literal)]}
        if tag.startswith("$"):
            return (
                packed if tag in _HOLDING_NO_TEXT else {tag: self.referring(packed[tag], literal)}
            )
        pairs = [[self._string(k, literal), self.referring(v, literal)] for k, v in packed.items()]
        return dict(pairs) if all(isinstance(key, str) for key, _ in pairs) else {"$pairs": pairs}

    def _string(self, text: str, literal: Literals) -> Any:
        pieces = self._pieces(text, literal)
        return text if pieces == [text] else {"$copy": pieces}

    def _pieces(self, piece: Piece, literal: Literals) -> list[Piece]:
        pieces = (
            self._matched(piece) if isinstance(piece, str) and piece not in literal else [piece]
        )
        literal.update((each, True) for each in pieces if isinstance(each, str))
        return pieces

    def _index(self, text: str, reference: list[int]) -> None:
        self._whole[text], forms = reference, {text: reference}
        if not isinstance(text, File):
            self._excerpted.append(text)
            if not (text.isascii() and text.isprintable()) or any(c in text for c in "\\'\""):
                forms = {f(text): [*reference, n] for n, f in enumerate(_QUOTED_FORMS)} | forms
        for phrase, found in forms.items() if _is_distinctive(text, _SHORTEST_PHRASE) else ():
            self._phrases[max(phrase.split()[1:-1], key=len, default="")].setdefault(phrase, found)

    def _excerpt(self, text: str) -> list[int] | None:
        for whole in self._excerpted:
            if text in whole:
                start = whole.index(text)
                return [*self._whole[whole], start, start + len(text)]
        return None

    def _matched(self, text: str) -> list[Piece]:
        if len(text) < _SHORTEST_PHRASE:
            return [text]
        if _is_distinctive(text, _SHORTEST_EXCERPT) and (found := self._excerpt(text)):
            return [found]
        groups = (self._phrases[word] for word in self._phrases.keys() & {"", *text.split()})
        inside = [(phrase, group[phrase]) for group in groups for phrase in group if phrase in text]
        pieces: list[Piece] = [text]
        for phrase, reference in sorted(inside, key=lambda each: (-len(each[0]), each[1])):
            pieces = [each for piece in pieces for each in _split(piece, phrase, reference) if each]
        return pieces


def _split(piece: Piece, phrase: str, reference: list[int]) -> list[Piece]:
    if not isinstance(piece, str):
        return [piece]
    return [each for part in piece.split(phrase) for each in (reference, part)][1:]


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner)
    else:
        yield key, value


def _may_be_copied(value: Any) -> bool:
    return isinstance(value, str) or (type(value) is int and len(str(value)) >= _SHORTEST_EXCERPT)


def _is_distinctive(text: str, shortest: int) -> bool:
    is_word = len(text) <= _LONGEST_WORD and text.isascii() and text.replace("_", "").isalpha()
    return len(text) >= shortest and not is_word
