"""Events as they are stored."""

from msgspec import Struct

from sessions.errors import SchemaError
from sessions.messages.codec import decode
from sessions.messages.formats import FORMATS
from sessions.messages.message import NO_EXTRA, Message, Origin
from sessions.messages.parts import Json

# These numbers are stored: add to them, and never change one.
VERSION = 1
MESSAGE, CHECKPOINT, REWIND, LABEL, STATE, RECALL, REFUSAL, PIN = range(8)
KINDS = ("message", "checkpoint", "rewind", "label", "state", "recall", "refusal", "pin")
FORMAT_NAMES = ("openai", "responses", "anthropic", "gemini")
# What every checkpoint holds, even an erased one.
FIGURES = ("strategy", "tokens_before", "tokens_after", "messages_removed")

# The events that carry text for the window: what it is shown as, and the field that holds it.
_ASIDES: dict[int, tuple[Origin, str]] = {
    CHECKPOINT: ("summary", "summary"),
    REWIND: ("note", "summary"),
    RECALL: ("recall", "text"),
}
_FORMATS = [FORMATS[name] for name in FORMAT_NAMES]


class Row(Struct, frozen=True, gc=False, order=True):
    seq: int
    parent: int
    kind: int
    version: int
    format: int | None  # of a message
    created_at: int  # microseconds since 1970
    name: str | None  # a message's key, or a label
    outline: str | None  # the window just after this event, as seqs
    extra: str | None  # what goes with a message's payload
    body: str


def fields(row: Row) -> Json:
    if row.version > VERSION:
        raise SchemaError(
            f"Event {row.seq} is of version {row.version}, and this library reads up to {VERSION}. "
            "Upgrade llm-sessions."
        )
    value: Json = decode(row.body)
    return value


def message_of(row: Row) -> Message:
    format, payload = _FORMATS[row.format or 0], fields(row)
    role, parts = format.read(payload)
    extra = decode(row.extra) if row.extra else NO_EXTRA
    return Message(row.seq, role, format.name, parts, payload, row.created_at, extra, len(row.body))


def shown_of(row: Row) -> Message | None:
    """What an event puts into a window, if anything."""
    if row.kind == MESSAGE:
        return message_of(row)
    if row.kind in _ASIDES:
        origin, key = _ASIDES[row.kind]
        if text := fields(row).get(key):
            return Message.of_text(row.seq, text, row.created_at, origin)
    return None
