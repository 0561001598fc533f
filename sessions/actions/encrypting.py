"""Encrypting earlier rows, and wrapping the data keys anew. Both can be stopped and run again."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from sessions.actions.backend import Scope
from sessions.actions.erasure import purging
from sessions.actions.erasure.family import Family
from sessions.errors import EncryptionError, InvalidArgument
from sessions.log import digest
from sessions.storage import erasure_statements as sql
from sessions.storage.database import Database, Pooled
from sessions.storage.driver import Driver, Work
from sessions.storage.entries import AFTER_EVERY_NAME
from sessions.storage.sealing import converting, key_table
from sessions.storage.sealing.adopting import adopt
from sessions.storage.sealing.key_table import Wrapped

T = TypeVar("T")

_TURN = 0.3  # seconds of writing, after which other writers get theirs


async def encrypt(scope: Scope, progress: Callable[[int, int], object] | None) -> int:
    database = await _database(scope, "encrypt")
    await database.read(lambda db: db.vault.keys.check_given(db, scope.namespace))
    await purging.finish(database)
    sessions, failures = await converting.unfinished(database, scope.namespace), []
    turn_ends = time.monotonic() + _TURN

    async def commit(work: Work[T], session: int) -> T:
        nonlocal turn_ends
        if time.monotonic() > turn_ends:
            await purging.let_others_write(database)
            turn_ends = time.monotonic() + _TURN
        return await database.transaction(work, session)

    # An erasure with no key couldn't work sources out from sealed events, even inherited ones.
    for session in await converting.without_sources(database, scope.namespace):
        with suppress(EncryptionError):  # its own step reports it
            await commit(partial(_record_sources, session), session)
    for done, session in enumerate(sessions, 1):
        before: str | None = AFTER_EVERY_NAME
        try:
            while before is not None:
                before = await commit(partial(_step, session, before), session)
        except EncryptionError as error:
            failures.append(error)
        if progress:
            progress(done, len(sessions))
    await _end(database, failures, f"of {len(sessions):,} sessions were not encrypted")
    return len(sessions)


async def rotate_keys(scope: Scope) -> int:
    database = await _database(scope, "rotate_keys")
    last, rotated, failures = -1, 0, []
    while page := await key_table.page_after(database, scope.namespace, last):
        outcomes = await database.read(partial(_wrapped_anew, page))
        failures += [each for each in outcomes if isinstance(each, EncryptionError)]
        if new := [each for each in outcomes if isinstance(each, Wrapped) and each not in page]:
            await database.transaction(partial(key_table.rewrap, new))
        last, rotated = page[-1].id, rotated + len(new)
    await _end(database, failures, "keys were not rotated")
    return rotated


async def _record_sources(session: int, db: Driver) -> None:
    family = Family(db)
    await family.ensure_sources(await family.run(sql.relative, [session]))


async def _step(session: int, before: str, db: Driver) -> str | None:
    """Seal a page of events, or else of the entries `before` a name. None once all is sealed."""
    family = Family(db)
    await adopt(session, db)
    through = (await db.vault.state(session)).plain_through
    if through is None or not (key := await db.vault.key_to_write(session)):
        return None  # another process has finished it, or deleted it
    [own] = await family.lock([session])
    await family.ensure_sources([own])
    inherited = own.source_seq if own.forked_from else 0
    first = max(inherited, through - converting.PAGE) + 1
    if first <= through and await converting.seal_events(db, key, session, first, through):
        await family.lock_sharers(session, first)  # their caches have the old markers
        sharers = [each.id for each in family.sharers_oldest_first()]
        await family.run(sql.renew_digest, sharers, new_digest=digest.unrelated())
    if first > inherited + 1:
        return before
    if (rest := await converting.seal_entries(db, session, before)) is None:
        await converting.seal_the_rest(db, session)
    return rest


async def _wrapped_anew(page: list[Wrapped], db: Driver) -> list[Wrapped | EncryptionError]:
    return db.vault.keys.wrapped_anew(page)


async def _database(scope: Scope, call: str) -> Database:
    database = (await scope.backend()).database
    if not database.has_key:
        raise InvalidArgument(f"{call}() needs a Store with encryption=Encryption(key).")
    if not isinstance(database, Pooled):
        raise InvalidArgument(f"Call {call}() on the Store itself, since it commits as it goes.")
    return database


async def _end(database: Database, failures: list[EncryptionError], what: str) -> None:
    """The files are cleaned even if nothing changed, as an earlier run may have been stopped."""
    await database.to_the_end(database.after_erasure(set()))
    if failures:
        raise EncryptionError(
            f"{len(failures):,} {what}, and the rest were. The first failed so: {failures[0]}"
        ) from failures[0]
