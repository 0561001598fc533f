"""Sealing the parameters and opening the results of one read's or transaction's statements."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from sessions.encryption import envelope
from sessions.errors import EncryptionError, StorageError
from sessions.storage.clauses import Values
from sessions.storage.sealing import session_keys
from sessions.storage.sealing.call_keys import CallKeys, KeysNeeded, no_key
from sessions.storage.sealing.columns import Sealed, Unopened
from sessions.storage.sealing.key_table import Owner
from sessions.storage.sealing.keyring import Keyring, State
from sessions.storage.sealing.plans import Plan
from sessions.threads import off_loop_if

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey
    from sessions.storage.driver import Runner

_MARKS = envelope.MARK[0], ord(envelope.MARK[0])  # of text, and of bytes
_MANY = 2_000  # rows; more are opened in a thread

Keys = dict[str, "DataKey | EncryptionError"]  # by header


class StillPlain(StorageError):
    """The transaction is given up, the session is given a key, and the work is done again."""

    def __init__(self, session: int) -> None:
        self.session = session


class Vault:
    """`shares` is false in the application's transaction, whose view nobody else may rely on."""

    def __init__(self, db: "Runner", keyring: Keyring, keys: CallKeys, *, shares: bool) -> None:
        self._db, self.keyring, self.keys = db, keyring, keys
        self._shares, self._began = shares and bool(keyring.given), keyring.tick()
        self.opens_metadata = True  # what doesn't need it must not wait for a key service
        self.kept_keys: set[int | None] = set()  # that it will go on to add a session under
        self._seen: dict[int, State] = {}
        self._locked: set[int] = set()

    async def key_to_write(self, session: int, *, adopts: bool = True) -> "DataKey | None":
        """In a transaction. None if the session is to be written in plain text."""
        id = (await self._locked_state(session)).data_key
        if not id and adopts and self.keyring.given:
            assert session in self._locked, "a session is written to only while it exists"
            raise StillPlain(session)
        return await self.key(id) if id else None

    async def key_for_new(self, session: int, owner: Owner, source: int | None) -> "DataKey | None":
        """For a session that is about to be added, and may continue a `source`."""
        key = await self.keys.of_owner(self._db, owner) if self.keyring.given else None
        if source and not key:
            await self.key_to_write(source)  # raises if that one is encrypted
        self._note(session, State(key.id if key else None, None), is_locked=True)
        return key

    async def state(self, session: int) -> State:
        """Without the lock, so it may become encrypted at any moment."""
        if session not in self._seen and self.keyring.given:
            if (known := self._shared(session)) and known.plain_through is None:
                return known
            await self._db.run(session_keys.read, [{"session": session}])
        return self._seen.get(session) or State(None, None)

    async def key(self, id: int) -> "DataKey":
        key = self.keyring.keys.get(id) or (await self.keys.by_id(self._db, [id]))[id]
        if isinstance(key, EncryptionError):
            raise key
        return key

    async def can_open(self, session: int) -> bool:
        """In a transaction."""
        id = (await self._locked_state(session)).data_key
        return not id or not isinstance((await self.keys.by_id(self._db, [id]))[id], Exception)

    async def _locked_state(self, session: int) -> State:
        if session not in self._locked:
            await self._db.run(session_keys.lock, [{"session": session}])
        return self._seen[session] if session in self._locked else State(None, None)

    async def _keys_for(self, headers: set[str]) -> Keys:
        ids = {header: envelope.key_id_of(header) for header in headers}
        found = await self.keys.by_id(self._db, set(ids.values()))
        return {header: found[id] for header, id in ids.items()}

    async def sealed(self, plan: Plan, batch: Sequence[Values]) -> Sequence[Values]:
        """A name that may be stored in either form is looked up in both."""
        adopts, sealed = any(each.adopts for each in plan.parameters.values()), list[Values]()
        for values in batch:
            if plan.writes:
                key, plain_too = await self.key_to_write(values["session"], adopts=adopts), False
            else:
                id, plain_through = await self.state(values["session"])
                key, plain_too = await self.key(id) if id else None, plain_through is not None
            if key is None or plain_too:
                sealed.append(values)
            if key and (new := _sealed(key, plan, values)) not in sealed[-1:]:
                sealed.append(new)
        return sealed

    async def opened(self, plan: Plan, rows: list[Any]) -> list[Any]:
        if plan.state and (plan.writes or self.keyring.given):
            session, key, plain = plan.state
            for row in rows:
                self._note(row[session], State(row[key], row[plain]), is_locked=plan.writes)
        if plan.results and rows and (self.keyring.given or _may_be_sealed(plan, rows)):
            headers = {
                column.header(row[at], row[place[0]])
                for at, column, place in plan.results
                for row in rows
                if row[at] is not None
            }
            if None in headers and self.keyring.given:
                await self._learn_states(_sessions_of_plain_values(plan, rows))
            sealed = {header for header in headers if header is not None}
            is_wanted = self.opens_metadata or not plan.results[0].column.is_lenient
            keys: Keys = (
                await self._keys_for(sealed) if is_wanted else dict.fromkeys(sealed, no_key())
            )
            rows = await off_loop_if(len(rows) > _MANY, partial(self._open, plan, rows, keys))
        return rows if (width := plan.width) is None else [row[:width] for row in rows]

    def _open(self, plan: Plan, stored: list[Any], keys: Keys) -> list[Any]:
        rows = list(map(list, stored))
        for at, column, (first, *rest) in plan.results:
            for row in rows:
                if (value := row[at]) is None:
                    continue
                place = f"{column.label} {row[first]}"
                for each in rest:
                    place = f"{place} {row[each]}"
                try:
                    if (header := column.header(value, row[first])) is None:
                        self._check_plain(column, value, row[first], place)
                    elif isinstance(key := keys[header], EncryptionError):
                        raise key.with_traceback(None)
                    else:
                        row[at] = column.open(key, value, place)
                except EncryptionError as error:
                    if not column.is_lenient:
                        raise
                    row[at] = unopened = Unopened()
                    unopened.error = error
        return list(map(tuple, rows))

    def _check_plain(self, column: Sealed, value: Any, session: int, place: str) -> None:
        """Or anyone who can write to the database could put words into an encrypted session."""
        state = self._seen.get(session) or self._shared(session)
        if state and state.is_all_sealed and not column.may_be_plain(value):
            raise envelope.damaged(place)

    async def _learn_states(self, sessions: set[int]) -> None:
        """For `_check_plain`, where rows were read without their session's, as a fork's are."""
        if not (unknown := [s for s in sessions if s not in self._seen and not self._shared(s)]):
            return
        await self._db.run(session_keys.read, [{"session": each} for each in unknown])
        sealed = {s for s in unknown if s in self._seen and self._seen[s].is_all_sealed}
        if sealed - self.keys.known_sealed:  # `encrypt()` may have just finished, so read again
            self.keys.known_sealed |= sealed
            raise KeysNeeded(())

    def _shared(self, session: int) -> State | None:
        """As known before this work began, since its rows may be from just before a change."""
        known = self.keyring.sessions.get(session) if self._shares else None
        return known[0] if known and known[1] < self._began else None

    def _note(self, session: int, state: State, *, is_locked: bool) -> None:
        self._seen[session] = state
        if is_locked:
            self._locked.add(session)
        if self._shares:
            self.keyring.note(session, state)


def place_of(column: Sealed, values: Values) -> str:
    rest = (values[name] for name in column.place[1:])
    first = values["session" if column.place[0] == "id" else column.place[0]]
    return " ".join(map(str, (column.label, first, *rest)))


def _sealed(key: "DataKey", plan: Plan, values: Values) -> Values:
    sealed = dict(values)
    for name, column in plan.parameters.items():
        if values[name] is not None:
            sealed[name] = column.seal(key, values[name], place_of(column, values))
    return sealed


def _sessions_of_plain_values(plan: Plan, rows: list[Any]) -> set[int]:
    return {
        row[place[0]]
        for at, column, place in plan.results
        for row in rows
        if row[at] is not None
        and column.header(row[at], row[place[0]]) is None
        and not column.may_be_plain(row[at])
    }


def _may_be_sealed(plan: Plan, rows: list[Any]) -> bool:
    """A quick look, for a Store with no key."""
    return bool(
        [1 for at, _, _ in plan.telling for row in rows if row[at] and row[at][0] in _MARKS]
    )
