"""The system prompts and tools of recorded requests, each stored once in a session.

A row has the seq of the first reply that still refers to it, so it stays as long as that one does.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from sqlalchemy import delete, select, update

from sessions.encryption.envelope import visible_of
from sessions.log.requests import digests_in
from sessions.log.rows import Row
from sessions.messages.codec import decode
from sessions.storage.catalog import Record
from sessions.storage.clauses import Statement, in_range, insert_into, int_param, text_param
from sessions.storage.driver import Driver, Runner
from sessions.storage.sealing.columns import as_stored, param_for
from sessions.storage.sealing.events import prompt_name
from sessions.storage.tables import events, prompts

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

p, e = prompts.c, events.c
_own = p.session == int_param("session")
_this = _own & (p.digest == text_param("digest"))  # by its digest as stored
_named = _own & (p.digest == param_for(p.digest, "digest"))
_add = Statement(lambda: insert_into(prompts))
_exists = Statement(lambda: select(p.seq).where(_this))
_body = Statement(lambda: select(p.digest, p.body).where(_named))
_drop = Statement(lambda: delete(prompts).where(_this))
_move = Statement(lambda: update(prompts).where(_this).values(seq=int_param("new_seq")))
_between = Statement(lambda: select(p.digest, p.body).where(in_range(prompts)))
_extras_after = Statement(
    lambda: (
        select(e.seq, as_stored(e.extra))
        .where(e.session == int_param("session"), e.seq > int_param("after"), e.extra.is_not(None))
        .order_by(e.seq)
        .limit(1_000)
    )
)


async def add(db: Runner, session: int, seq: int, bodies: Mapping[str, str]) -> None:
    """Under the session's lock. `bodies` are JSON, by digest."""
    assert isinstance(db, Driver)
    key = await db.vault.key_to_write(session) if bodies else None
    for digest, body in bodies.items():
        stored = prompt_name(key, session, digest) if key else digest
        if not await db.run(_exists, [{"session": session, "digest": stored}]):
            await db.run(_add, [{"session": session, "digest": digest, "seq": seq, "body": body}])


async def read(db: Runner, session: int, digest: str) -> str | None:
    found = await db.run(_body, [{"session": session, "digest": digest}])
    return str(found[0][1]) if found else None


async def read_all(db: Runner, log: Record, tip: int) -> dict[str, str]:
    """Every prompt of a log's replies by digest, including those that its ancestors stored."""
    return dict(map(tuple, await db.run(_between, log.pieces([(1, tip)]))))


async def seal(db: Runner, key: "DataKey", session: int, plain: list[Row]) -> None:
    """Seal the prompts that these rows name. They are the newest plain rows, oldest first."""
    firsts = {each: row.seq for row in reversed(plain) for each in _named_by(row.extra or "{}")}
    for digest, seq in firsts.items():
        old = {"session": session, "digest": digest}
        if body := await read(db, session, digest):
            await add(db, session, seq, {digest: body})
            new = {"session": session, "digest": prompt_name(key, session, digest)}
            await db.run(_move, [{**new, "new_seq": seq}])
        if any(first >= seq for (first,) in await db.run(_exists, [old])):
            await db.run(_drop, [old])


async def drop_unused(db: Runner, session: int, erased: Iterable[Row]) -> None:
    """After these rows have been overwritten, drop what only they referred to. It needs no key."""
    unused = {digest for row in erased if row.extra for digest in _named_by(row.extra)}
    after = 0
    while unused and (page := await db.run(_extras_after, [{"session": session, "after": after}])):
        for seq, extra in page:
            for digest in unused.intersection(_named_by(extra)):
                await db.run(_move, [{"session": session, "digest": digest, "new_seq": seq}])
                unused.remove(digest)
        after = page[-1][0]
    await db.run(_drop, [{"session": session, "digest": digest} for digest in unused])


def _named_by(stored_extra: str) -> set[str]:
    return digests_in(decode(visible_of(stored_extra)))
