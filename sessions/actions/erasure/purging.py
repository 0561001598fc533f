"""Deleting the events that a deletion has put out of reach: those past a hidden session's head.

Where one writer locks the whole database, a large deletion does this in several short transactions.
"""

import asyncio
import time
from collections.abc import Iterable
from functools import partial
from itertools import starmap
from math import inf

from sessions.storage import attachments
from sessions.storage import erasure_statements as sql
from sessions.storage.catalog import LARGEST
from sessions.storage.database import Database
from sessions.storage.driver import Driver
from sessions.storage.erasure_statements import Deleted, Relative
from sessions.storage.sealing import key_table

_LONGEST = 0.2  # seconds of deleting in one such transaction
_PAUSE = 0.12  # seconds between two: SQLite's waiting writers retry every 0.1
_MOST_AT_ONCE = 256  # events to a round, which grows to this only while rounds are quick


async def purge(database: Database, keys: Iterable[int], db: Driver) -> None:
    """Delete as much as one transaction should. An unneeded session goes with its events."""
    batch = [{"session": key} for key in keys]
    waiting = list(starmap(Relative, await db.run(sql.lock, batch)))
    await db.run(sql.begin_erasing, batch)
    finished: list[Relative] = []
    deadline = time.monotonic() + _LONGEST if database.blocks_other_writers else inf
    size = 1 if database.blocks_other_writers else LARGEST  # events to a round: they may be large
    while waiting and (start := time.monotonic()) < deadline:
        some, waiting = waiting[:size], waiting[size:]
        asked = [{"session": s.id, "head": s.head, "count": size // len(some)} for s in some]
        dropped = await db.run(sql.drop_newest_events, asked)
        await attachments.release(db, [extra for _, extra in dropped])
        had_events = {key for key, _ in dropped}
        finished += [session for session in some if session.id not in had_events]
        waiting += [session for session in some if session.id in had_events]
        if size < _MOST_AT_ONCE and time.monotonic() - start < _LONGEST / 10:
            size *= 2
    await db.run(sql.stop_erasing, batch)
    unneeded = [session for session in finished if session.deleted == Deleted.UNNEEDED]
    await db.run(sql.drop_session, [{"session": session.id} for session in unneeded])
    await _destroy_keys(db, unneeded)


async def _destroy_keys(db: Driver, gone: list[Relative]) -> None:
    """A key goes with the last session that is under it."""
    own = {s.data_key for s in gone if s.data_key and s.user_id is None}
    shared = {s.data_key for s in gone if s.data_key} - own - db.vault.kept_keys
    db.vault.keyring.forget(await key_table.drop(db, [*own, *await key_table.unused(db, shared)]))


async def finish(database: Database) -> None:
    """Delete what earlier transactions left, even those of a process that died."""
    while database.blocks_other_writers and (found := await database.run(sql.unpurged, [{}])):
        await let_others_write(database)
        await database.transaction(partial(purge, database, [key for (key,) in found]))


async def let_others_write(database: Database) -> None:
    if database.blocks_other_writers:
        await asyncio.sleep(_PAUSE)
