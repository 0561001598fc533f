"""The one rule of erasure: an event goes with any event that it was made from."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap

from sessions.actions.backend import Backend
from sessions.actions.erasure import purging, remains, sources, unindexing
from sessions.log import digest, rows
from sessions.log.branches import as_spans
from sessions.log.rows import Row
from sessions.messages.codec import decode, dump
from sessions.storage import erasure_statements as sql
from sessions.storage import prompts, quotations, statements
from sessions.storage.catalog import LARGEST
from sessions.storage.database import Database
from sessions.storage.driver import Driver
from sessions.storage.erasure_statements import Relation, Relative, Source
from sessions.storage.statements import Statement, Values

DERIVED = "_derived"  # a key of a session's metadata that any erasure drops: it can be rebuilt


@dataclass
class _Losses:
    """What one session's own rows are about to lose."""

    whole: set[int] = field(default_factory=set)  # seqs
    partial: list[Source] = field(default_factory=list)  # clips, errors and waiting calls


class Eraser:
    """Works inside one transaction."""

    def __init__(self, database: Database, db: Driver) -> None:
        self.database, self.db = database, db
        self.changed: set[int] = set()  # the keys of the sessions that read differently now
        self.deleted = 0  # sessions
        self._pending: defaultdict[int, _Losses] = defaultdict(_Losses)

    def condemn(self, owner: int, seq: int) -> None:
        self._pending[owner].whole.add(seq)

    def condemn_holder(self, source: Source) -> None:
        """The source is being erased, so whatever holds its text is too."""
        if source.relation in (Relation.CLIP, Relation.ERROR, Relation.WAITING_CALL):
            self._pending[source.holder].partial.append(source)
        else:
            self.condemn(source.holder, source.seq)

    async def erase_condemned(self) -> None:
        while self._pending:
            owner, losses = next(iter(self._pending.items()))
            first = min([*losses.whole, *(source.seq for source in losses.partial)])
            # Once they are locked, no session that shares these events can derive more from them.
            sharers = await self._lock_sharers(owner, first)
            await self._follow_sources(owner)
            del self._pending[owner]
            await self.run(sql.begin_erasing, [each.id for each in sharers])
            has_voided = await self._overwrite(owner, losses)
            for sharer in sharers:
                await self._forget(sharer, losses.whole, first if has_voided else None)
            await self.end_erasing([each.id for each in sharers])

    async def run(self, statement: Statement, keys: Iterable[int], **values: int) -> list[Relative]:
        """Run a statement once for each session. Any rows that it gives describe sessions."""
        batch = [{"session": key, **values} for key in keys]
        return list(starmap(Relative, await self.db.run(statement, batch))) if batch else []

    async def lock(self, keys: Iterable[int]) -> list[Relative]:
        return await self.run(sql.lock, sorted(keys))

    async def sources(self, statement: Statement, batch: Sequence[Values]) -> list[Source]:
        return list(starmap(Source, await self.db.run(statement, batch))) if batch else []

    async def ensure_sources(self, sessions: Iterable[Relative]) -> None:
        """Sessions from before sources were recorded get them when an erasure first needs them."""
        for session in await self.lock(each.id for each in sessions if not each.has_sources):
            if not session.has_sources:
                await sources.record_stored(self.db, session.id)

    async def end_erasing(self, keys: Sequence[int]) -> None:
        """With a new digest, no cache is served again and no write that read before this lands."""
        self.changed.update(keys)
        await self.run(sql.end_erasing, keys, new_digest=digest.unrelated())

    async def _lock_sharers(self, owner: int, seq: int) -> list[Relative]:
        """The session, and every fork that inherits its events from `seq` on."""
        sharers: list[Relative] = []
        keys = [owner]
        while locked := await self.lock(keys):  # before its heirs are read, so it gains no more
            sharers += locked
            heirs = await self.run(sql.heirs, keys)
            await self.ensure_sources([*locked, *(heir for heir in heirs if heir.rolled_from)])
            keys = [heir.id for heir in heirs if heir.forked_from and heir.source_seq >= seq]
        return sharers

    async def _follow_sources(self, owner: int) -> None:
        """An event comes after its sources, so one pass in order finds chains of summaries."""
        gone = sorted(self._pending[owner].whole)
        found = await self.sources(sql.made_from_session, [{"session": owner}])
        for source in sorted(found, key=lambda each: (each.holder != owner, each.seq)):
            at = bisect_left(gone, source.first)
            if at < len(gone) and gone[at] <= source.last:
                self.condemn_holder(source)
                if source.holder == owner and source.seq in self._pending[owner].whole:
                    insort(gone, source.seq)

    async def _overwrite(self, owner: int, losses: _Losses) -> bool:
        """Whether an event that shaped later windows has lost its effect."""
        trims: defaultdict[int, list[Source]] = defaultdict(list)
        for source in losses.partial:
            trims[source.seq].append(source)
        spans = as_spans({*losses.whole, *trims})
        asked = [{"session": owner, "first": first, "last": last} for first, last in spans]
        found = list(starmap(Row, await self.db.run(statements.events_between, asked)))
        for row in found:  # a deleted session's are missing, and only pass the erasure on
            is_whole = row.seq in losses.whole
            left = remains.erased(row) if is_whole else remains.trimmed(row, trims[row.seq])
            new = {"new_body": left.body, "new_extra": left.extra, "new_outline": left.outline}
            await self.db.run(sql.overwrite, [{"session": owner, "at": row.seq, **new}])
        await prompts.drop_unused(self.db, owner, [r for r in found if r.seq in losses.whole])
        if erased := [{"session": owner, "seq": seq} for seq in losses.whole]:
            await self.db.run(sql.drop_sources_of_event, erased)
            await unindexing.remove(self.db, owner, losses.whole)
        return any(row.kind != rows.MESSAGE and row.seq in losses.whole for row in found)

    async def _forget(self, session: Relative, seqs: set[int], stale_from: int | None) -> None:
        """Drop what a session keeps beside the erased events, whether it owns or inherits them."""
        own = {"session": session.id}
        if spans := [{**own, "first": first, "last": last} for first, last in as_spans(seqs)]:
            await self.db.run(statements.drop_annotations, spans)
            await self.db.run(quotations.drop_between, spans)  # they tell what it asked about
        if stale_from:  # outlines name the summaries and notes that their windows showed
            await self.db.run(sql.drop_outlines, [{**own, "first": stale_from, "last": LARGEST}])
        if DERIVED in (metadata := decode(session.metadata)):
            del metadata[DERIVED]
            await self.db.run(statements.set_metadata, [{**own, "text": dump(metadata)}])


Erasure = Callable[[Eraser], Awaitable[None]]


async def erase(backend: Backend, subject: Hashable, erasures: Sequence[Erasure]) -> int:
    """Do each in a transaction, then clean the database's files. Returns how many sessions went.

    Erasures of one `subject` queue for one connection.
    """

    async def one(erasure: Erasure, db: Driver) -> Eraser:
        await erasure(eraser := Eraser(backend.database, db))
        return eraser

    async def every() -> int:
        deleted, changed = 0, set[int]()
        try:
            for number, erasure in enumerate(erasures):
                if number:
                    await purging.let_others_write(backend.database)
                eraser = await backend.database.transaction(partial(one, erasure), subject)
                deleted += eraser.deleted
                changed |= eraser.changed
                for key in eraser.changed:
                    backend.forget(key)
            await purging.finish(backend.database)
        finally:
            if changed:
                await backend.database.after_erasure(changed)
        return deleted

    return await backend.database.to_the_end(every())
