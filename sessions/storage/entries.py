"""Named values beside a session's log, in which a framework keeps its own records."""

from collections.abc import Iterable, Mapping

from sqlalchemy import delete, exists, select, text, update

from sessions.encryption.envelope import MARK
from sessions.log.branches import Span
from sessions.storage.catalog import LARGEST, LogVersion
from sessions.storage.clauses import (
    IS_LIVE,
    THIS_SESSION,
    Statement,
    int_param,
    text_param,
)
from sessions.storage.driver import Driver, Runner
from sessions.storage.sealing.columns import IDS_ONLY, param_for
from sessions.storage.tables import entries, sessions

AFTER_EVERY_NAME = "\x7f"  # names are printable ASCII
_AFTER_IDS = chr(ord(IDS_ONLY) + 1)

n, s = entries.c, sessions.c
_own = n.session == int_param("session")
_is_live = THIS_SESSION & IS_LIVE

_between = Statement(
    lambda: (
        select(n.name, n.body, n.first_seq, n.last_seq)
        .where(_own, n.name >= text_param("first"), n.name < text_param("before"))
        .where(exists().where(_is_live))
        .order_by(n.name.desc())
        .limit(int_param("limit"))
    )
)
_drop = Statement(lambda: delete(entries).where(_own, n.name == param_for(n.name, "name")))
drop_made_from = Statement(
    lambda: delete(entries).where(
        _own, n.first_seq <= int_param("last"), n.last_seq >= int_param("first")
    )
)
_with_sources = Statement(
    lambda: select(n.name, n.first_seq, n.last_seq).where(_own, n.first_seq.is_not(None))
)
drop_all = Statement(lambda: delete(entries).where(_own))
touch = Statement(
    lambda: (
        update(sessions)
        .where(_is_live)
        .values(active_at=int_param("now"))
        .returning(*(s[name] for name in LogVersion._fields))
    )
)


_set = Statement(
    lambda: text(
        f"INSERT INTO {entries.name} (session, name, first_seq, last_seq, body) "
        "VALUES (:session, :name, :first, :last, :body) ON CONFLICT (session, name) DO UPDATE SET "
        "first_seq = excluded.first_seq, last_seq = excluded.last_seq, body = excluded.body"
    ).bindparams(param_for(n.name, "name"), param_for(n.body, "body"))
)


async def read(db: Runner, session: int, first: str, before: str, limit: int) -> dict[str, str]:
    """The bodies by name, the last name first."""
    asked = {"session": session, "first": first, "before": before, "limit": limit}
    if first.startswith(IDS_ONLY) and before.startswith(IDS_ONLY):
        return {row[0]: row[1] for row in await db.run(_between, [asked])}
    # Sealed names have no order, so all of them are read. Nor may the server's log show one.
    sealed = {**asked, "first": MARK, "before": MARK + AFTER_EVERY_NAME, "limit": LARGEST}
    batch = [asked, sealed]
    if db.has_key:
        batch = [{**sealed, "first": "", "before": IDS_ONLY}, {**sealed, "first": _AFTER_IDS}]
        batch += [{**sealed, "first": IDS_ONLY, "before": _AFTER_IDS}] * (
            first < _AFTER_IDS and before > IDS_ONLY
        )
    found = {row[0]: row[1] for row in await db.run(_between, batch)}
    names = sorted([name for name in found if first <= name < before], reverse=True)
    return {name: found[name] for name in names[:limit]}


async def page(
    db: Runner, session: int, before: str, limit: int
) -> tuple[dict[str, str], dict[str, Span]]:
    """The bodies and the sources of the last entries whose names are plain and sort before that."""
    found = await db.run(
        _between, [{"session": session, "first": "", "before": before, "limit": limit}]
    )
    return {row[0]: row[1] for row in found}, {row[0]: (row[2], row[3]) for row in found if row[2]}


async def sources(db: Runner, session: int) -> dict[str, Span]:
    """The first and last message that each entry was made from, for those that name any."""
    found = await db.run(_with_sources, [{"session": session}])
    return {name: (first, last) for name, first, last in found}


async def write(
    db: Driver, session: int, bodies: Mapping[str, str], sources: Mapping[str, Span]
) -> None:
    rows = []
    for name, body in bodies.items():
        first, last = sources.get(name, (None, None))
        rows.append({"session": session, "name": name, "first": first, "last": last, "body": body})
    is_sealed = rows and await db.vault.key_to_write(session)
    if is_sealed and (await db.vault.state(session)).plain_through is not None:
        await db.run(_drop, rows)  # they may still be there under their plain names
    await db.run(_set, rows)


async def drop(db: Runner, session: int, names: Iterable[str]) -> None:
    await db.run(_drop, [{"session": session, "name": name} for name in names])
