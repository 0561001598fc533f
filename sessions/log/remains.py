"""What is left of an event once text has been erased from it."""

from msgspec.structs import replace

from sessions.log import rows, spending
from sessions.log.rows import Row
from sessions.messages import get_format
from sessions.messages.codec import dump
from sessions.messages.message import Message
from sessions.messages.parts import Call, Json, Part, Result, Text, is_empty
from sessions.messages.steps import traits

ERASED = "[erased]"
# Of what is stored beside a message, these stay: outlines and rollovers were built on them.
_FOLDED = ("pinned", "source", "surplus", "bill")


def erased(row: Row) -> Row:
    """The event without its text. One that is not a message also loses its effect."""
    if row.kind == rows.MESSAGE:
        payload, extra = blanked(rows.message_of(row))
        return replace(row, body=dump(payload), extra=dump(extra))
    body: Json = {"seqs": []} if row.kind == rows.RECALL else {}
    if row.kind == rows.REWIND:
        body = {name: value for name, value in rows.fields(row).items() if name == "usage"}
    elif row.kind == rows.CHECKPOINT:
        stored = rows.fields(row)
        body = {name: stored[name] for name in (*rows.FIGURES, "usage") if name in stored}
        body["erased"] = True
    return replace(row, body=dump(body), extra=None, outline=None)


def blanked(message: Message) -> tuple[Json, Json]:
    """The payload and `extra` that keep a message's place in its step: its role and calls' ids."""
    parts: list[Part] = [Call(call.id, call.name, "{}") for call in message.calls]
    parts += [Result(result.id, (Text(ERASED),), result.name) for result in message.results]
    parts = parts or [Text("" if is_empty(message.parts) else ERASED)]
    payload = get_format(message.format).write(message.role, parts, None)[0]
    kept: Json = {key: message.extra[key] for key in _FOLDED if key in message.extra}
    if message.role != "tool" and (found := traits(message)):
        kept["traits"] = found
    if spent := spending.spent_by_message(message.extra):
        kept[spending.KEY] = list(map(list, spent))
    return payload, {**kept, "erased": True}
