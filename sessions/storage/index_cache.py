"""Parts of the search index that were used lately, within a bound on memory."""

from collections import OrderedDict
from collections.abc import Collection, Hashable, Set
from threading import Lock
from typing import Any

MAX_BYTES = 128 * 2**20
_PER_ENTRY = 400  # bytes of Python objects


class IndexCache:
    """Its users check that an entry still holds. Worker threads may share it."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes, self._lock = max_bytes, Lock()
        self._entries: OrderedDict[Hashable, tuple[Any, int, Collection[int]]] = OrderedDict()
        self.size = 0

    def get(self, key: Hashable, default: Any = None) -> Any:
        with self._lock:
            if key not in self._entries:
                return default
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int, sessions: Collection[int]) -> None:
        """`sessions` are those that it was made from. It is kept even if it alone is too large."""
        with self._lock:
            self._drop(key)
            self._entries[key] = value, size + _PER_ENTRY, sessions
            self.size += size + _PER_ENTRY
            while self.size > self._max_bytes and len(self._entries) > 1:
                self._drop(next(iter(self._entries)))

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._drop(key)

    def forget(self, sessions: Set[int]) -> None:
        """Drop all that was made from any of these. It looks at every entry."""
        with self._lock:
            for key, (_, _, made_from) in list(self._entries.items()):
                if not sessions.isdisjoint(made_from):
                    self._drop(key)

    def _drop(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            self.size -= entry[1]
