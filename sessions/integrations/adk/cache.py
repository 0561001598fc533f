"""Entries that have been read. ADK asks for all of a session's on every turn."""

import marshal
from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock

from sessions import Session, SessionInfo
from sessions.integrations.adk.entries import Entry, newest_first, read_newest

MAX_BYTES = 64 * 2**20
_OVERHEAD = 200  # bytes: at most what holding a list or an entry adds
_FEW = 32  # events; fewer are read again sooner than a cached list is checked


class EntryCache:
    """Each list is kept with the version of the log that it was read from, and is used only while
    that version holds. Entries are marshalled, so that each read gets its own copy.
    """

    def __init__(self) -> None:
        self._lists: OrderedDict[Hashable, tuple[str, list[bytes], int]] = OrderedDict()
        self._size, self._lock = 0, Lock()  # ADK's sync runner uses threads

    async def all_entries(self, session: Session, info: SessionInfo) -> list[Entry]:
        """Oldest first. Only those that are new since the last call are read."""
        if info.seq < _FEW:
            return await read_newest(session, info.seq)
        version, packed, _ = self._lists.get(session.id, ("", [], 0))
        if packed and version != info.version and not await session.still_holds(version):
            packed = []
        known = _unpacked(packed)
        counts = {entry.seq: count for count, entry in enumerate(known, 1)}
        newer, shared = [], 0
        async for entry in newest_first(session, info.seq, 8 if known else info.seq + 1):
            if shared := counts.get(entry.seq, 0):  # the events before a known one are known too
                break
            newer.append(entry)
        newer.reverse()
        self._keep(session.id, info.version, packed[:shared] + _packed(newer))
        return known[:shared] + newer

    def get(self, key: Hashable, version: str) -> list[Entry] | None:
        kept, packed, _ = self._lists.get(key, (None, [], 0))
        return _unpacked(packed) if kept == version else None

    def put(self, key: Hashable, version: str, entries: list[Entry]) -> None:
        self._keep(key, version, _packed(entries))

    def _keep(self, key: Hashable, version: str, packed: list[bytes]) -> None:
        size = sum(map(len, packed)) + _OVERHEAD * (1 + len(packed))
        with self._lock:
            self._size += size - self._lists.pop(key, ("", [], 0))[2]
            self._lists[key] = version, packed, size
            while self._size > MAX_BYTES:
                self._size -= self._lists.popitem(last=False)[1][2]


def _packed(entries: list[Entry]) -> list[bytes]:
    return [marshal.dumps(tuple(entry)) for entry in entries]


def _unpacked(packed: list[bytes]) -> list[Entry]:
    return [Entry._make(marshal.loads(each)) for each in packed]
