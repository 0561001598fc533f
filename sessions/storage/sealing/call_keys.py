"""Getting the data keys that one read or transaction needs.

A key service is never waited for while a connection is held. The work is given up with
`KeysNeeded`, the service is asked, and the work is done again.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, TypeVar

from sessions.encryption.settings import KeyService
from sessions.errors import EncryptionError, StorageError
from sessions.storage.sealing import key_table
from sessions.storage.sealing.key_table import Owner, Wrapped
from sessions.storage.sealing.keyring import Keyring

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey
    from sessions.storage.driver import Runner

T = TypeVar("T")

_AT_ONCE = 16  # requests to a key service, for one call

Request = tuple[int, Owner]  # a place among the keys that the Store was given, and whose is wanted


class KeysNeeded(StorageError):
    def __init__(self, requests: Collection[Request]) -> None:
        self.requests = requests


class CallKeys:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._answers: dict[Request, bytes | EncryptionError] = {}
        self._wrapped: dict[int, Wrapped | None] = {}  # by id; None if there is no such key
        self.known_sealed: set[int] = set()  # sessions that an earlier attempt found all sealed

    def forget(self) -> None:
        """An idle connection still refers to this, and must not keep a service's keys."""
        self._answers.clear()
        self._wrapped.clear()

    async def ask(self, requests: Iterable[Request]) -> None:
        """With no connection held."""
        waiting = iter(wanted := set(requests) - self._answers.keys())

        rows = {row.owner: row for row in self._wrapped.values() if row and row.user_id is not None}

        async def ask_each() -> None:
            for at, owner in waiting:
                if (row := rows.get(owner)) and self._keyring.keys.get(row.id):
                    self._wrapped.pop(row.id, None)  # another call has got it meanwhile
                    continue
                service: KeyService = self._keyring.given[at]  # type: ignore[assignment]
                self._answers[at, owner] = answer = await self._keyring.ask(service, owner)
                if row and isinstance(answer, bytes) and (key := _unwrapped(row, answer)):
                    self._keep(key, owner)  # at once, so that no other call asks for it

        await asyncio.gather(*(ask_each() for _ in range(min(len(wanted), _AT_ONCE))))

    async def by_id(
        self, db: "Runner", ids: Iterable[int]
    ) -> "dict[int, DataKey | EncryptionError]":
        if not self._keyring.given:
            return dict.fromkeys(ids, no_key())
        found: dict[int, DataKey | EncryptionError] = {}
        lacking = []
        for id in ids:
            if key := self._keyring.keys.get(id):
                found[id] = key
            else:
                lacking.append(id)
        if unread := [id for id in lacking if id not in self._wrapped]:
            rows = await key_table.read(db, unread)
            self._wrapped |= dict.fromkeys(unread) | {row.id: row for row in rows}
            if len(rows) < len(unread):  # its sessions may have just been deleted, so look again
                raise KeysNeeded(())
        rows = [row for id in lacking if (row := self._wrapped[id])]
        held = zip([row.id for row in rows], _each(self._held, rows), strict=True)
        return found | {id: _destroyed() for id in lacking} | dict(held)

    async def of_owner(self, db: "Runner", owner: Owner) -> "DataKey":
        """In a transaction, the key for a session that has none yet. It is made if need be.

        The database is always asked, since any process may have destroyed the key that is held.
        """
        from sessions.encryption.data_key import DataKey

        while not (row := owner.user_id is not None and await key_table.hold(db, owner)):
            await self.check_given(db, owner.namespace)
            key = DataKey(owner.new_id())
            if await key_table.add(db, self._wrap(key, owner)):
                return self._keep(key, owner)
        return self._keyring.keys.get(row.id) or self._held(row)

    async def check_given(self, db: "Runner", namespace: str) -> None:
        """Refuse a key that unwraps none of the namespace's data keys, before it wraps a new one.

        Otherwise the right key could never read what a misconfigured process wrote. A service has
        a key for each owner, so other owners' data keys say nothing of it.
        """
        fixed = [each for each in self._keyring.given if isinstance(each, bytes)]
        if self._keyring.is_checked or len(fixed) < len(self._keyring.given):
            return
        rows = await key_table.page_after(db, namespace, -1)
        if rows and not any(_unwrapped(row, given) for row in rows for given in fixed):
            raise _wrong_key("this database's other sessions")
        self._keyring.is_checked = True

    def wrapped_anew(self, rows: Iterable[Wrapped]) -> list[Wrapped | EncryptionError]:
        """Under the current key. One that is already under it comes out the same."""
        return _each(lambda row: self._wrap(self._unwrap(row), row.owner), rows)

    def _wrap(self, key: "DataKey", owner: Owner) -> Wrapped:
        return Wrapped(key.id, *owner, key.wrapped(self._given(0, owner), owner.text))

    def _unwrap(self, row: Wrapped) -> "DataKey":
        failure = None
        for at in range(len(self._keyring.given)):
            try:
                given = self._given(at, row.owner)
            except EncryptionError as error:  # a previous key may still do
                failure = failure or error
                continue
            if key := _unwrapped(row, given):
                return key
        raise failure or _wrong_key("this session")

    def _held(self, row: Wrapped) -> "DataKey":
        return self._keep(self._unwrap(row), row.owner)

    def _keep(self, key: "DataKey", owner: Owner) -> "DataKey":
        self._keyring.keys.put(key.id, key)
        if owner.user_id is not None:
            self._keyring.owners.put(owner, key.id)
        return key

    def _given(self, at: int, owner: Owner) -> bytes:
        given = self._keyring.given[at]
        answer = given if isinstance(given, bytes) else self._answers.get((at, owner))
        if answer is None:
            raise KeysNeeded([(at, owner)])
        if isinstance(answer, EncryptionError):
            raise answer
        return answer


def _unwrapped(row: Wrapped, given: bytes) -> "DataKey | None":
    from sessions.encryption.data_key import DataKey

    return DataKey.unwrapped(row.id, row.data, given, row.owner.text)


def _each(work: Callable[[Wrapped], T], rows: Iterable[Wrapped]) -> list[T | EncryptionError]:
    """One owner's failure is no other's, and the service is asked for all of them together."""
    outcomes: list[T | EncryptionError] = []
    needed: list[Request] = []
    for row in rows:
        try:
            outcomes.append(work(row))
        except KeysNeeded as more:
            needed += more.requests
        except EncryptionError as error:
            outcomes.append(error)
    if needed:
        raise KeysNeeded(needed)
    return outcomes


def no_key() -> EncryptionError:
    return EncryptionError(
        "This session is encrypted, and the Store has no key. Nothing was saved. Pass "
        "encryption=Encryption(key), or for the command set SESSIONS_KEY or SESSIONS_KEY_FILE."
    )


def _wrong_key(what: str) -> EncryptionError:
    return EncryptionError(
        f"This Store's key is not the one that encrypted {what}. Nothing was saved. Check the key "
        "and, if it was changed, pass the old one as Encryption(key, previous=[old])."
    )


def _destroyed() -> EncryptionError:
    return EncryptionError(
        "An encrypted value names a key that the database doesn't have. The key was destroyed with "
        "its owner's sessions, or the value was changed."
    )
