"""ADK's `app:` and `user:` state. Each is the metadata of a holder: a session with no messages.

An event and its change to a holder can't share a commit. So the holder first gets a pending note
that names the event, and whoever finds a note that a crash left behind completes the change.
"""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

from google.adk.sessions import State

from sessions import Conflict, Json, MessageEvent, Session, SessionInfo, SessionNotFound, Store
from sessions.integrations.adk.entries import entry_of
from sessions.integrations.adk.ids import id_of

_PENDING = "pending:"  # begins the key of a note
_TOUCHED = "touched"
_HOUR = 3600  # seconds
_REFUSALS = Conflict, ValueError, LookupError


async def read(store: Store, app: str, user: str | None = None) -> Json:
    """The app's state, or else the user's."""
    try:
        holder = await store.session(id_of(app) if user is None else id_of(app, user), user_id=user)
        await _complete_pending(store, holder)
        if time.time() - holder.metadata.get(_TOUCHED, 0) > _HOUR:  # or prune() finds it idle
            await holder.label(_TOUCHED)
            await holder.update_metadata({_TOUCHED: time.time()})
    except SessionNotFound:
        return {}
    return _held_by(holder.user_id, holder.metadata)


async def listed(store: Store, app: str, holder: SessionInfo) -> Json:
    """A user's state, from a listing of the Store."""
    if any(key.startswith(_PENDING) for key in holder.metadata):
        return await read(store, app, holder.user_id)
    return _held_by(holder.user_id, holder.metadata)


async def read_both(store: Store, app: str, user: str) -> Json:
    return await read(store, app) | await read(store, app, user)


async def write(store: Store, app: str, user: str, delta: Json) -> None:
    for holder, values in await _holders(store, app, user, delta):
        await holder.update_metadata(values)


@asynccontextmanager
async def writing(
    store: Store, app: str, user: str, delta: Json, *, session: str, after: int, ids: Sequence[str]
) -> AsyncIterator[None]:
    """Make the change if the block stores the events with these `ids` in that `session`."""
    holders, key = await _holders(store, app, user, delta), _PENDING + uuid4().hex
    note = {"session": session, "after": after, "ids": list(ids), "time": time.time()}
    for holder, _ in holders:
        await holder.update_metadata({key: note})
    try:
        yield
    except _REFUSALS:  # after any other error, the events may have been stored
        for holder, _ in holders:
            await holder.update_metadata({}, remove=[key])
        raise
    for holder, values in holders:
        await holder.update_metadata(values, remove=[key], only_if={key: note})


async def withdraw(store: Store, app: str, user: str, delta: Json) -> None:
    """Remove the keys that still have the values of this change."""
    for holder, values in await _holders(store, app, user, delta):
        for key, value in values.items():
            await holder.update_metadata({}, remove=[key], only_if={key: value})


async def _holders(store: Store, app: str, user: str, delta: Json) -> list[tuple[Session, Json]]:
    """Those that a change touches, each with its part of it."""
    holders = []
    for id, owner in ((id_of(app), None), (id_of(app, user), user)):
        if values := _held_by(owner, delta):
            holder = await store.session(
                id, create=True, user_id=owner, agent_id=app, metadata={_TOUCHED: time.time()}
            )
            await _complete_pending(store, holder)
            holders.append((holder, values))
    return holders


async def _complete_pending(store: Store, holder: Session) -> None:
    for key, note in holder.metadata.items():
        if key.startswith(_PENDING):
            values = _held_by(holder.user_id, await _stored_delta(store, note))
            # Until then, its events may still be on their way.
            if values or time.time() - note["time"] > _HOUR:
                await holder.update_metadata(values, remove=[key], only_if={key: note})
                await holder.info()  # brings `metadata` up to date, if another came first


async def _stored_delta(store: Store, note: Json) -> Json:
    delta: Json = {}
    with suppress(SessionNotFound):
        for event in await (await store.session(note["session"])).events(after=note["after"]):
            entry = entry_of(event.message) if isinstance(event, MessageEvent) else None
            if entry and entry.fields["id"] in note["ids"]:
                delta |= entry.state_delta
    return delta


def part_of(state: Json) -> Json:
    prefixes = State.APP_PREFIX, State.USER_PREFIX
    return {key: value for key, value in state.items() if key.startswith(prefixes)}


def _held_by(owner: str | None, state: Json) -> Json:
    prefix = State.APP_PREFIX if owner is None else State.USER_PREFIX
    return {key: value for key, value in state.items() if key.startswith(prefix)}
