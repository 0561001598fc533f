"""Reading a session's entries. ADK asks for all of them on every turn, so those are remembered."""

import marshal
from collections import OrderedDict
from threading import Lock

from google.adk.sessions.base_session_service import GetSessionConfig

from sessions import Session, SessionInfo
from sessions.integrations.adk.entries import Entry, newest_first
from sessions.integrations.adk.state import kept_digest

MAX_BYTES = 64 * 2**20
_OVERHEAD = 200  # bytes: at most what holding a session or an entry adds


async def newest(session: Session, tip: int, config: GetSessionConfig) -> list[Entry]:
    """The entries that are asked for, oldest first."""
    limit, since = config.num_recent_events, config.after_timestamp
    found: list[Entry] = []
    if limit != 0:
        async for entry in newest_first(session, tip, limit or tip + 1):
            if since is None or entry.fields["timestamp"] >= since:
                found.append(entry)
                if len(found) == limit:
                    break
    return found[::-1]


class EntryCache:
    """Sessions' entries, marshalled so that each read gets its own copy.

    They go by the digest's epoch, which ends with any erasure in any process.
    """

    def __init__(self) -> None:
        self._known: OrderedDict[str, tuple[list[bytes], int]] = OrderedDict()
        self._size, self._lock = 0, Lock()  # ADK's sync runner uses threads

    async def whole(self, session: Session, info: SessionInfo) -> list[Entry]:
        digest = kept_digest(info)
        if digest is None:
            return await newest(session, info.seq, GetSessionConfig())
        known, _ = self._known.get(digest.epoch, ([], 0))
        found = [Entry._make(marshal.loads(each)) for each in known]
        places = {entry.seq: at for at, entry in enumerate(found, 1)}
        newer, shared = [], 0
        async for entry in newest_first(session, info.seq, 8 if known else info.seq + 1):
            if shared := places.get(entry.seq, 0):  # what leads to an event never changes
                break
            newer.append(entry)
        newer.reverse()
        self._keep(digest.epoch, known[:shared] + [marshal.dumps(tuple(each)) for each in newer])
        return found[:shared] + newer

    def _keep(self, epoch: str, entries: list[bytes]) -> None:
        size = sum(map(len, entries)) + _OVERHEAD * (1 + len(entries))
        with self._lock:
            self._size += size - self._known.pop(epoch, ([], 0))[1]
            self._known[epoch] = entries, size
            while self._size > MAX_BYTES:
                self._size -= self._known.popitem(last=False)[1][1]
