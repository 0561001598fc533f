"""What memory chose for each turn, as references to messages."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, delete, insert, or_, select

from sessions.log import digest, rows
from sessions.log.branches import Branches, Span
from sessions.log.snapshot import Snapshot
from sessions.storage import statements
from sessions.storage.catalog import Record
from sessions.storage.clauses import (
    IS_LIVE,
    THIS_SESSION,
    Statement,
    constant,
    in_range,
    int_param,
    of_kind,
    text_param,
)
from sessions.storage.database import Database, Pooled
from sessions.storage.driver import Read, Runner
from sessions.storage.tables import events, quotations, sessions, unescape

NOTHING = "[]"  # the references of a turn for which nothing was found
STORED = 0  # as `asked`: the user's message was already stored, so there is nothing to check
PAGE = 32  # quotations read of each session, among which to find the newest on the branch


class Stored(NamedTuple):
    seq: int  # of the user's message or, for an upcoming one, the next seq that was free
    asked: int  # STORED, or a 16-bit checksum of the upcoming message, to recognise it later
    refs: str


class Live(NamedTuple):
    """Another session that a quotation refers to."""

    name: str
    head: int
    branches: Branches  # from its own rewinds, which are all that can have come since it was quoted


q, s, e = quotations.c, sessions.c, events.c
_within = in_range(quotations)

drop_between = Statement(lambda: delete(quotations).where(_within))


@Statement
def _add() -> ClauseElement:
    """A row for the same message stays, and one for a message that never came is replaced.

    The lock keeps an erasure from missing the new row. Nothing is added if another writer has it.
    """
    new = select(s.id, int_param("seq"), int_param("asked"), text_param("refs"))
    new = new.where(THIS_SESSION, IS_LIVE, s.erasures == int_param("erasures"))
    new = new.where(or_(s.data_key.is_(None), int_param("is_unkeyed") == constant(0)))
    upsert = (
        "ON CONFLICT (session, seq) DO UPDATE SET asked = excluded.asked, refs = CASE "
        f"{quotations.name}.asked WHEN excluded.asked THEN {quotations.name}.refs "
        "ELSE excluded.refs END"
    )
    new = new.with_for_update(skip_locked=True).suffix_with(upsert)
    return insert(quotations).from_select(quotations.c.keys(), new).returning(q.refs)


@Statement
def _newest() -> ClauseElement:
    found = select(quotations).where(_within, or_(q.seq >= int_param("near"), q.refs != NOTHING))
    return found.order_by(q.seq.desc()).limit(constant(PAGE))


@Statement
def _rewinds() -> ClauseElement:
    """A live session's name and head, with each of its own rewinds."""
    found = select(s.id, s.name, s.head, e.seq, e.parent)
    found = found.outerjoin_from(sessions, events, (e.session == s.id) & of_kind(rows.REWIND))
    return found.where(THIS_SESSION, IS_LIVE)


def reads_of_newest(record: Record, first: int, near: int, last: int) -> list[Read]:
    return [
        (_newest, {"session": owner, "first": first, "last": min(last, end), "near": near})
        for owner, end in zip(record.owners, record.ends, strict=True)
        if end >= first
    ]


async def newest(db: Runner, record: Record, first: int, near: int, last: int) -> list[Stored]:
    """Those from `first` to `last`, newest first. Before `near`, only those with references."""
    asked = [values for _, values in reads_of_newest(record, first, near, last)]
    # A fork may choose for a turn that it inherited, and its choice comes before its ancestors'.
    found = sorted(
        await db.run(_newest, asked), key=lambda row: (row[1], record.owners.index(row[0]))
    )
    return [Stored(*row[1:]) for row in reversed(found)]


async def add(database: Database, record: Record, new: Stored, head: Snapshot) -> Stored:
    """If another process chose for this turn first, its choice is returned.

    Nothing is stored after an erasure that `head` lacks: the references would tell what an erased
    message had asked about. Nor is an unkeyed checksum, if the session has been encrypted since.
    """
    is_unkeyed = int(new.asked != STORED and not head.digest & digest.SEALED)
    seen = {"session": record.key, "erasures": head.erasures, "is_unkeyed": is_unkeyed}
    values = [seen | new._asdict()]

    async def under_lock(db: Runner) -> list[Any]:
        await db.run(statements.lock, values)
        return await db.run(_add, values)

    needs_no_transaction = isinstance(database, Pooled) and not database.blocks_other_writers
    found = await database.run(_add, values) if needs_no_transaction else []
    found = found or await database.transaction(under_lock, record.key)
    return new._replace(refs=found[0][0]) if found else new


async def live(db: Runner, keys: Collection[int]) -> dict[int, Live]:
    """Those of these sessions that have not been deleted."""
    found = await db.run(_rewinds, [{"session": key} for key in keys])
    rewinds: defaultdict[tuple[int, str, int], list[Span]] = defaultdict(list)
    for key, name, head, seq, parent in found:
        rewinds[key, name, head] += [(seq, parent)] if seq else []
    return {
        key: Live(unescape(name), head, Branches(own)) for (key, name, head), own in rewinds.items()
    }
