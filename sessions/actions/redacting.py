"""Erasing a message, and whatever was derived from it, in every session that shares it."""

import re
from collections.abc import Callable, Set
from typing import NamedTuple

from sessions.actions.backend import Access
from sessions.actions.reading import message_row
from sessions.log import rows
from sessions.log.branches import Branches
from sessions.log.rows import Row
from sessions.log.snapshot import Outline
from sessions.messages import get_format
from sessions.messages.codec import dump
from sessions.messages.message import Message
from sessions.messages.parts import Call, Json, Part, Result, Text, is_blank
from sessions.recall.content import QUOTE_OPENING
from sessions.storage import catalog, statements
from sessions.storage.cache import Cache
from sessions.storage.driver import Driver
from sessions.storage.log import Log

ERASED = "[erased]"
BEFORE_START = 0  # in a rollover, stands for erased text that came over in the summary
_QUOTED_SEQ = re.compile(r"\bseq (\d{1,18}), ")


class _Held(NamedTuple):
    """A session that this transaction has locked."""

    log: Log
    head: int
    first: int  # its own first event

    @property
    def key(self) -> int:
        return self.log.record.key


class Eraser:
    """Works inside one transaction. `touched` are the sessions that it changed."""

    def __init__(self, db: Driver) -> None:
        self._db = db
        self._has_voided = False
        self.touched: set[int] = set()

    async def redact(self, log: Log, row: Row) -> None:
        owner = log.record.owner_of(row.seq)
        # A rollover's copy is erased from its original, which takes every other copy with it.
        while (source := rows.message_of(row).extra.get("source")) and (
            origin := await catalog.rolled_from(self._db, owner)
        ):
            log = await self._log(origin)
            [row] = await log.rows([(source, source)])
            owner = log.record.owner_of(source)
        if held := await self._hold(owner):
            await self._blank(held, row)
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
            await self._db.run(statements.end_erasing, own)
            for key, seq in await self._db.run(statements.forks, own):
                shared = {each for each in erased if each <= seq}
                if shared and (fork := await self._hold(key)):
                    todo.append((fork, shared))
            for key, seq in await self._db.run(statements.rollovers, own):
                carried = {each for each in erased if _reaches(branches, each, seq)}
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
                    await self._blank(held, row)
                    seqs.append(row.seq)
        return seqs

    async def _void_derived(self, held: _Held, branches: Branches, erased: set[int]) -> None:
        """What is voided joins `erased`, since later events may be derived from that in turn."""
        later = [(max(held.first, min(erased, default=held.head) + 1), held.head)]
        found = await held.log.select(statements.derived_between, later, quotation=QUOTE_OPENING)
        for row in sorted(map(Row._make, found)):
            if not _is_derived(row, branches, erased):
                continue
            if row.kind == rows.MESSAGE:
                await self._blank(held, row)
            else:
                await self._overwrite(held, row, dump(_voided(row)), None, None)
                self._has_voided = True
            if row.kind != rows.RECALL:  # which is never summarised
                erased.add(row.seq)
        if self._has_voided:  # outlines name what their windows showed, here or inherited
            await held.log.select(statements.drop_outlines, later)
        notes = [{"session": held.key, "first": seq, "last": seq} for seq in erased]
        if notes:
            await self._db.run(statements.drop_annotations, notes)

    async def _blank(self, held: _Held, row: Row) -> None:
        message = rows.message_of(row)
        payload = get_format(message.format).write(message.role, _skeleton(message), None)[0]
        kept = {key: message.extra[key] for key in ("pinned", "source") if key in message.extra}
        await self._overwrite(held, row, dump(payload), dump({**kept, "erased": True}), row.outline)

    async def _overwrite(
        self, held: _Held, row: Row, body: str, extra: str | None, outline: str | None
    ) -> None:
        new = {"new_body": body, "new_extra": extra, "new_outline": outline}
        await self._db.run(statements.overwrite, [{"session": held.key, "at": row.seq, **new}])

    async def _hold(self, key: int) -> _Held | None:
        own = [{"session": key}]
        if not (found := await self._db.run(statements.lock, own)):
            return None
        await self._db.run(statements.begin_erasing, own)
        self.touched.add(key)
        log = await self._log(key)
        return _Held(log, found[0][0], (0, *log.record.ends)[-2] + 1)

    async def _log(self, key: int) -> Log:
        info = await catalog.describe(self._db, key, "")
        return Log(self._db, await catalog.record_of(self._db, info), Cache())


async def redact(access: Access, seq: int) -> None:
    async def work(db: Driver) -> set[int]:
        log, eraser = Log(db, access.log.record, Cache()), Eraser(db)
        await eraser.redact(log, await message_row(log, await log.current(), seq))
        return eraser.touched

    for key in await access.backend.database.transaction(work, erases=True):
        access.backend.forget(key)


def _reaches(branches: Branches, seq: int, tip: int) -> bool:
    return seq == BEFORE_START or branches.leads_to(seq, tip)


def _is_derived(row: Row, branches: Branches, erased: Set[int]) -> bool:
    if row.kind == rows.MESSAGE:
        texts = [r.text for r in rows.message_of(row).results if r.text.startswith(QUOTE_OPENING)]
        return any(int(seq) in erased for text in texts for seq in _QUOTED_SEQ.findall(text))
    stored = rows.fields(row)
    if row.kind == rows.RECALL:
        return not erased.isdisjoint(stored["seqs"])
    if row.kind == rows.REWIND and "summary" in stored:
        left = branches.abandoned(row.seq - 1, row.parent)
        return any(first <= seq <= last for first, last in left for seq in erased)
    if row.kind != rows.CHECKPOINT:
        return False
    if any(seq in erased for seq, _ in stored.get("clips", ())):
        return True
    replaced = erased - Outline(row).seqs if stored.get("summary") else ()
    return any(_reaches(branches, seq, row.seq) for seq in replaced)


def _voided(row: Row) -> Json:
    if row.kind != rows.CHECKPOINT:
        return {"seqs": []} if row.kind == rows.RECALL else {}
    stored = rows.fields(row)
    figures = ("strategy", "tokens_before", "tokens_after", "messages_removed")
    return {**{name: stored[name] for name in figures}, "erased": True}


def _skeleton(message: Message) -> list[Part]:
    """What keeps a message's place in its step: calls and results, with their ids."""
    parts: list[Part] = [Call(call.id, call.name, "{}") for call in message.calls]
    parts += [Result(result.id, (Text(ERASED),), result.name) for result in message.results]
    return parts or [Text("" if all(map(is_blank, message.parts)) else ERASED)]
