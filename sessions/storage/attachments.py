"""Attachments' bytes: stored once for each owner, for as long as any message holds them."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import delete, select, text

from sessions.log import attachments as marking
from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import dump
from sessions.messages.message import Message
from sessions.storage.driver import Runner
from sessions.storage.expressions import among, listed
from sessions.storage.statements import Statement, insert_into, int_param, text_param
from sessions.storage.tables import attachment_uses, attachments, sessions

f, u, s = attachments.c, attachment_uses.c, sessions.c
_owner = Statement(lambda: select(s.namespace, s.user_id).where(s.id == int_param("session")))
_read = Statement(lambda: select(f.digest, f.data).where(among(f.shard, "shards")))
_add = Statement(lambda: insert_into(attachments))
_drops = [
    Statement(lambda: delete(attachments).where(*_is_this(f))),
    Statement(lambda: delete(attachment_uses).where(*_is_this(u))),
]
# The count's row is the lock between a new use and the removal of the last one. It stands apart
# from the bytes, which SQLite would write again whenever it changed.
_count = Statement(
    lambda: text(
        f"INSERT INTO {attachment_uses.name} AS counted (shard, digest, uses) "
        "VALUES (:shard, :digest, :change) ON CONFLICT (shard, digest) "
        "DO UPDATE SET uses = counted.uses + excluded.uses RETURNING digest, uses"
    )
)


async def store(db: Runner, session: int, new: list[Row]) -> list[Row]:
    """Store these rows' attachments in their transaction, and return the rows without them."""
    large = [row for row in new if len(row.body) >= marking.LEAST and row.kind == rows.MESSAGE]
    if not (holders := [row for row in large if marking.has_any(rows.message_of(row).parts)]):
        return new
    [(namespace, user_id)] = await db.run(_owner, [{"session": session}])
    owner = dump([namespace, session if user_id is None else user_id]).encode()
    lighter: dict[int, Row] = {}
    for row in holders:
        lighter[row.seq], files = await asyncio.to_thread(marking.taken_out, row, owner)
        for digest, uses in await _counted(db, Counter(files.keys())):
            if uses == 1:
                await db.run(_add, [{**_key(digest), "session": session, "data": files[digest]}])
    return [lighter.get(row.seq, row) for row in new]


async def release(db: Runner, extras: Iterable[str | None]) -> None:
    """For messages that have been erased or deleted, given their `extra` as it was."""
    changes: Counter[str] = Counter()
    for extra in filter(None, extras):
        changes.subtract(marking.digests_of(marking.markers_in(extra)))
    if unused := [_key(digest) for digest, uses in await _counted(db, changes) if uses <= 0]:
        for statement in _drops:
            await db.run(statement, unused)


async def filled(db: Runner, messages: Sequence[Message]) -> list[Message]:
    """The messages with their bytes, read in one query if any has attachments."""
    markers = [marker for m in messages if m.extra for marker in m.extra.get(marking.KEY, ())]
    if not markers:
        return list(messages)
    shards = {_key(digest)["shard"] for digest in marking.digests_of(markers)}
    files = dict(map(tuple, await db.run(_read, [{"shards": listed(shards)}])))
    return await asyncio.to_thread(
        lambda: [marking.put_back(m, files) if marking.KEY in m.extra else m for m in messages]
    )


async def _counted(db: Runner, changes: Counter[str]) -> list[tuple[str, int]]:
    batch = [{**_key(digest), "change": changes[digest]} for digest in sorted(changes)]
    return await db.run(_count, batch) if batch else []


def _key(digest: str) -> dict[str, Any]:
    return {"shard": int(digest[:15], 16), "digest": digest}


def _is_this(columns: Any) -> list[Any]:
    return [columns.shard == int_param("shard"), columns.digest == text_param("digest")]
