"""Copying the sessions of a `SQLiteSession` file into a Store."""

import asyncio
import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sessions import (
    Compression,
    Conflict,
    InvalidArgument,
    InvalidMessage,
    MessageEvent,
    Session,
    SessionNotFound,
    SessionsError,
    StorageError,
    Store,
)

_AT_ONCE = 1_000  # items to a commit
_LEDGER = "sqlite-imports"  # a namespace that records how much of each session was imported
_NAMED = 5  # refused sessions that the error's text names
_ERASED = (
    "It was erased from the store after an earlier import, and the file has gained items since. "
    "Delete it from the file, or pass restore_erased=True."
)


@dataclass
class Imported:
    """What one run of the importer did. `refused` has the reason for each session it left."""

    sessions: int = 0  # that gained items
    items: int = 0
    corrupt_rows: int = 0  # not JSON; `SQLiteSession` skips them too
    refused: dict[str, str] = field(default_factory=dict)
    erased: int = 0  # sessions left out, as they were deleted or cleared after an earlier import


class ImportIncomplete(SessionsError):
    """Some sessions could not be imported. `result` says which, and all the others were."""

    def __init__(self, result: Imported) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        refused = self.result.refused
        named = [f"\n  {id!r}: {reason}" for id, reason in list(refused.items())[:_NAMED]]
        return (
            f"{len(refused)} sessions were not imported in full, and all the others were. Fix "
            f"them and import again; .result.refused lists them all.{''.join(named)}"
        )


class _Row(NamedTuple):
    item: Any
    created_at: datetime


async def import_sqlite_sessions(
    path: str | os.PathLike[str],
    store: Store,
    *,
    owner: Callable[[str], str | None] | None = None,
    messages_table: str = "agent_messages",
    restore_erased: bool = False,
) -> Imported:
    """Copy every session of a file, with its id and times. `owner` maps an id to its user's.

    The file is only read. Running it again adds just the items that the file has gained.

    Of an `AdvancedSQLiteSession`, the main branch is imported. A row that is not JSON is skipped
    and counted in `corrupt_rows`. Sessions that were erased from the Store are counted in `erased`.
    To know them, it records each session's number of items, under a hash, in the namespace
    `sqlite-imports`.

    A session is refused if it differs from the Store's, has another owner there, has grown since it
    was erased there, or holds an invalid item.
    """
    source, result = _Source(Path(path), messages_table), Imported()
    for id in await asyncio.to_thread(source.ids):
        rows, corrupt = await asyncio.to_thread(source.rows, id)
        result.corrupt_rows += corrupt
        owned: dict[str, Any] = {"user_id": owner(id)} if owner else {}
        before = result.items
        try:
            entry = await _ledger_entry(store, id, rows)
            imported = entry.metadata.get("items", 0)
            if not restore_erased and imported and await _message_count(store, id) < imported:
                if len(rows) > imported:
                    raise InvalidArgument(_ERASED)
                result.erased += 1
                continue
            session = await store.session(
                id, create=True, format="responses", compression=Compression(enabled=False), **owned
            )
            await _catch_up(session, rows, result)
            if len(rows) != imported:
                await entry.update_metadata({"items": len(rows)})
        except SessionNotFound:
            result.refused[id] = "The store has a session of this id with another owner."
        except (Conflict, InvalidArgument, InvalidMessage) as error:
            result.refused[id] = str(error)
        result.sessions += result.items > before
    if result.refused:
        raise ImportIncomplete(result)
    return result


async def _ledger_entry(store: Store, id: str, rows: list[_Row]) -> Session:
    """It outlives the session, so it is named by a hash. A reused id begins at another time."""
    name = sha256(ascii((id, rows[0].created_at if rows else None)).encode()).hexdigest()
    return await store.scoped(_LEDGER).session(name, create=True)


async def _message_count(store: Store, id: str) -> int:
    try:
        events = await (await store.session(id)).events()
    except SessionNotFound:
        return 0
    return sum(isinstance(event, MessageEvent) for event in events)


async def _catch_up(session: Session, rows: list[_Row], result: Imported) -> None:
    """Append the rows that the log lacks. Rewound and redacted messages count as imported."""
    events = await session.events()
    stored = [event.message for event in events if isinstance(event, MessageEvent)]
    for place, (message, row) in enumerate(zip(stored, rows, strict=False), 1):
        if not message.erased and message.payload != row.item:
            raise InvalidArgument(
                f"The store and the file differ at item {place}. Delete the store's session and "
                "pass restore_erased=True, or import into another namespace."
            )
    tip = len(events)
    for created_at, group in groupby(rows[len(stored) :], lambda row: row.created_at):
        items = [row.item for row in group]
        for start in range(0, len(items), _AT_ONCE):
            batch = items[start : start + _AT_ONCE]
            tip = await session.append(*batch, expect=tip, created_at=created_at)
            result.items += len(batch)


class _Source:
    """A file that may still be in use. Each read is one statement, so it sees one moment."""

    def __init__(self, path: Path, table: str) -> None:
        self._path, self._table = path.expanduser().resolve(), '"' + table.replace('"', '""') + '"'
        self._branch = ""

    def ids(self) -> list[str]:
        # `AdvancedSQLiteSession` keeps the rows of all its branches in the one table.
        if self._read("SELECT 1 FROM sqlite_master WHERE name = 'message_structure'"):
            self._branch = (
                "AND id NOT IN (SELECT message_id FROM message_structure WHERE session_id = ?1 "
                "GROUP BY message_id HAVING NOT max(branch_id = 'main'))"
            )
        found = self._read(f"SELECT session_id FROM {self._table} GROUP BY 1 ORDER BY max(id)")
        return [id for (id,) in found]

    def rows(self, id: str) -> tuple[list[_Row], int]:
        """The session's items, and how many of its rows are corrupt."""
        found = self._read(
            "SELECT CAST(message_data AS BLOB), coalesce(datetime(created_at), datetime()) "
            f"FROM {self._table} WHERE session_id = ?1 {self._branch} ORDER BY id",
            id,
        )
        rows = []
        for data, written in found:
            with suppress(ValueError):
                if (item := json.loads(data)) is not None:
                    rows.append(_Row(item, datetime.fromisoformat(written).replace(tzinfo=UTC)))
        return rows, len(found) - len(rows)

    def _read(self, query: str, *values: str) -> list[Any]:
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as file:
                return file.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StorageError(
                f"{self._path} can't be read as a SQLiteSession file: {error}. Check the path, "
                "and pass messages_table= if the table has a name of its own."
            ) from error
