"""Taking attachments out of a message's JSON, and putting them back exactly.

Each is replaced by a *marker*: the digest of its owner and bytes, then how its base64 was written.
A marker is itself base64, so a message can be read without its bytes.
"""

from base64 import b64encode, urlsafe_b64decode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import decode, dump
from sessions.messages.formats import FORMATS
from sessions.messages.message import Message
from sessions.messages.parts import Part, media_in
from sessions.messages.steps import StoredStep

KEY = "attachments"  # in a message's `extra`: its markers
LEAST = 4_096  # characters or bytes. A smaller attachment stays in its message.
AS_TEXT = 3_000  # characters that take about as much of a budget as an attachment does
_DIGEST = 64  # characters
_AT_A_TIME = 8  # attachments
_TO_URL_SAFE = bytes.maketrans(b"+/", b"-_")
# A spelling is four letters: the alphabet, the padding, the lines, and whether a break ends it.
_LINES = {"o": 0, "m": 76, "p": 64}  # characters: one line, MIME's and PEM's


def has_any(parts: Sequence[Part]) -> bool:
    return any(len(media.data or "") >= LEAST for media in media_in(parts))


def are_lacking(steps: Iterable[StoredStep]) -> bool:
    """Whether any of their messages still has markers in place of its attachments."""
    return any(KEY in message.extra for step in steps for message in step.messages)


def taken_out(row: Row, digest_of: Callable[[bytes], str]) -> tuple[Row, dict[str, bytes]]:
    """The row as it is stored, and its attachments by digest."""
    message, strings = rows.message_of(row), _strings_in(row.body)
    present, transcript = {end for *_, end in strings}, message.transcript
    marker_of, files = {}, {}
    for media in media_in(message.parts):
        if not media.data or len(media.data) < LEAST:
            continue
        text = b64encode(media.data).decode() if isinstance(media.data, bytes) else media.data
        if text in transcript:  # a preview or a search would show the marker there
            continue
        data, spelling = _decoded(text), _spelling_of(text)
        digest, written = digest_of(data), _written(data, spelling)
        marker = digest + spelling
        if written == text.replace("\n", "\\n") and written in present and marker not in present:
            marker_of[written], files[digest] = marker, data
    if not files:
        return row, {}
    extra = dump({**decode(row.extra or "{}"), KEY: list(marker_of.values())})
    return replace(row, body=_swapped(strings, marker_of), extra=extra), files


def put_back(message: Message, files: Mapping[str, bytes]) -> Message:
    """A file that is missing was erased after the message was read, and comes back empty."""
    written = {
        marker: _written(files.get(marker[:_DIGEST], b""), marker[_DIGEST:])
        for marker in message.extra[KEY]
    }
    body = _swapped(_strings_in(dump(message.raw)), written)
    payload = decode(body)
    extra = {name: value for name, value in message.extra.items() if name != KEY}
    parts = FORMATS[message.format].read(payload)[1]
    return replace(message, raw=payload, parts=parts, extra=extra, size=len(body))


def digests_of(markers: Iterable[str]) -> set[str]:
    return {marker[:_DIGEST] for marker in markers}


def markers_in(extra: str | None) -> list[str]:
    """From a row's column."""
    return decode(extra).get(KEY, []) if extra and KEY in extra else []


def characters(message: Message) -> int:
    """About how much of a budget it takes, in characters of text, with or without its bytes."""
    if message.size < LEAST:
        return message.size + AS_TEXT * len(message.extra.get(KEY, ()))
    sizes = [len(media.data) for media in media_in(message.parts) if media.data]
    return message.size - sum(sizes) + AS_TEXT * len(sizes)


def few_at_a_time(found: Iterable[Row]) -> Iterator[list[Row]]:
    """The rows in groups whose attachments can be held in memory together."""
    group: list[Row] = []
    count = 0
    for row in found:
        group.append(row)
        if (count := count + len(markers_in(row.extra))) >= _AT_A_TIME:
            yield group
            group, count = [], 0
    if group:
        yield group


def _strings_in(body: str) -> list[tuple[str, str, str]]:
    """JSON cut at its quotes. Each piece ends in what may be base64, as a data URL does."""
    return [piece.rpartition(",") for piece in body.split('"')]


def _swapped(strings: Iterable[tuple[str, str, str]], swaps: Mapping[str, str]) -> str:
    return '"'.join([start + comma + swaps.get(end, end) for start, comma, end in strings])


def _decoded(text: str) -> bytes:
    with suppress(ValueError):  # then it won't be written back alike, and stays where it is
        return urlsafe_b64decode(text + "==")  # which takes either alphabet
    return b""


def _spelling_of(text: str) -> str:
    width, bare = text.find("\n"), text.rstrip("\n")
    return (
        ("u" if "-" in text or "_" in text else "s")
        + ("p" if bare.endswith("=") else "n")
        + next((name for name, size in _LINES.items() if size == width), "o")
        + ("b" if bare != text else "e")
    )


def _written(data: bytes, spelling: str) -> str:
    """As it stands inside a JSON string."""
    alphabet, padding, lines, ending = list(spelling)
    encoded = b64encode(data)
    text = (encoded.translate(_TO_URL_SAFE) if alphabet == "u" else encoded).decode()
    text = text if padding == "p" else text.rstrip("=")
    if width := _LINES[lines]:
        text = "\\n".join([text[at : at + width] for at in range(0, len(text), width)])
    return text + ("\\n" if ending == "b" and text else "")
