"""ADK's three scopes of stored state.

A session's own is what its events' deltas add up to, so it is committed, rewound, forked and
erased with them. An app's and a user's are each the metadata of a session that has no messages.
"""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from uuid import uuid4

from google.adk.sessions import State

from sessions import Json, Session, SessionInfo, SessionNotFound, Store
from sessions.integrations.adk.entries import Entry, newest_first

DERIVED = "_derived"  # a key of a session's metadata, which any erasure drops
DIGEST_EVERY = 64  # events
_TOUCHED, _TOUCH_EVERY = "touched", 3600  # seconds
_SHARED = (State.APP_PREFIX, State.USER_PREFIX)


def id_of(*names: str) -> str:
    """The Store's id for an app, a user of it, or a session of that user."""
    return "/".join(name.replace("%", "%25").replace("/", "%2F") for name in names)


def names_of(id: str) -> list[str]:
    return [name.replace("%2F", "/").replace("%25", "%") for name in id.split("/")]


def own(state: Json) -> Json:
    prefixes = (*_SHARED, State.TEMP_PREFIX)
    return {key: value for key, value in state.items() if not key.startswith(prefixes)}


def shared(metadata: Json) -> Json:
    return {key: value for key, value in metadata.items() if key.startswith(_SHARED)}


async def read_shared(store: Store, app: str, user: str | None = None) -> Json:
    id = id_of(app) if user is None else id_of(app, user)
    try:
        holder = await store.session(id, user_id=user)
        metadata = holder.metadata
        if time.time() - metadata.get(_TOUCHED, 0) > _TOUCH_EVERY:  # or prune() finds it idle
            await holder.label(_TOUCHED)
            await holder.update_metadata({_TOUCHED: time.time()})
    except SessionNotFound:
        return {}
    return shared(metadata)


async def write_shared(store: Store, app: str, user: str, delta: Json) -> None:
    for prefix, id, owner in (
        (State.APP_PREFIX, id_of(app), None),
        (State.USER_PREFIX, id_of(app, user), user),
    ):
        if values := {key: value for key, value in delta.items() if key.startswith(prefix)}:
            holder = await store.session(
                id, create=True, user_id=owner, agent_id=app, metadata={_TOUCHED: time.time()}
            )
            await holder.update_metadata(values)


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
