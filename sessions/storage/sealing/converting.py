"""Sealing what a session held before it had a key. All of it is done under the session's lock."""

from itertools import starmap
from typing import TYPE_CHECKING

from sqlalchemy import null, or_, select, update

from sessions.encryption.envelope import is_sealed
from sessions.log.rows import Row
from sessions.storage import attachments, entries, prompts, search_index, statements
from sessions.storage import erasure_statements as sql
from sessions.storage.catalog import LARGEST
from sessions.storage.clauses import (
    THIS_SESSION,
    Statement,
    constant,
    int_param,
    is_at_or_below,
    namespace_values,
)
from sessions.storage.driver import Driver, Runner
from sessions.storage.quotations import STORED
from sessions.storage.sealing.columns import as_stored
from sessions.storage.sealing.events import sealed
from sessions.storage.search_index import Block
from sessions.storage.tables import quotations, sessions

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

PAGE = 256  # rows to a transaction

s, q = sessions.c, quotations.c
_change = update(sessions).where(THIS_SESSION)
_own_values = Statement(
    lambda: select(as_stored(s.metadata), as_stored(s.state)).where(THIS_SESSION)
)
_set_plain_through = Statement(lambda: _change.values(plain_through=int_param("seq")))
_finish = Statement(lambda: _change.values(plain_through=null()).returning(s.digest))
_forget_asked = Statement(
    lambda: (
        update(quotations).where(q.session == int_param("session")).values(asked=constant(STORED))
    )
)
_may_hold_plain = or_(s.data_key.is_(None), s.plain_through.is_not(None))
_unfinished = Statement(lambda: select(s.id).where(is_at_or_below(s.namespace), _may_hold_plain))
_without_sources = Statement(
    lambda: select(s.id).where(is_at_or_below(s.namespace), s.has_sources == constant(0))
)


async def without_sources(db: Runner, namespace: str) -> list[int]:
    found = await db.run(_without_sources, [namespace_values(namespace)])
    return [session for (session,) in found]


async def unfinished(db: Runner, namespace: str) -> list[int]:
    """The sessions there and below that may hold plain text, with the deleted that heirs need."""
    found = await db.run(_unfinished, [namespace_values(namespace)])
    return [session for (session,) in found]


async def seal_events(db: Driver, key: "DataKey", session: int, first: int, last: int) -> bool:
    """Seal the newest range of plain events. True if that changed an attachment's marker."""
    own = {"session": session}
    found = await db.run(sql.stored_events, [{**own, "first": first, "last": last}])
    plain = sorted(row for row in starmap(Row, found) if not is_sealed(row.body))
    moved = await attachments.sealed_again(db, key, session, plain)
    await prompts.seal(db, key, session, plain)
    if plain:
        await db.run(sql.begin_erasing, [own])  # which lets the events be changed
        await db.run(sql.overwrite, sql.overwriting(session, sealed(key, session, moved)))
        await db.run(sql.stop_erasing, [own])
    await db.run(_set_plain_through, [{**own, "seq": first - 1}])
    return moved != plain


async def seal_entries(db: Driver, session: int, before: str) -> str | None:
    """Seal a page of the entries named before `before`. Returns the next `before`, if any."""
    bodies, sources = await entries.page(db, session, before, PAGE)
    await entries.write(db, session, bodies, sources)
    return min(bodies) if len(bodies) == PAGE else None


async def seal_the_rest(db: Driver, session: int) -> None:
    own = {"session": session}
    every = {**own, "first": 0, "last": LARGEST}
    if notes := await db.run(statements.annotations_between, [every]):
        await db.run(statements.drop_annotations, [every])
        values = [{**own, "seq": seq, "metadata": text} for _, seq, text in notes]
        await db.run(statements.add_annotation, values)
    for kind, old in await search_index.holding(db, session, 0, LARGEST):
        new = Block.of(session, kind, old.first, old.last, old.data or b"")
        await search_index.replace(db, kind, [old], [new])
    [(metadata, state)] = await db.run(_own_values, [own])
    for statement, text in (statements.set_metadata, metadata), (sql.set_state, state):
        if not is_sealed(text):
            await db.run(statement, [{**own, "text": text}])
    await db.run(_forget_asked, [own])  # checksums of plain text
    await db.run(_finish, [own])
