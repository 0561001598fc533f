"""The rows of replies that are being streamed."""

import secrets
from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Integer,
    Text,
    bindparam,
    delete,
    exists,
    func,
    insert,
    null,
    select,
    update,
)

from sessions.log import rows
from sessions.storage.announcing import announce
from sessions.storage.clauses import (
    THIS_SESSION,
    Statement,
    Values,
    constant,
    int_param,
    of_kind,
    text_param,
)
from sessions.storage.driver import Driver, Runner
from sessions.storage.expressions import Clock
from sessions.storage.live.lines import Lines
from sessions.storage.sealing.columns import param_for
from sessions.storage.tables import drafts, events, sessions

LEASE = 20.0  # seconds


class StoredDraft(NamedTuple):
    session: int
    id: int
    seq: int  # the session's head when it began
    after: int | None
    expect: int | None
    name: str | None  # its key, as stored
    format: str
    written_at: int = 0
    has_lapsed: bool = False
    is_overtaken: bool = False  # by a rewind
    data_key: int | None = None  # its session's. A draft gets a new id if that gains one


d, s, e = drafts.c, sessions.c, events.c
_own = d.session == int_param("session")
_this = _own & (d.id == int_param("draft"))
_is_overtaken = exists().where(
    e.session == int_param("session"), of_kind(rows.REWIND), e.seq > d.seq
)
_data_key = select(s.data_key).where(THIS_SESSION).scalar_subquery()
_change_session = update(sessions).where(THIS_SESSION)

_named = Statement(lambda: _described(d.name))
_unnamed = Statement(lambda: _described(null()))
_exists = Statement(lambda: select(d.id).where(_this))
_take = Statement(lambda: delete(drafts).where(_this).returning(d.text))
_mark = Statement(lambda: _change_session.values(has_drafts=constant(1)))
_unmark = Statement(
    lambda: (
        _change_session.where(~exists().where(_own))
        .values(has_drafts=constant(0))
        .returning(s.id, s.followed_until)
    )
)
_drop_all = Statement(lambda: delete(drafts).where(_own))
_text_from = Statement(
    lambda: select(d.id, func.substr(d.text, _position("start") + constant(1))).where(_this)
)


def _described(name: ColumnElement[Any]) -> ClauseElement:
    stored = (name if each == "name" else d[each] for each in StoredDraft._fields[:-3])
    found = select(*stored, d.lease < Clock(), _is_overtaken, _data_key)
    return found.where(_own).order_by(d.seq, d.written_at)


def _position(name: str) -> ColumnElement[int]:
    return bindparam(name, type_=Integer)


@Statement
def _add() -> ClauseElement:
    numbers = {name: int_param(name) for name in ("session", "id", "seq", "after", "expect")}
    texts = {"name": param_for(d.name, "name")} | {n: text_param(n) for n in ("format", "text")}
    lease = Clock() + int_param("lease")
    return insert(drafts).values(**numbers, **texts, lease=lease, written_at=Clock()).inline()


@Statement
def _renew() -> ClauseElement:
    """It passes over a locked row, so that one session holds up no other's drafts."""
    free = select(d.id).where(_this).with_for_update(skip_locked=True).correlate(None)
    followed = select(s.followed_until).where(THIS_SESSION).scalar_subquery()
    # Written from a position, so that it can be sent again after a lost connection.
    text = func.substr(d.text, constant(1), _position("start"), type_=Text) + text_param("more")
    return (
        update(drafts)
        .where(_own, d.id == free.scalar_subquery())
        .values(text=text, lease=Clock() + int_param("lease"), written_at=Clock())
        .returning(d.id, d.session, followed)
    )


def new_id() -> int:
    return secrets.randbits(62) + 1


async def add(db: Runner, draft: StoredDraft, lines: str = "", lease: int | None = None) -> None:
    """Under the session's lock, as is `take`. `lease` is in microseconds."""
    await db.run(_add, [{**draft._asdict(), "text": lines, "lease": lease or int(LEASE * 1e6)}])
    await db.run(_mark, [{"session": draft.session}])


async def take(db: Runner, session: int, draft: int) -> str | None:
    """Remove a draft and return its text. None if it was gone."""
    found = await db.run(_take, [{"session": session, "draft": draft}])
    await announce(db, await db.run(_unmark, [{"session": session}]))
    if not found:
        return None
    assert isinstance(db, Driver)
    key = await db.vault.key_to_write(session, adopts=False)
    return Lines(session, draft, key).text_of(found[0][0])


async def erase(db: Runner, keys: Sequence[int]) -> None:
    """A reply may repeat whatever was erased, so all of these sessions' drafts go."""
    await db.run(_drop_all, batch := [{"session": key} for key in keys])
    await announce(db, await db.run(_unmark, batch))


async def of_sessions(db: Runner, keys: Sequence[int], *, named: bool = True) -> list[StoredDraft]:
    """Each session's, oldest first. Unless they are `named`, reading them needs no data key."""
    found = await db.run(_named if named else _unnamed, [{"session": key} for key in keys])
    return list(starmap(StoredDraft, found))


async def lines_from(db: Runner, asked: Sequence[Values]) -> dict[int, str]:
    """For each `session` and `draft`, what is stored past `start`."""
    return dict(map(tuple, await db.run(_text_from, asked)))


async def renew(db: Runner, changes: Sequence[Values]) -> tuple[set[int], set[int]]:
    """Store `more` at `start` and renew each lease. Returns those renewed, and those now gone."""
    found = await db.run(_renew, [{**c, "lease": int(LEASE * 1e6)} for c in changes])
    await announce(db, [row[1:] for row in found])
    renewed = {row[0] for row in found}
    missed = [change for change in changes if change["draft"] not in renewed]
    present = {row[0] for row in await db.run(_exists, missed)}
    return renewed, {change["draft"] for change in missed} - present
