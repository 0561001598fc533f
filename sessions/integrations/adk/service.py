"""The session service."""

from contextlib import suppress
from typing import Any

from google.adk import sessions as adk
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions, get_active_events
from google.adk.platform.time import get_time
from google.adk.platform.uuid import new_uuid
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from sessions import (
    Conflict,
    EventNotFound,
    Json,
    Session,
    SessionExists,
    SessionNotFound,
    Store,
    blocking,
)
from sessions.integrations import async_store
from sessions.integrations.adk import cache, entries, shared_state
from sessions.integrations.adk import state as states
from sessions.integrations.adk.compaction import with_window
from sessions.integrations.adk.entries import newest_first, payload_of
from sessions.integrations.adk.ids import id_of, names_of
from sessions.integrations.adk.state import Digest


class SessionService(adk.BaseSessionService):
    """ADK's sessions in a Store, compressed by the Store's `Compression`.

    Each is the Store's session "app/user/id", owned by its user, with its app as `agent_id`.
    """

    def __init__(self, store: Store | blocking.Store) -> None:
        self.store = async_store(store, "SessionService")
        self._cache = cache.EntryCache()

    async def session(self, *, app_name: str, user_id: str, session_id: str) -> Session:
        """The Store's handle on one of ADK's sessions: to search, compress, rewind or fork it."""
        return await self.store.session(
            id_of(app_name, user_id, session_id.strip()), user_id=user_id
        )

    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> adk.Session:
        session_id = (session_id or "").strip() or new_uuid()
        given = _storable(state or {})
        id = id_of(app_name, user_id, session_id)
        digest = Digest(0, 0, get_time(), states.own(given), {})
        if shared := shared_state.part_of(given):  # first, so that a crash can't lose it
            with suppress(SessionNotFound):
                await self.store.session(id)
                raise _exists(session_id)
            await shared_state.write(self.store, app_name, user_id, shared)
        try:
            await self.store.new_session(
                id,
                user_id=user_id,
                agent_id=app_name,
                metadata=states.as_metadata(digest),
                state=digest.base,
                format="gemini",
            )
        except SessionExists:
            raise _exists(session_id) from None
        return _adk_session(id, digest, await shared_state.read_both(self.store, app_name, user_id))

    async def get_session(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        config: GetSessionConfig | None = None,
    ) -> adk.Session | None:
        config = config or GetSessionConfig()
        try:
            handle = await self.session(app_name=app_name, user_id=user_id, session_id=session_id)
            info = await handle.info()
            if is_whole := config.num_recent_events is None and config.after_timestamp is None:
                found = await self._cache.whole(handle, info)
            else:
                found = await cache.newest(handle, info.seq, config)
            unbroken = found if config.after_timestamp is None else ()
            digest = await states.digest_of(handle, info, unbroken, is_whole=is_whole)
            events = entries.events_of(found)
            # Only an event that is not a message can make the window differ from the history.
            if found and len(found) < info.seq - (0 if is_whole else found[0].seq - 1):
                events = await with_window(handle, info.seq, events)
        except SessionNotFound:
            return None
        session = _adk_session(
            info.id, digest, await shared_state.read_both(self.store, app_name, user_id)
        )
        session.events = events[-(config.num_recent_events or len(events)) :]
        return session

    async def list_sessions(
        self, *, app_name: str, user_id: str | None = None
    ) -> ListSessionsResponse:
        owner: Json = {} if user_id is None else {"user_id": user_id}
        infos = await self.store.list_sessions(agent_id=app_name, **owner)
        app_state = await shared_state.read(self.store, app_name)
        user_states = {
            info.user_id: await shared_state.listed(self.store, app_name, info)
            for info in infos
            if names_of(info.id) == [app_name, info.user_id]
        }
        listed = []
        for info in infos:
            names = names_of(info.id)
            if len(names) != 3 or names[:2] != [app_name, info.user_id]:
                continue
            shared = app_state | user_states.get(info.user_id, {})
            with suppress(SessionNotFound):
                digest = states.kept_digest(info)
                if not digest or digest.tip != info.seq:
                    digest = await states.renewed_digest(await self.store.session(info.id), info)
                listed.append(_adk_session(info.id, digest, shared))
        listed.sort(key=lambda each: (each.last_update_time, each.user_id, each.id))
        return ListSessionsResponse(sessions=listed)

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        with suppress(SessionNotFound):
            await self.store.delete_session(id_of(app_name, user_id, session_id.strip()))

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        state = await shared_state.read(self.store, app_name, user_id)
        return {key.removeprefix(adk.State.USER_PREFIX): value for key, value in state.items()}

    async def append_event(self, session: adk.Session, event: Event) -> Event:
        return (await self.append_events(session, [event]))[0]

    async def append_events(self, session: adk.Session, events: list[Event]) -> list[Event]:
        if complete := [event for event in events if not event.partial]:
            try:
                await self._store_events(session, complete)
            except SessionNotFound as error:
                raise SessionNotFoundError(f"Session {session.id} not found.") from error
            except (Conflict, EventNotFound) as error:
                raise _stale(session) from error
        return list(events)

    async def redact_event(
        self, *, app_name: str, user_id: str, session_id: str, event_id: str
    ) -> None:
        """Erase an event for good, with the summaries that ADK's own compaction made after it."""
        handle = await self.session(app_name=app_name, user_id=user_id, session_id=session_id)
        summaries: list[int] = []
        async for entry in newest_first(handle, (await handle.info()).seq):
            if entry.fields["id"] == event_id:
                for seq in (*summaries, entry.seq):
                    await handle.redact(seq)
                return
            if "compaction" in entry.fields.get("actions", ()):
                summaries.append(entry.seq)
        raise EventNotFound(
            f"Session {session_id!r} has no event {event_id!r}. Take an id from get_session()."
        )

    async def _store_events(self, session: adk.Session, events: list[Event]) -> None:
        app, user = session.app_name, session.user_id
        handle = await self.session(app_name=app, user_id=user, session_id=session.id)
        seen = await _revision(handle, session)
        if any(event.actions.rewind_before_invocation_id for event in events):
            payloads, after = await _rewinding(handle, seen, events)
        else:
            payloads, after = [payload_of(event) for event in events], None
        delta = shared_state.part_of(states.merged(event.actions.state_delta for event in events))
        stored_as: Json = {"session": handle.id, "after": seen, "ids": [e.id for e in events]}
        async with shared_state.writing(self.store, app, user, _storable(delta), **stored_as):
            seq = await handle.append(*payloads, format="gemini", expect=seen, after=after)
        _mark(session, seq)
        session.last_update_time = events[-1].timestamp
        for event in events:
            await super().append_event(session, event)
        info = await handle.info()
        if info.seq > seen + len(events):  # it was compressed, and the next request must show it
            session.events[:] = await with_window(handle, info.seq, session.events)
        if seq // states.DIGEST_EVERY > seen // states.DIGEST_EVERY:
            await states.renewed_digest(handle, info)


def _mark(session: adk.Session, seq: int) -> None:
    """ADK's own services keep a revision here, and its runner carries it between copies."""
    session._storage_update_marker = str(seq)  # noqa: SLF001


async def _revision(handle: Session, session: adk.Session) -> int:
    """The seq that the object was read at. One that was serialised since has only its time."""
    if (marker := session._storage_update_marker or "").isdecimal():  # noqa: SLF001
        return int(marker)
    digest = await states.digest_of(handle, await handle.info())
    if digest.time > session.last_update_time:
        raise _stale(session)
    return digest.tip


async def _rewinding(
    handle: Session, seen: int, events: list[Event]
) -> tuple[list[Json], int | None]:
    """ADK's rewind is one of the log's too, or summaries would keep what it took back."""
    stored = await cache.newest(handle, seen, GetSessionConfig())
    earlier = entries.events_of(stored)
    live = {id(event) for event in get_active_events([*earlier, *events])}
    payloads = [payload_of(event, is_live=id(event) in live) for event in events]
    kept = max((at + 1 for at, each in enumerate(earlier) if id(each) in live), default=0)
    if kept == len(stored):
        return payloads, None
    payloads[0][entries.FOLLOWS], first = seen, stored[kept]
    return payloads, first.seq - 1 if first.follows is None else first.follows


def _adk_session(stored_id: str, digest: Digest, shared: Json) -> adk.Session:
    app, user, id = names_of(stored_id)
    session = adk.Session(
        id=id, app_name=app, user_id=user, state=digest.state | shared, last_update_time=digest.time
    )
    _mark(session, digest.tip)
    return session


def _storable(state: Json) -> Json:
    """As JSON, by ADK's own rules for dates, bytes and the like."""
    return state and EventActions(state_delta=state).model_dump(mode="json")["state_delta"]


def _exists(session_id: str) -> AlreadyExistsError:
    return AlreadyExistsError(f"Session with id {session_id} already exists.")


def _stale(session: adk.Session) -> StaleSessionError:
    return StaleSessionError(
        f"Session {session.id} has changed since this object was read, and nothing was saved. "
        "Call get_session() again, then retry."
    )
