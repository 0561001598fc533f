"""Sealing events, each with what an erasure would leave of it."""

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from sessions.encryption import envelope
from sessions.log import attachments, digest, remains, requests, rows
from sessions.log.rows import Row
from sessions.messages.codec import decode, dump
from sessions.storage.sealing.call_keys import no_key
from sessions.storage.sealing.columns import ERASED_EXTRA
from sessions.storage.sealing.keyring import Keyring
from sessions.storage.tables import events, prompts

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

_ERASABLE = (rows.MESSAGE, rows.CHECKPOINT, rows.REWIND, rows.RECALL)
_types: list[Any] = [
    c.type for c in (events.c.name, events.c.extra, events.c.body, prompts.c.digest)
]
_NAME, _EXTRA, _BODY, _PROMPT = (each.label for each in _types)


def sealed(key: "DataKey | None", session: int, new: list[Row]) -> list[Row]:
    return [_sealed(key, session, row) for row in new] if key else new


def sealed_without_lock(
    keyring: Keyring, key: "DataKey | None", session: int, seen: int, new: list[Row]
) -> list[Row] | None:
    """The rows as stored in a session whose digest is `seen`. None if that needs the database."""
    if not seen & digest.SEALED:
        return None if keyring.given else new
    known = keyring.sessions.get(session)
    # A claim checks an append's key only in its sealed form.
    if not (known and key) or (known[0].plain_through is not None and any(r.name for r in new)):
        return None
    return sealed(key, session, new)


def erased(stored: Row) -> Row:
    """What `remains.erased` gives, for a row as it is stored. It needs no key."""
    if not envelope.is_sealed(stored.body):
        return remains.erased(stored)
    if stored.kind not in _ERASABLE:
        raise no_key()
    if not (body := envelope.remains_of(stored.body)):  # it has been erased before
        return stored
    if stored.kind != rows.MESSAGE:
        return replace(stored, body=body, extra=None, outline=None)
    return replace(stored, body=body, extra=envelope.remains_of(stored.extra) or ERASED_EXTRA)


def prompt_name(key: "DataKey", session: int, digest: str) -> str:
    return key.seal_name(digest, f"{_PROMPT} {session}")


def _sealed(key: "DataKey", session: int, row: Row) -> Row:
    body_at, extra_at = f"{_BODY} {session} {row.seq}", f"{_EXTRA} {session} {row.seq}"
    left = remains.erased(row) if row.kind in _ERASABLE else None
    tail = envelope.tail_of(key.seal_text(left.body, body_at)) if left else ""
    body, extra = key.seal_text(row.body, body_at, tail), row.extra
    if extra:
        kept = left and left.extra != ERASED_EXTRA and left.extra
        kept = key.seal_text(kept, extra_at) if kept else ""
        extra = key.seal_text(extra, extra_at, envelope.tail_of(kept, _held(key, session, extra)))
    elif left and left.extra not in (None, ERASED_EXTRA):
        extra = key.seal_text("", extra_at, envelope.tail_of(key.seal_text(left.extra, extra_at)))
    name = row.name and key.seal_name(row.name, f"{_NAME} {session}")
    return replace(row, name=name, extra=extra, body=body)


def _held(key: "DataKey", session: int, extra: str) -> str:
    """The attachments and prompts that go with the message, under their keyed digests."""
    if attachments.KEY not in extra and requests.KEY not in extra:
        return ""
    values, held = decode(extra), {}
    if attachments.KEY in values:
        held[attachments.KEY] = values[attachments.KEY]
    if digests := requests.digests_in(values):
        names = (prompt_name(key, session, each) for each in digests)
        held[requests.KEY] = dict(zip(requests.BY_DIGEST, names, strict=False))
    return dump(held) if held else ""
