"""Recording what each event was made from, in the transaction that stores it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import NamedTuple

from sessions.actions.erasure.old_copies import OldCopies, drop_waiting_calls
from sessions.log import rows
from sessions.log.branches import Branches, Span, as_spans, without
from sessions.log.outline import Outline
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import EXACT, dump
from sessions.messages.message import Message
from sessions.messages.parts import ADAPTER_KEYS
from sessions.recall.content import QUOTE_OPENING
from sessions.recall.references import quoted_in
from sessions.storage import catalog, statements
from sessions.storage import erasure_statements as sql
from sessions.storage.cache import Cache
from sessions.storage.catalog import LARGEST, Record
from sessions.storage.driver import Runner
from sessions.storage.erasure_statements import Relation, Relative, Source
from sessions.storage.session_log import SessionLog

ROLLOVER = "Rollover"  # the strategy named by the checkpoint that a rollover begins with
# A checkpoint that doesn't say whether its summary `read_all` of the window is judged by these.
_READ_ONLY_WHAT_THEY_REPLACE = ("Summary", "Hybrid", "Hierarchical", ROLLOVER)


async def record(log: SessionLog, head: Snapshot, new: Sequence[Row]) -> None:
    """For events that are being added after `head`."""
    has_checkpoint = any(row.kind == rows.CHECKPOINT for row in new)
    previous = await log.rows(as_spans({head.checkpoint_seq} - {0})) if has_checkpoint else []
    reader = _Reader(log.record, await log.branches(head), previous)
    await save(log.db, [source for row in new for source in reader.sources_of(row)])


async def record_stored(db: Runner, key: int, plain_through: int | None = None) -> None:
    """For a session whose events were stored together, or before sources were recorded.

    Events that were appended encrypted have theirs. So with the session's `plain_through`, it reads
    only plain text, and needs no key.
    """
    [session] = starmap(Relative, await db.run(sql.relative, [{"session": key}]))
    log = await _log_of(db, session.id)
    last = session.head if plain_through is None else min(session.head, plain_through)
    checkpoints = await log.select(statements.checkpoints_between, [(1, last)])
    origin = None
    if session.rolled_from and await db.run(sql.relative, [{"session": session.rolled_from}]):
        old, seq = await _log_of(db, session.rolled_from), session.source_seq
        origin = _Origin(old.record, (await _branches(old, seq)).spans(seq))
    if session.rolled_from and drop_waiting_calls(state := await log.state(Snapshot())):
        set_state = sql.set_state if plain_through is None else sql.set_stored_state
        await db.run(set_state, [{"session": key, "text": dump(state)}])  # nothing reads them
    branches = await _branches(log, session.head)
    reader = _Reader(log.record, branches, starmap(Row, checkpoints), origin)
    # Events that were added since the upgrade have theirs.
    recorded = {
        Source(*row).seq for row in await db.run(sql.sources_of_session, [{"session": key}])
    }
    first = session.source_seq + 1 if session.forked_from else 1
    async for page in log.walk([(first, last)], backwards=False):
        found = []
        for row in page:
            own = list(reader.sources_of(row))
            names_one = len(own) == 1 and '"sources"' in (row.extra or "")
            if names_one and row.seq not in recorded:
                own = await noting_copy(log, (await log.messages([row]))[0], own)
            found += [] if row.seq in recorded else own
        await save(db, found)
    await db.run(sql.note_sources, [{"session": session.id}])


async def save(db: Runner, found: Iterable[Source]) -> None:
    await db.run(sql.add_source, [source._asdict() for source in found])


async def noting_copy(log: SessionLog, message: Message, found: list[Source]) -> list[Source]:
    """Its sources, marked if it repeats the only one whole: redacting it then reaches that too."""
    if len(found) != 1 or message.extra.get("sources") != [[found[0].first] * 2]:
        return found
    originals = await log.messages(await log.rows([(found[0].first, found[0].first)]))
    is_copy = [each.raw for each in originals] == [message.raw]
    return [found[0]._replace(relation=Relation.COPY)] if is_copy else found


def within(
    log: Record, holder: int, seq: int, spans: Iterable[Span], relation: Relation = Relation.TEXT
) -> list[Source]:
    """Sources in one log. Each names the session that owns the rows, which a fork may not be."""
    pieces = log.pieces(spans)
    return [Source(p["session"], holder, seq, relation, p["first"], p["last"]) for p in pieces]


def of_message(log: Record, message: Message, others: Mapping[int, Record] = {}) -> set[Source]:
    """What it quotes, and what its `append` named.

    `others` are the logs that its quotations were read from. Any other counts as this one, as it
    is in an imported session.
    """
    found, seq = set(), message.seq
    own = {n for first, last in message.extra.get("sources", ()) for n in range(first, last + 1)}
    for at, session, is_elsewhere in quoted_in(message.parts):
        if session and session in others:
            found.update(within(others[session], log.key, seq, [(at, at)]))
        elif session and is_elsewhere:
            found.add(Source(session, log.key, seq, Relation.TEXT, at, at))
        else:
            own.add(at)
    return found.union(within(log, log.key, seq, as_spans(each for each in own if 0 < each < seq)))


def _may_hold_copies(row: Row) -> bool:
    """A look at a message's text that spares decoding nearly all of them."""
    is_copy = row.extra is not None and '"source' in row.extra
    return is_copy or any(sign in row.body for sign in (QUOTE_OPENING, EXACT, *ADAPTER_KEYS))


class _Origin(NamedTuple):
    """The session that a rollover came from."""

    log: Record
    branch: list[Span]  # at that time


class _Window(NamedTuple):
    """What a checkpoint was made from."""

    log: Record
    spans: list[Span]
    kept: set[int]  # the seqs that it shows as they are
    relation: Relation


class _Reader:
    """Works out the sources of one session's events, which must come in order."""

    def __init__(
        self,
        log: Record,
        branches: Branches,
        checkpoints: Iterable[Row],
        origin: _Origin | None = None,
    ) -> None:
        self._log, self._branches, self._origin = log, branches, origin
        self._checkpoints = sorted(row for row in checkpoints if row.outline)  # not erased ones
        self._copied: set[int] = set()  # seqs in the origin
        self._old_copies = OldCopies()

    def sources_of(self, row: Row) -> Iterator[Source]:
        if row.kind == rows.MESSAGE and _may_hold_copies(row):
            yield from self._of_message(message := rows.message_of(row))
            yield from self._of_old_copies(row, self._old_copies.in_message(message))
        elif row.kind == rows.STATE:
            yield from self._of_old_copies(row, self._old_copies.in_state(row))
        elif row.kind == rows.CHECKPOINT and row.outline:
            yield from self._of_checkpoint(row)
        elif row.kind == rows.RECALL:
            yield from self._own(row, as_spans(rows.fields(row)["seqs"]))
        elif row.kind == rows.REWIND and "summary" in rows.fields(row):
            # The row doesn't say which branch its note describes, so any other one counts.
            yield from self._own(row, without([(1, row.seq - 1)], self._branches.spans(row.parent)))

    def _of_message(self, message: Message) -> Iterable[Source]:
        if not (original := message.extra.get("source")):
            return of_message(self._log, message)
        self._copied.add(original)
        if not self._origin or message.erased:
            return []
        relation = Relation.CARRIED_SYSTEM if message.role == "system" else Relation.CARRIED
        return within(
            self._origin.log, self._log.key, message.seq, [(original, original)], relation
        )

    def _of_old_copies(
        self, row: Row, copies: Iterable[tuple[Relation, list[Span] | None]]
    ) -> set[Source]:
        found = set()
        for relation, spans in copies:
            found.update(self._own(row, spans or [(1, row.seq - 1)], relation))
            if self._origin and not spans:
                found.update(
                    within(self._origin.log, self._log.key, row.seq, [(1, LARGEST)], relation)
                )
        return found

    def _of_checkpoint(self, row: Row) -> Iterator[Source]:
        stored, previous = rows.fields(row), self._checkpoint_before(row)
        strategy = stored["strategy"].partition("+")[0]
        if strategy == ROLLOVER and self._origin and not previous:
            window = _Window(*self._origin, self._copied, Relation.CARRIED)
        else:
            kept = Outline.read(row).seqs
            # A pin may have brought back what the previous checkpoint had removed.
            back = {seq for seq in kept if previous and seq < previous.seq}
            older = as_spans(Outline.read(previous).seqs | back if previous else ())
            newer = self._branches.abandoned(row.parent, previous.seq if previous else 0)
            window = _Window(self._log, older + newer, kept, Relation.TEXT)
        if not stored.get("summary"):
            read = []
        elif previous and not stored.get("summarized"):  # it only repeats that one's summary
            read = [(previous.seq, previous.seq)]
        elif stored.get("read_all", strategy not in _READ_ONLY_WHAT_THEY_REPLACE):
            read = window.spans
        else:
            read = without(window.spans, as_spans(window.kept))
        yield from within(window.log, self._log.key, row.seq, read, window.relation)
        yield from self._own(row, as_spans(stored.get("quoted", ())))  # its model saw these too
        if stored.get("fallback"):  # a compressor's error can quote whatever it was given
            yield from within(window.log, self._log.key, row.seq, window.spans, Relation.ERROR)
        yield from self._own(row, [(seq, seq) for seq, _ in stored.get("clips", ())], Relation.CLIP)

    def _own(self, row: Row, spans: list[Span], relation: Relation = Relation.TEXT) -> list[Source]:
        return within(self._log, self._log.key, row.seq, spans, relation)

    def _checkpoint_before(self, row: Row) -> Row | None:
        for first, last in self._branches.backwards(row.parent) if self._checkpoints else ():
            at = bisect_right(self._checkpoints, last, key=lambda each: each.seq)
            if at and self._checkpoints[at - 1].seq >= first:
                return self._checkpoints[at - 1]
        return None


async def _log_of(db: Runner, key: int) -> SessionLog:
    return SessionLog(db, await catalog.record_by_key(db, key, ""), Cache())


async def _branches(log: SessionLog, head: int) -> Branches:
    return Branches(map(tuple, await log.select(statements.rewinds_between, [(1, head)])))
