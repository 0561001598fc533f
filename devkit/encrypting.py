"""The switch that runs the tests with encryption on, and a way to see what a key could open."""

import os

from sessions import Encryption, Store
from sessions.encryption import envelope
from sessions.encryption.data_key import DataKey
from sessions.storage.live.lines import Lines
from sessions.storage.sealing.columns import Sealed
from sessions.storage.sealing.key_table import Owner
from sessions.storage.sealing.vault import place_of
from sessions.storage.tables import metadata

KEY = bytes(range(32))


def by_default() -> None:
    """Every Store that is given no `encryption=` has the key, and so has the command."""
    Store.__init__.__kwdefaults__["encryption"] = Encryption(KEY)
    os.environ["SESSIONS_KEY"] = KEY.hex()


def as_the_parent_does() -> None:
    """For a process that a test starts."""
    if os.environ.get("SESSIONS_KEY") == KEY.hex():
        by_default()


def default_key():
    return KEY if Store.__init__.__kwdefaults__["encryption"] else None


def opened(tables, key):
    """The rows of each table by its name, with every sealed value and its remains in plain text."""
    keys = {
        id: DataKey.unwrapped(id, wrapped, key, Owner(namespace, user_id).text)
        for _, id, namespace, user_id, wrapped in tables["sessions_keys"]
    }
    return {
        name: [_opened(metadata.tables[name], row, keys) for row in rows]
        for name, rows in tables.items()
    }


def _opened(table, row, keys):
    values, remains = dict(zip(table.c.keys(), row, strict=True)), []
    values.setdefault("session", values.get("id"))
    for column in table.c:
        kind, stored = column.type, values[column.key]
        if not (isinstance(kind, Sealed) and stored):
            continue
        if header := kind.header(stored, values[kind.place[0]]):
            key, place = keys[envelope.key_id_of(header)], place_of(kind, values)
            values[column.key] = kind.open(key, stored, place)
            if isinstance(stored, str) and (left := envelope.remains_of(stored)):
                remains.append(kind.open(key, left, place))
    if table.name == "sessions_drafts" and envelope.is_sealed(lines := values["text"]):
        key = keys[envelope.key_id_of(lines[: envelope.HEADER])]
        values["text"] = Lines(values["session"], values["id"], key).text_of(lines)
    return (*(values[name] for name in table.c.keys()), *remains)  # noqa: SIM118
