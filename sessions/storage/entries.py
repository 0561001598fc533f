"""Named values beside a session's log, in which a framework keeps its own records."""

from collections.abc import AsyncIterator, Iterable, Mapping

from sqlalchemy import delete, exists, select, text, update

from sessions.storage.driver import Runner
from sessions.storage.statements import Statement, constant, int_param, text_param
from sessions.storage.tables import entries, sessions

AFTER_EVERY_NAME = "\x7f"  # names are printable ASCII
_PAGE = 512

n, s = entries.c, sessions.c
_own = n.session == int_param("session")
_is_live = (s.id == int_param("session")) & (s.deleted == constant(0))

_between = Statement(
    lambda: (
        select(n.name, n.body)
        .where(_own, n.name >= text_param("first"), n.name < text_param("before"))
        .where(exists().where(_is_live))
        .order_by(n.name.desc())
        .limit(int_param("limit"))
    )
)
_drop = Statement(lambda: delete(entries).where(_own, n.name == text_param("name")))
drop_all = Statement(lambda: delete(entries).where(_own))
touch = Statement(
    lambda: (
        update(sessions)
        .where(_is_live)
        .values(active_at=int_param("now"))
        .returning(s.head, s.digest, s.erasures)
    )
)


_set = Statement(
    lambda: text(
        f"INSERT INTO {entries.name} (session, name, body) VALUES (:session, :name, :body) "
        "ON CONFLICT (session, name) DO UPDATE SET body = excluded.body"  # the same on both
    )
)


async def read(db: Runner, session: int, first: str, before: str, limit: int) -> dict[str, str]:
    """The bodies by name, the last name first."""
    asked = {"session": session, "first": first, "before": before, "limit": limit}
    return dict(map(tuple, await db.run(_between, [asked])))


async def pages(db: Runner, session: int) -> AsyncIterator[dict[str, str]]:
    before = AFTER_EVERY_NAME
    while page := await read(db, session, "", before, _PAGE):
        yield page
        before = min(page)


async def write(db: Runner, session: int, bodies: Mapping[str, str]) -> None:
    if rows := [{"session": session, "name": name, "body": body} for name, body in bodies.items()]:
        await db.run(_set, rows)


async def drop(db: Runner, session: int, names: Iterable[str]) -> None:
    if rows := [{"session": session, "name": name} for name in names]:
        await db.run(_drop, rows)
