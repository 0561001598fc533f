"""Reading all that is stored of one owner's sessions, even deleted ones that heirs need."""

from collections.abc import AsyncIterator
from itertools import starmap
from typing import Any, NamedTuple

from sqlalchemy import Table, select

from sessions.storage.clauses import (
    IN_NAMESPACE,
    THIS_SESSION,
    Statement,
    constant,
    insert_into,
    int_param,
    text_param,
)
from sessions.storage.driver import Runner
from sessions.storage.erasure_statements import Deleted
from sessions.storage.sealing.columns import param_for
from sessions.storage.tables import annotations, entries, escape, quotations, sessions

PAGE = 64  # rows, any of which may be large


class Listed(NamedTuple):
    id: int
    forked_from: int | None
    rolled_from: int | None
    erasures: int


class Stored(NamedTuple):
    name: str
    deleted: int
    agent_id: str | None
    format: str
    created_at: int
    active_at: int
    metadata: str
    state: str
    source_seq: int
    head: int
    erased_through: int


def _paging(table: Table) -> Statement:
    later = (table.c.session == int_param("session")) & (table.c.seq > int_param("after"))
    return Statement(lambda: select(table).where(later).order_by(table.c.seq).limit(constant(PAGE)))


s = sessions.c
_listed = Statement(
    lambda: (
        select(*(s[name] for name in Listed._fields))
        .where(IN_NAMESPACE, s.user_id == text_param("user_id"))
        .where(s.deleted != constant(Deleted.UNNEEDED))
        .order_by(s.created_at, s.id)
    )
)
_stored = Statement(lambda: select(*(s[name] for name in Stored._fields)).where(THIS_SESSION))
_entry_names = Statement(
    lambda: select(entries.c.name).where(entries.c.session == int_param("session"))
)
_entry = Statement(
    lambda: select(entries).where(
        entries.c.session == int_param("session"),
        entries.c.name == param_for(entries.c.name, "name"),
    )
)
ANNOTATIONS, QUOTATIONS = _paging(annotations), _paging(quotations)
add_quotation = Statement(lambda: insert_into(quotations))


async def listed(db: Runner, namespace: str, user_id: str) -> list[Listed]:
    """Oldest first."""
    asked = {"namespace": namespace, "user_id": escape(user_id)}
    return list(starmap(Listed, await db.run(_listed, [asked])))


async def stored(db: Runner, session: int) -> Stored | None:
    return next(starmap(Stored, await db.run(_stored, [{"session": session}])), None)


async def entries_of(db: Runner, session: int) -> AsyncIterator[Any]:
    """Their rows. The names are read at once, so that none is missing that another refers to."""
    found = sorted(name for (name,) in await db.run(_entry_names, [{"session": session}]))
    for at in range(0, len(found), PAGE):
        asked = [{"session": session, "name": name} for name in found[at : at + PAGE]]
        for row in await db.run(_entry, asked):
            yield row


async def rows_of(db: Runner, statement: Statement, session: int) -> AsyncIterator[Any]:
    """Of `ANNOTATIONS` or `QUOTATIONS`."""
    after = 0
    while page := await db.run(statement, [{"session": session, "after": after}]):
        for row in page:
            yield row
        after = page[-1][1]
