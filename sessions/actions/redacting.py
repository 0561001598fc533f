"""Erasing a message, and whatever was derived from it, in every session that shares it."""

from collections.abc import Awaitable, Callable, Sequence, Set
from functools import partial
from itertools import starmap
from typing import NamedTuple

from sessions.actions.backend import Access, Backend
from sessions.actions.derived import BEFORE_START, blanked, is_derived, reaches, unquoted, voided
from sessions.actions.history import message_row
from sessions.log import rows
from sessions.log.branches import Branches
from sessions.log.rows import Row
from sessions.messages.codec import EXACT, dump
from sessions.messages.message import Message
from sessions.recall.content import QUOTE_OPENING
from sessions.storage import catalog, statements
from sessions.storage.cache import Cache
from sessions.storage.driver import Driver
from sessions.storage.session_log import SessionLog

DERIVED = "_derived"  # a key of a session's metadata that any erasure drops: it can be rebuilt


class _Held(NamedTuple):
    """A session that this transaction has locked."""

    log: SessionLog
    head: int
    first: int  # its own first event

    @property
    def key(self) -> int:
        return self.log.record.key


class Eraser:
    """Works inside one transaction. `touched` are the sessions that it changed."""

    def __init__(self, db: Driver) -> None:
        self.db = db
        self._has_voided = False
        self.touched: set[int] = set()
        self.deleted: set[int] = set()

    async def redact(self, log: SessionLog, row: Row) -> None:
        owner = log.record.owner_of(row.seq)
        # A rollover's copy is erased from its original, which takes every other copy with it.
        while (source := rows.message_of(row).extra.get("source")) and (
            origin := await catalog.rolled_from(self.db, owner)
        ):
            log = await self._log(await catalog.describe(self.db, origin, ""))
            [row] = await log.rows([(source, source)])
            owner = log.record.owner_of(source)
        if held := await self._hold(owner):
            await self._overwrite(held, blanked(row))
            await self._spread(held, {row.seq})

    async def clear_rollover(self, key: int) -> None:
        """Erase all that a rollover carried over, but for the system prompt."""
        if held := await self._hold(key):
            erased = await self._blank_copies(held, lambda copy: copy.role != "system")
            await self._spread(held, {BEFORE_START, *erased})

    async def _spread(self, held: _Held, erased: set[int]) -> None:
        todo = [(held, erased)]
        while todo:
            held, erased = todo.pop()
            branches = Branches(
                map(tuple, await held.log.select(statements.rewinds_between, [(1, held.head)]))
            )
            await self._void_derived(held, branches, erased)
            own = [{"session": held.key}]
            await self.db.run(statements.end_erasing, own)
            for key, seq in await self.db.run(statements.forks, own):
                shared = {each for each in erased if each <= seq}
                if shared and (fork := await self._hold(key)):
                    todo.append((fork, shared))
            for key, seq in await self.db.run(statements.rollovers, own):
                carried = {each for each in erased if reaches(branches, each, seq)}
                if carried and (rollover := await self._hold(key)):
                    todo.append((rollover, await self._carried_over(rollover, carried)))

    async def _carried_over(self, rollover: _Held, erased: Set[int]) -> set[int]:
        copies = await self._blank_copies(rollover, lambda copy: copy.extra["source"] in erased)
        return {*copies, BEFORE_START} if len(copies) < len(erased) else set(copies)

    async def _blank_copies(self, held: _Held, is_erased: Callable[[Message], bool]) -> list[int]:
        seqs: list[int] = []
        async for page in held.log.walk([(1, held.head)], backwards=False, first_page=64):
            for row in page:
                copy = rows.message_of(row) if row.kind == rows.MESSAGE else None
                if copy is None or "source" not in copy.extra:
                    return seqs
                if is_erased(copy):
                    await self._overwrite(held, blanked(row))
                    seqs.append(row.seq)
        return seqs

    async def _void_derived(self, held: _Held, branches: Branches, erased: set[int]) -> None:
        """What is voided joins `erased`, since later events may be derived from that in turn."""
        later = [(max(held.first, min(erased, default=held.head) + 1), held.head)]
        signs = {"quotation": QUOTE_OPENING, "exact": EXACT}
        found = await held.log.select(statements.derived_between, later, **signs)
        for row in sorted(starmap(Row, found)):
            if is_derived(row, branches, erased):
                is_message = row.kind == rows.MESSAGE
                await self._overwrite(held, blanked(row) if is_message else voided(row))
                self._has_voided |= not is_message
                if row.kind != rows.RECALL:  # which is never summarised
                    erased.add(row.seq)
            elif without := unquoted(row, branches, erased):
                await self._overwrite(held, without)
        if self._has_voided:  # outlines name what their windows showed, here or inherited
            await held.log.select(statements.drop_outlines, later)
        notes = [{"session": held.key, "first": seq, "last": seq} for seq in erased]
        if notes:
            await self.db.run(statements.drop_annotations, notes)

    async def _overwrite(self, held: _Held, row: Row) -> None:
        new = {"new_body": row.body, "new_extra": row.extra, "new_outline": row.outline}
        await self.db.run(statements.overwrite, [{"session": held.key, "at": row.seq, **new}])

    async def _hold(self, key: int) -> _Held | None:
        own = [{"session": key}]
        if not (found := await self.db.run(statements.lock, own)):
            return None
        await self.db.run(statements.begin_erasing, own)
        self.touched.add(key)
        info = await catalog.describe(self.db, key, "")
        if DERIVED in info.metadata:
            rest = dump({name: v for name, v in info.metadata.items() if name != DERIVED})
            await self.db.run(statements.set_metadata, [{"session": key, "text": rest}])
        log = await self._log(info)
        return _Held(log, found[0][0], (0, *log.record.ends)[-2] + 1)

    async def _log(self, info: catalog.SessionInfo) -> SessionLog:
        return SessionLog(self.db, await catalog.record_of(self.db, info), Cache())


async def redact(access: Access, seq: int) -> None:
    async def work(eraser: Eraser) -> None:
        log = SessionLog(eraser.db, access.log.record, Cache())
        await eraser.redact(log, await message_row(log, await log.current(), seq))

    await erase(access.backend, [work])


async def erase(backend: Backend, works: Sequence[Callable[[Eraser], Awaitable[None]]]) -> int:
    """Do each work in a transaction, then scrub the files. Returns how many sessions went."""

    async def one(work: Callable[[Eraser], Awaitable[None]], db: Driver) -> Eraser:
        await work(eraser := Eraser(db))
        return eraser

    async def every() -> int:
        deleted, has_erased = 0, False
        try:
            for work in works:
                eraser = await backend.database.transaction(partial(one, work))
                deleted += len(eraser.deleted)
                for key in eraser.touched | eraser.deleted:
                    backend.forget(key)
                    has_erased = True
        finally:
            if has_erased:
                await backend.database.after_erasure()
        return deleted

    return await backend.database.to_the_end(every())
