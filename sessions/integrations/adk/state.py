"""A session's own state: what its events' deltas add up to.

So it is committed, rewound, forked and erased with them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from uuid import uuid4

from google.adk.sessions import State

from sessions import Json, Session, SessionInfo
from sessions.integrations.adk.entries import Entry, newest_first

DERIVED = "_derived"  # a key of a session's metadata, which any erasure drops
DIGEST_EVERY = 64  # events


def own(state: Json) -> Json:
    prefixes = State.APP_PREFIX, State.USER_PREFIX, State.TEMP_PREFIX
    return {key: value for key, value in state.items() if not key.startswith(prefixes)}


class Digest(NamedTuple):
    """What a session adds up to at `tip`. It is kept so that a read needn't visit every event."""

    tip: int
    last: int  # the seq of the newest of ADK's events
    time: float  # and its timestamp
    base: Json  # the state that it was created with
    changes: Json
    epoch: str = ""  # the same until an erasure drops the digest

    @property
    def state(self) -> Json:
        return self.base | self.changes


def as_metadata(digest: Digest, kept: Digest | None = None) -> Json:
    return {DERIVED: {"adk": list(digest._replace(epoch=kept.epoch if kept else uuid4().hex))}}


def kept_digest(info: SessionInfo) -> Digest | None:
    kept = info.metadata.get(DERIVED, {}).get("adk")
    return Digest(*kept) if kept else None


async def digest_of(
    session: Session, info: SessionInfo, read: Sequence[Entry] = (), *, is_whole: bool = False
) -> Digest:
    """`read` are the newest entries, oldest first, if they have been read anyway."""
    kept = kept_digest(info)
    if kept and kept.tip == info.seq:
        return kept
    start = Digest(0, 0, info.created_at.timestamp(), {}, {})
    last = kept.last if kept else None
    if not (is_whole or any(entry.seq == last for entry in read)):
        read = []
        async for entry in newest_first(session, info.seq, page=16):
            read.append(entry)
            if entry.seq == last:
                break
        read.reverse()
    seqs = [0, *(entry.seq for entry in read)]
    if kept and kept.last in seqs:
        start, read = kept, read[seqs.index(kept.last) :]
    changes = start.changes | own(merged(entry.state_delta for entry in read))
    last, moment = (read[-1].seq, read[-1].fields["timestamp"]) if read else start[1:3]
    only_messages = start is kept and info.seq - start.tip == len(read)
    base = start.base if only_messages else await session.state(at=info.seq)
    return Digest(info.seq, last, moment, base, changes)


async def renewed_digest(session: Session, info: SessionInfo) -> Digest:
    kept, digest = kept_digest(info), await digest_of(session, info)
    unchanged = {DERIVED: info.metadata.get(DERIVED)}  # or it would bring back what was erased
    await session.update_metadata(as_metadata(digest, kept), only_if=unchanged)
    return digest


def merged(deltas: Iterable[Json]) -> Json:
    return {key: value for delta in deltas for key, value in delta.items()}
