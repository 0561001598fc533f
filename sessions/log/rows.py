"""Events as they are stored.

A message's `extra` may have these keys:

- `pinned`, `metadata`, `usage` and `erased`.
- `bill`: what its usage taught, a `tokens.learned.Bill`. Release 0.1 wrote `surplus`, a fixed cost.
- `request`: the request that it answers, as `log.requests` describes.
- `source`: the seq that a rollover copied. `sources`: ranges of the seqs that `append` was given.
- `attachments`: its markers, as `log.attachments` describes.
- `draft`: the id of the draft that it ended.
- `spent`: each request's model and counts, in place of an erased or imported reply's `usage`.
- `traits`: what keeps an erased message in its step. It began with reasoning (`reasons`), led on to
  another item (`unfinished`), had no text (`wordless`) or held a compaction (`compacts`).

A checkpoint's body also has `read_all` if its summary may draw on the steps that stay, and
`quoted`, the seqs of a quotation that its model saw. A rewind's has `usage` if a model wrote its
note, and a refusal's has `bill` if the provider gave its count.
"""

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
