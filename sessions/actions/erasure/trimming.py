"""Erasing only a part of an event."""

from collections.abc import Iterable

from msgspec.structs import replace

from sessions.actions.erasure.old_copies import drop_waiting_calls
from sessions.log import rows
from sessions.log.remains import ERASED
from sessions.log.rows import Row
from sessions.messages.codec import dump
from sessions.storage.erasure_statements import Relation, Source


def trimmed(row: Row, lost: Iterable[Source]) -> Row:
    """The event without the clips, the error or the waiting calls that came from these sources."""
    stored = rows.fields(row)
    for source in lost:
        if source.relation == Relation.CLIP and "clips" in stored:
            stored["clips"] = [clip for clip in stored["clips"] if clip[0] != source.first]
        elif source.relation == Relation.ERROR and stored.get("fallback"):
            stored["fallback"] = ERASED
        elif source.relation == Relation.WAITING_CALL:
            drop_waiting_calls(stored)
    return replace(row, body=dump(stored))
