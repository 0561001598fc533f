"""The one rule of erasure: an event goes with any event that it was made from."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap

from sessions.actions.erasure import unindexing
from sessions.actions.erasure.family import Family
from sessions.actions.erasure.trimming import trimmed
from sessions.encryption.envelope import is_sealed
from sessions.log import digest, rows
from sessions.log.branches import as_spans
from sessions.log.rows import Row
from sessions.storage import attachments, entries, prompts, quotations, statements
from sessions.storage import erasure_statements as sql
from sessions.storage.catalog import LARGEST
from sessions.storage.clauses import Statement, Values
from sessions.storage.database import Database
from sessions.storage.driver import Driver
from sessions.storage.erasure_statements import Relation, Relative, Source
from sessions.storage.expressions import listed
from sessions.storage.live import drafts
from sessions.storage.sealing import events as sealing
from sessions.storage.sealing.columns import without_derived


@dataclass
class _Condemned:
    """What one session's own rows are about to lose."""

    whole: set[int] = field(default_factory=set)  # seqs
    partial: set[Source] = field(default_factory=set)  # clips, errors and waiting calls

    @property
    def first(self) -> int:
        return min([*self.whole, *(source.seq for source in self.partial)])


@dataclass
class _Changes:
    """What changed in one session's log, in its own rows or in those that it inherits."""

    messages: set[int] = field(default_factory=set)  # the seqs of those erased
    events: set[int] = field(default_factory=set)  # and of all that lost any text
    first_voided: int = LARGEST  # of the summaries, notes and recalls that lost their effect


class Eraser:
    """Works inside one transaction: condemn some events, then call `erase_condemned`."""

    def __init__(self, database: Database, db: Driver) -> None:
        self.database, self.db, self.family = database, db, Family(db)
        self.changed: set[int] = set()  # the keys of the sessions that read differently now
        self.deleted: list[Relative] = []
        self.user: tuple[str, str] | None = None  # the namespace and id of one that is deleted
        self.erased: list[tuple[Relative, set[int]]] = []  # seqs, with each session that has them
        self.destroyed_a_key = False
        self._condemned: defaultdict[int, _Condemned] = defaultdict(_Condemned)
        self._unfollowed: dict[int, None] = {}  # owners with newly condemned rows, in order

    def condemn(self, owner: int, seq: int) -> None:
        if seq not in self._condemned[owner].whole:
            self._condemned[owner].whole.add(seq)
            self._unfollowed[owner] = None

    def condemn_holder(self, source: Source) -> None:
        """The source is being erased, so whatever holds its text is too."""
        if source.relation not in (Relation.CLIP, Relation.ERROR, Relation.WAITING_CALL):
            self.condemn(source.holder, source.seq)
        elif source not in self._condemned[source.holder].partial:
            self._condemned[source.holder].partial.add(source)
            self._unfollowed[source.holder] = None

    async def erase_condemned(self) -> None:
        """First find all that was made from them, and then change each session once."""
        while self._unfollowed:
            owner = next(iter(self._unfollowed))
            # Once they are locked, no session that shares these events can derive more from them.
            await self.family.lock_sharers(owner, self._condemned[owner].first)
            await self._condemn_holders(owner)
            del self._unfollowed[owner]
            partial = self._condemned[owner].partial
            if partial and not await self.db.vault.can_open(owner):
                for row in await self._stored(owner, {source.seq for source in partial}):
                    if is_sealed(row.body):  # trimming it needs the key
                        self.condemn(owner, row.seq)
        sharers = self.family.sharers_oldest_first()
        await self.family.run(sql.begin_erasing, [session.id for session in sharers])
        changes: dict[int | None, _Changes] = {}
        extras: list[str | None] = []
        for session in sharers:
            changes[session.id] = _inherited(changes.get(session.forked_from), session.source_seq)
            if session.id in self._condemned:
                erased = await self._overwrite(session.id, changes[session.id])
                extras += [row.extra for row in erased]
            await self._drop_what_is_beside(session, changes[session.id])
            self.erased.append((session, changes[session.id].events))
        await attachments.release(self.db, extras)
        await self.end_erasing([session.id for session in sharers])

    async def sources(self, statement: Statement, batch: Sequence[Values]) -> list[Source]:
        return list(starmap(Source, await self.db.run(statement, batch)))

    async def end_erasing(self, keys: Sequence[int]) -> None:
        """With a new digest, no cache is served again and no write that read before this lands."""
        self.changed.update(keys)
        await drafts.erase(self.db, keys)
        await self.family.run(sql.end_erasing, keys, new_digest=digest.unrelated())

    async def _condemn_holders(self, owner: int) -> None:
        """An event comes after its sources, so one pass in order finds chains of summaries."""
        gone = sorted(self._condemned[owner].whole)
        found = await self.sources(sql.made_from_session, [{"session": owner}])
        for source in sorted(found, key=lambda each: (each.holder != owner, each.seq)):
            at = bisect_left(gone, source.first)
            if at < len(gone) and gone[at] <= source.last:
                self.condemn_holder(source)
                if source.holder == owner and source.seq in self._condemned[owner].whole:
                    insort(gone, source.seq)

    async def _stored(self, owner: int, seqs: set[int]) -> list[Row]:
        asked = [{"session": owner, "first": first, "last": last} for first, last in as_spans(seqs)]
        return list(starmap(Row, await self.db.run(sql.stored_events, asked)))

    async def _overwrite(self, owner: int, changes: _Changes) -> list[Row]:
        """Returns the rows that were erased whole, as they were."""
        whole, trims = self._condemned[owner].whole, defaultdict(list)
        for source in self._condemned[owner].partial:
            trims[source.seq].append(source)
        # A deleted session's rows may be missing. Its sources then only pass the erasure on.
        found = await self._stored(owner, {*whole, *trims})
        for row in found:
            left = (
                sealing.erased(row)
                if row.seq in whole
                else await self._trimmed(owner, row, trims[row.seq])
            )
            await self.db.run(sql.overwrite, sql.overwriting(owner, [left]))
        erased = [row for row in found if row.seq in whole]
        messages = {row.seq for row in erased if row.kind == rows.MESSAGE}
        changes.messages |= messages
        changes.events |= {row.seq for row in found}
        changes.first_voided = min({changes.first_voided, *(r.seq for r in erased)} - messages)
        await prompts.drop_unused(self.db, owner, erased)
        if whole:
            await self.db.run(
                sql.drop_sources_of_events, [{"session": owner, "seqs": listed(whole)}]
            )
        if messages:
            await unindexing.remove(self.db, owner, messages)
        return erased

    async def _drop_what_is_beside(self, session: Relative, changes: _Changes) -> None:
        own = {"session": session.id}
        spans = [{**own, "first": a, "last": b} for a, b in as_spans(changes.messages)]
        await self.db.run(statements.drop_annotations, spans)
        await self.db.run(entries.drop_made_from, spans)
        await self.db.run(quotations.drop_between, spans)  # they tell what it asked about
        if changes.first_voided < LARGEST:  # later outlines list it among their steps
            later = {**own, "first": changes.first_voided, "last": LARGEST}
            await self.db.run(sql.drop_outlines, [later])
        if (left := without_derived(session.metadata)) != session.metadata:
            await self.db.run(sql.set_stored_metadata, [{**own, "text": left}])

    async def _trimmed(self, owner: int, stored: Row, lost: list[Source]) -> Row:
        if not is_sealed(stored.body):
            return trimmed(stored, lost)
        asked = {"session": owner, "first": stored.seq, "last": stored.seq}
        [row] = starmap(Row, await self.db.run(statements.events_between, [asked]))
        key = await self.db.vault.key_to_write(owner)
        return sealing.sealed(key, owner, [trimmed(row, lost)])[0]


def _inherited(parents: _Changes | None, through: int) -> _Changes:
    if parents is None:
        return _Changes()
    voided = parents.first_voided if parents.first_voided <= through else LARGEST
    events = {seq for seq in parents.events if seq <= through}
    return _Changes(parents.messages & events, events, voided)
