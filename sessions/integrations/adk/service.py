"""The session service."""

from contextlib import suppress
from typing import Any

from google.adk import sessions as adk
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.platform.time import get_time
from google.adk.platform.uuid import new_uuid
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from sessions import (
    Conflict,
    EventNotFound,
    InvalidArgument,
    Json,
    Memory,
    MessageEvent,
    Model,
    Session,
    SessionExists,
    SessionNotFound,
    Store,
    blocking,
)
from sessions.integrations import async_store
from sessions.integrations.adk import appending, own_state, shared_state
from sessions.integrations.adk.cache import EntryCache
from sessions.integrations.adk.compaction import is_of_window, with_window
from sessions.integrations.adk.entries import entry_of, events_of, read_newest
from sessions.integrations.adk.ids import id_of, names_of
from sessions.integrations.adk.own_state import BOOKMARK_EVERY, OwnState
from sessions.integrations.adk.requests import Requests, context_of
from sessions.integrations.adk.revision import Revision
from sessions.integrations.limits import Limits


class SessionService(adk.BaseSessionService):
    """ADK's sessions in a Store, compressed by the Store's `Compression`.

    Each is the Store's session "app/user/id", owned by its user, with its app as `agent_id`.
    With a `budget` or a `model`, they are also compressed to that many tokens or its input limit.

    `/` and `%` in a name are percent-encoded, and the whole id may have 255 characters. An event is
    one `gemini` message, with its other fields under `adk_event`. Partial events and `temp:` state
    are not stored. Events in an isolation scope, and exchanges of credentials and confirmations,
    are stored but never summarised or searched.

    The handle's `state()` holds only what the session was created with, as the events' deltas apply
    on top. Reading `user:` or `app:` state counts as activity for `prune()`, to within an hour. Up
    to 64 MiB of events are cached, and checked against the database at each read.

    Under a `ParallelAgent`, the stored summary leaves out the branches. Each gets its own, which
    `KeyFacts` makes from its last 200 compressed events.
    """

    def __init__(
        self,
        store: Store | blocking.Store,
        *,
        model: str | Model | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
        memory: Memory | None = None,
    ) -> None:
        self.limits, self.requests = Limits(model, budget, reserve_for_output), Requests()
        self.store = async_store(store, "SessionService")
        self._memory = memory or self.store.memory
        self._cache = EntryCache()

    async def session(self, *, app_name: str, user_id: str, session_id: str) -> Session:
        """The Store's handle on one of ADK's sessions: to search, compress, rewind or fork it."""
        return await self.store.session(
            id_of(app_name, user_id, session_id.strip()), user_id=user_id, memory=self._memory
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
        own = OwnState(own_state.part_of(given), get_time())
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
                metadata=own_state.first_metadata(own),
                state=own.values,
                format="gemini",
            )
        except SessionExists:
            raise _exists(session_id) from None
        shared = await shared_state.read_both(self.store, app_name, user_id)
        return _adk_session(id, Revision(0, 0), own, shared)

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
            limit, since = config.num_recent_events, config.after_timestamp
            if is_whole := limit is None and since is None:
                found = await self._cache.all_entries(handle, info)
                own = await own_state.from_all(handle, info, found)
            else:
                found = await read_newest(handle, info.seq, limit, since)
                newest = found if since is None else ()  # a filter by time may leave gaps
                own = await own_state.from_bookmark(
                    self.store, self._cache, info, renews=False, newest=newest
                )
            events = events_of(found)
            # Only an event that is not a message can make the window differ from the history.
            if found and len(found) < info.seq - (0 if is_whole else found[0].seq - 1):
                # Applications show these events to people, so memory's quotation stays out.
                plain = await self.store.session(info.id, memory=Memory(enabled=False))
                events = await with_window(plain, info.seq, events)
        except SessionNotFound:
            return None
        shared = await shared_state.read_both(self.store, app_name, user_id)
        session = _adk_session(info.id, Revision.of(info), own, shared)
        session.events = events[-(limit or len(events)) :]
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
                own = await own_state.from_bookmark(self.store, self._cache, info, renews=True)
                listed.append(_adk_session(info.id, Revision.of(info), own, shared))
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
        """Erase an event for good, with the `user:` and `app:` values that it set last."""
        handle = await self.session(app_name=app_name, user_id=user_id, session_id=session_id)
        stored = [entry_of(e.message) for e in await handle.events() if isinstance(e, MessageEvent)]
        if not (named := [entry for entry in stored if entry.fields["id"] == event_id]):
            raise EventNotFound(
                f"Session {session_id!r} has no event {event_id!r}. Take an id from get_session()."
            )
        for entry in named:
            await shared_state.withdraw(self.store, app_name, user_id, entry.state_delta)
            await handle.redact(entry.seq)

    async def _store_events(self, session: adk.Session, events: list[Event]) -> None:
        if self._quotes_other_sessions and any(event.actions.compaction for event in events):
            raise InvalidArgument(
                "ADK's summary may repeat what memory quoted from other sessions, where no erasure "
                'would reach it, so it was not stored. Drop EventsCompactionConfig or scope="user".'
            )
        app, user = session.app_name, session.user_id
        handle = await self.session(app_name=app, user_id=user, session_id=session.id)
        seen, erasures = Revision.marked_on(session) or await self._revision_by_time(
            handle, session
        )
        payloads, after = await appending.payloads_of(handle, seen, events)
        sources = await appending.sources_of(handle, seen, events, payloads, erasures=erasures)
        asked, context = self.requests.take(session, events), None
        model = asked.model if asked and asked.model else self.limits.model_for(None)
        if asked and asked.is_whole and after is None and _holds_window(session, seen):
            context = await context_of(handle, seen, asked._replace(model=model))
        delta = shared_state.part_of(own_state.merged(e.actions.state_delta for e in events))
        stored_as: Json = {"session": handle.id, "after": seen, "ids": [e.id for e in events]}
        async with shared_state.writing(self.store, app, user, _storable(delta), **stored_as):
            seq = await handle.append(
                *payloads,
                format="gemini",
                expect=seen,
                after=after,
                sources=sources,
                context=context,
            )
        Revision(seq, erasures).mark(session)
        session.last_update_time = events[-1].timestamp
        for event in events:
            await super().append_event(session, event)
        if model or self.limits.budget is not None:  # compress now if the next request needs it
            last, limits = self.requests.last(session), self.limits._replace(model=model)
            await limits.prepare(handle, None, last.instructions, tools=last.tools, format="gemini")
        info = await handle.info()
        if info.erasures != erasures:
            await self._drop_erased(session)
        # The next request must show a new checkpoint, and the quotation of a new turn.
        is_compressed = info.seq > seen + len(events)
        if events[-1].author == "user" and (is_compressed or self._may_remember(session)):
            tip = (await handle.prepare(format="gemini", count=False)).seq
            session.events[:] = await with_window(handle, tip, session.events)
        elif is_compressed or (info.erasures != erasures and self._may_remember(session)):
            session.events[:] = await with_window(handle, info.seq, session.events)
        if seq // BOOKMARK_EVERY > seen // BOOKMARK_EVERY:
            await own_state.from_bookmark(self.store, self._cache, info, renews=True)

    @property
    def _quotes_other_sessions(self) -> bool:
        return bool(self._memory and self._memory.enabled and self._memory.scope == "user")

    def _may_remember(self, session: adk.Session) -> bool:
        if self._memory and not self._memory.enabled:
            return False
        return self._quotes_other_sessions or any(map(is_of_window, session.events))

    async def _revision_by_time(self, handle: Session, session: adk.Session) -> Revision:
        """An object that was serialised has lost its revision, and may predate any erasure."""
        info = await handle.info()
        own = await own_state.from_bookmark(self.store, self._cache, info, renews=False)
        if own.time > session.last_update_time:
            raise _stale(session)
        return Revision(info.seq, 0)

    async def _drop_erased(self, session: adk.Session) -> None:
        """So that a run under way doesn't send the model what has been erased."""
        keys = {"app_name": session.app_name, "user_id": session.user_id, "session_id": session.id}
        if fresh := await self.get_session(**keys, config=None):
            session.events[:] = fresh.events
            for key in [key for key in session.state if not key.startswith(adk.State.TEMP_PREFIX)]:
                del session.state[key]
            session.state.update(fresh.state)


def _holds_window(session: adk.Session, tip: int) -> bool:
    """False if ADK was given only the newest events, or leaves out some by a summary of its own."""
    if any(event.actions.compaction and not is_of_window(event) for event in session.events):
        return False
    return len(session.events) >= tip or any(map(is_of_window, reversed(session.events)))


def _adk_session(stored_id: str, revision: Revision, own: OwnState, shared: Json) -> adk.Session:
    app, user, id = names_of(stored_id)
    session = adk.Session(
        id=id, app_name=app, user_id=user, state=own.values | shared, last_update_time=own.time
    )
    revision.mark(session)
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
