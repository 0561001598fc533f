"""Mapping a context back to the stored messages, from which an adapter restores its own."""

from collections.abc import Iterator
from typing import NamedTuple

from sessions import Context, Json, Message


class Shown(NamedTuple):
    """One message of a context.

    - Convert `payload` where you have no fields of your own for the message. An `original` lacks
      them if it was redacted, or appended without the adapter.
    - A tool result with no `seq` is the placeholder for an interrupted call.
    - If `clipped`, take the results' text from `payload`. If `rewritten`, send `payload` whole.
    - If `has_stale_thinking`, leave out the blocks for which `is_signed_thinking()` holds.
    - In `openai`, a result's attachments follow it as a user's message, which has `attached_to`.
      Skip that message if your restored result holds them and was not `rewritten`.
    - A context renames a call whose id the provider would refuse. If you restore a call from your
      own fields, give its result the same id.
    """

    payload: Json  # as it is to be sent
    seq: int | None
    original: Message | None  # None for the library's own text, such as a summary
    clipped: bool  # the payload's results are shorter than the original's
    has_stale_thinking: bool  # the original's signed thinking must be left out
    attached_to: Message | None  # the result whose attachments these are, if they stand apart
    rewritten: bool  # the model can't take the original, so the payload must be sent in its place


def shown_in(context: Context, *, adapter_fields: bool = False) -> Iterator[Shown]:
    """Each message of a context, with what an adapter needs to know to restore it.

    With `adapter_fields`, the payloads are those of `context.with_adapter_fields()`.
    """
    originals, results = context.originals, set()
    payloads = context.with_adapter_fields() if adapter_fields else context.messages
    results_have_a_role = context.format in ("openai", "responses")
    for (seq, _, clipped), payload in zip(context.items, payloads, strict=True):
        original, attached_to = originals.get(seq or 0), None
        if original and original.role == "tool" and results_have_a_role:
            if payload.get("role") == "user":  # its attachments, or a result that has no call
                original, attached_to = None, original if seq in results else None
            else:
                results.add(seq)
        is_stale = original is not None and context.has_stale_thinking(original.seq)
        yield Shown(
            payload, seq, original, clipped, is_stale, attached_to, context.is_rewritten(seq or 0)
        )


def as_openai(message: Message) -> Json:
    """A stored message in the `openai` format. One of another format is written out as text."""
    if message.format == "openai":
        return message.payload
    role = "user" if message.role == "tool" else message.role
    return {"role": role, "content": message.transcript}
