"""What a Store remembers of keys, and how it asks a key service for more."""

import asyncio
from collections import OrderedDict
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from sessions.encryption.settings import Encryption, KeyService, checked_key
from sessions.errors import EncryptionError
from sessions.storage.sealing.key_table import Owner
from sessions.threads import result_of

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

K = TypeVar("K")
V = TypeVar("V")

MAX_KEYS, _MAX_SESSIONS = 20_000, 100_000


class State(NamedTuple):
    """How a session is stored."""

    data_key: int | None
    plain_through: int | None  # None if all that it holds is encrypted, or nothing is

    @property
    def is_all_sealed(self) -> bool:
        return bool(self.data_key) and self.plain_through is None


class Recent(Generic[K, V]):
    """Threads may share it: the worst that a race does is to lose an entry."""

    def __init__(self, most: int) -> None:
        self._most, self._values = most, OrderedDict[K, V]()

    def get(self, key: K) -> V | None:
        if (value := self.drop(key)) is not None:
            self._values[key] = value
        return value

    def put(self, key: K, value: V) -> None:
        self._values[key] = value
        if len(self._values) > self._most:
            self._values.popitem(last=False)

    def drop(self, key: K) -> V | None:
        return self._values.pop(key, None)


class Keyring:
    """Data keys are held, and the keys that wrap them are not: a service may have replaced one."""

    def __init__(self, encryption: Encryption | None, timeout: float) -> None:
        self.given = encryption._keys if encryption else ()  # the current one first
        self.has_service = any(map(callable, self.given[:1]))
        self.is_checked = False  # against the data keys that the database had already
        self.keys: Recent[int, DataKey] = Recent(MAX_KEYS)
        self.owners: Recent[Owner, int] = Recent(MAX_KEYS)  # the id last seen for each
        self.sessions: Recent[int, tuple[State, int]] = Recent(_MAX_SESSIONS)  # with a `tick`
        self.tick = count().__next__
        self._timeout = timeout
        self._asking: dict[object, asyncio.Task[bytes | EncryptionError]] = {}

    def note(self, session: int, state: State) -> None:
        known = self.sessions.get(session)
        if not state.data_key:
            self.sessions.drop(session)
        elif not known or known[0] != state:
            self.sessions.put(session, (state, self.tick()))

    def forget(self, ids: list[int]) -> None:
        for id in ids:
            self.keys.drop(id)

    def holds_key_of(self, owner: Owner) -> bool:
        return bool(self.keys.get(self.owners.get(owner) or 0))

    def key_of(self, session: int) -> "DataKey | None":
        """If it is held."""
        known = self.sessions.get(session)
        return self.keys.get(known[0].data_key or 0) if known else None

    async def ask(self, service: KeyService, owner: Owner) -> bytes | EncryptionError:
        """Calls that need the same key at the same time share one request."""
        request = asyncio.get_running_loop(), id(service), owner
        if request not in self._asking:
            self._asking[request] = asyncio.create_task(self._answer(service, owner))
        task = self._asking[request]

        def forget(_: object = None) -> None:
            if self._asking.get(request) is task:
                del self._asking[request]

        try:
            answer = await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(forget)
            raise
        forget()  # only now, or a call could come between the answer and the key's being held
        return answer

    async def _answer(self, service: KeyService, owner: Owner) -> bytes | EncryptionError:
        limit = asyncio.timeout(self._timeout)
        try:
            async with limit:
                answer = await result_of(partial(service, *owner.as_given))
        except Exception as error:
            # Only its type, since its message may hold a credential.
            what = "timed out" if limit.expired() else f"raised {type(error).__name__}"
            failure = EncryptionError(
                f"The key service {what}, so this owner's sessions can't be read or written. "
                "Nothing was saved. Retry once it answers."
            )
            failure.__cause__ = error
            return failure
        try:
            return checked_key(answer)
        except ValueError as error:
            return EncryptionError(f"The key service gave no usable key. {error}")
