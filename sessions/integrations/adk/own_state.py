"""A session's own state: the sum of its events' deltas, so it is rewound and erased with them.

To spare a read from visiting every event, the session's metadata keeps a bookmark. That names the
events whose deltas still count, and copies none of their values.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from google.adk.sessions import State

from sessions import Json, Session, SessionInfo, Store
from sessions.integrations.adk.cache import EntryCache
from sessions.integrations.adk.entries import Entry, entry_of, newest_first

BOOKMARK_EVERY = 64  # events
_DERIVED, _BOOKMARK = "_derived", "adk_bookmark"  # any erasure drops the first key


class OwnState(NamedTuple):
    values: Json
    time: float  # of the newest event


class _Bookmark(NamedTuple):
    version: str  # of the log; empty before its first event
    last: int  # the seq of the newest of ADK's events
    time: float  # and its timestamp
    base: Json  # the session's `state()`, to which the deltas apply
    setters: list[int]  # the seqs of the events that set a key last


def first_metadata(state: OwnState) -> Json:
    return _as_metadata(_Bookmark("", 0, state.time, state.values, []))


async def from_all(session: Session, info: SessionInfo, entries: list[Entry]) -> OwnState:
    """For a caller that has read all of the session's entries."""
    mark, has_only_messages = _bookmark_of(info), len(entries) == info.seq
    base = mark.base if mark and has_only_messages else await session.state(at=info.seq)
    time = entries[-1].time if entries else _start_time(info, mark)
    return OwnState(_applied(base, entries), time)


async def from_bookmark(
    store: Store,
    cache: EntryCache,
    info: SessionInfo,
    *,
    renews: bool,
    newest: Sequence[Entry] = (),
) -> OwnState:
    """With `renews`, a bookmark that is behind is moved to the session's newest event.

    `newest` are the last entries, oldest first, if the caller has read them anyway.
    """
    mark, key = _bookmark_of(info), (_BOOKMARK, info.id)
    setters = cache.get(key, mark.version) if mark and mark.setters else []
    is_current = mark and mark.version == (info.version if info.seq else "")
    if not (mark and is_current and setters is not None):
        session, before = await store.session(info.id, user_id=info.user_id), mark
        if mark and mark.version and not (is_current or await session.still_holds(mark.version)):
            mark = None
        if mark and setters is None:
            setters = [entry_of(await session.message(seq)) for seq in mark.setters]
            cache.put(key, mark.version, setters)
        mark, setters = await _moved_on(session, info, mark, setters or [], newest)
        if renews and mark != before:
            unchanged = {_DERIVED: info.metadata.get(_DERIVED)}
            await session.update_metadata(_as_metadata(mark), only_if=unchanged)
            cache.put(key, mark.version, setters)
    return OwnState(_applied(mark.base, setters), mark.time)


def part_of(state: Json) -> Json:
    prefixes = State.APP_PREFIX, State.USER_PREFIX, State.TEMP_PREFIX
    return {key: value for key, value in state.items() if not key.startswith(prefixes)}


def merged(deltas: Iterable[Json]) -> Json:
    return {key: value for delta in deltas for key, value in delta.items()}


async def _moved_on(
    session: Session,
    info: SessionInfo,
    mark: _Bookmark | None,
    setters: list[Entry],
    newest: Sequence[Entry],
) -> tuple[_Bookmark, list[Entry]]:
    """The bookmark for the newest event, with its setters."""
    marked = mark.last if mark else 0
    if not any(entry.seq == marked for entry in newest):
        newest = await _back_to(session, info.seq, marked)
    is_on_branch = not marked or any(entry.seq == marked for entry in newest)
    newer = [entry for entry in newest if entry.seq > marked or not is_on_branch]
    entries = [*setters, *newer] if is_on_branch else newer
    seqs = {*merged(dict.fromkeys(part_of(e.state_delta), e.seq) for e in entries).values()}
    has_only_messages = is_on_branch and len(newer) == info.seq - marked
    base = mark.base if mark and has_only_messages else await session.state(at=info.seq)
    last, time = (newest[-1].seq, newest[-1].time) if newest else (0, _start_time(info, mark))
    moved = _Bookmark(info.version if info.seq else "", last, time, base, sorted(seqs))
    return moved, [entry for entry in entries if entry.seq in seqs]


async def _back_to(session: Session, tip: int, seq: int) -> list[Entry]:
    """The entries from that one on, or all of them if it was rewound."""
    found = []
    async for entry in newest_first(session, tip, page=16):
        found.append(entry)
        if entry.seq == seq:
            break
    return found[::-1]


def _start_time(info: SessionInfo, mark: _Bookmark | None) -> float:
    """By ADK's clock, if the bookmark still has that."""
    return mark.time if mark and not mark.last else info.created_at.timestamp()


def _applied(base: Json, entries: list[Entry]) -> Json:
    return base | part_of(merged(entry.state_delta for entry in entries))


def _bookmark_of(info: SessionInfo) -> _Bookmark | None:
    stored = info.metadata.get(_DERIVED, {}).get(_BOOKMARK)
    return _Bookmark(*stored) if stored else None


def _as_metadata(mark: _Bookmark) -> Json:
    return {_DERIVED: {_BOOKMARK: list(mark)}}
