"""Attachments' bytes: stored once for each owner, for as long as any message holds them."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from sqlalchemy import delete, select, text

from sessions.encryption.envelope import visible_of
from sessions.errors import Busy
from sessions.log import attachments as marking
from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import dump
from sessions.messages.message import Message
from sessions.storage.clauses import THIS_SESSION, Statement, insert_into, int_param, text_param
from sessions.storage.driver import Driver, Runner
from sessions.storage.expressions import among, listed
from sessions.storage.sealing import key_table
from sessions.storage.sealing.columns import KEYED
from sessions.storage.settling import settle
from sessions.storage.tables import attachment_uses, attachments, sessions

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

f, u, s = attachments.c, attachment_uses.c, sessions.c
_owner = Statement(lambda: select(s.namespace, s.user_id).where(THIS_SESSION))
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


async def store(db: Driver, session: int, new: list[Row]) -> list[Row]:
    """Store these rows' attachments in their transaction, and return the rows without them."""
    large = [row for row in new if len(row.body) >= marking.LEAST and row.kind == rows.MESSAGE]
    if not (holders := [row for row in large if marking.has_any(rows.message_of(row).parts)]):
        return new
    if key := await db.vault.key_to_write(session):
        digest_of = partial(_keyed_digest, key)
    else:
        [(namespace, user_id)] = await db.run(_owner, [{"session": session}])
        owner = dump([namespace, session if user_id is None else user_id]).encode()
        digest_of = partial(_plain_digest, owner)
    lighter: dict[int, Row] = {}
    for row in holders:
        lighter[row.seq], files = await asyncio.to_thread(marking.taken_out, row, digest_of)
        await _hold(db, session, files)
    return [lighter.get(row.seq, row) for row in new]


async def sealed_again(db: Runner, key: "DataKey", session: int, plain: list[Row]) -> list[Row]:
    """Move these rows' attachments under the key, and return the rows with their new markers."""
    moved = []
    for row in plain:
        old = marking.digests_of(marking.markers_in(row.extra))
        files, body, extra = {}, row.body, row.extra or ""
        for digest, data in (await _files(db, old)).items() if old else ():
            files[new := _keyed_digest(key, data)] = data
            body, extra = body.replace(digest, new), extra.replace(digest, new)
        await _hold(db, session, files)
        moved.append(replace(row, body=body, extra=extra or None))
    await release(db, [row.extra for row in plain])
    return moved


async def release(db: Runner, extras: Iterable[str | None]) -> None:
    """Drop the files that only these erased or deleted messages held. `extras` are as stored."""
    changes: Counter[str] = Counter()
    for extra in filter(None, extras):
        changes.subtract(marking.digests_of(marking.markers_in(visible_of(extra))))
    unused = [_key(digest) for digest, uses in await _counted(db, changes) if uses <= 0]
    for statement in _drops:
        await db.run(statement, unused)


async def filled(db: Runner, messages: Sequence[Message]) -> list[Message]:
    """The messages with their bytes, read in one query if any has attachments."""
    markers = [marker for m in messages if m.extra for marker in m.extra.get(marking.KEY, ())]
    if not markers:
        return list(messages)
    files = await _files(db, digests := marking.digests_of(markers))
    if not all(
        each in files or each.endswith(KEYED) for each in digests
    ) and await key_table.any_exist(db):
        raise Busy("An attachment was encrypted or erased while it was being read. Retry.")
    return await asyncio.to_thread(
        lambda: [marking.put_back(m, files) if marking.KEY in m.extra else m for m in messages]
    )


async def _files(db: Runner, digests: set[str]) -> dict[str, bytes]:
    shards = {_key(digest)["shard"] for digest in digests}
    found = await db.run(_read, asked := [{"shards": listed(shards)}])
    if db.is_distributed and len(found) < len(shards):  # a message can be seen before its bytes
        await settle(db, shards)
        found = await db.run(_read, asked)
    return dict(map(tuple, found))


async def _hold(db: Runner, session: int, files: dict[str, bytes]) -> None:
    """Count one message's use of these files, and store those that are new."""
    for digest, uses in await _counted(db, Counter(files.keys())):
        if uses == 1:
            await db.run(_add, [{**_key(digest), "session": session, "data": files[digest]}])


def _plain_digest(owner: bytes, data: bytes) -> str:
    return sha256(owner + data).hexdigest()


def _keyed_digest(key: "DataKey", data: bytes) -> str:
    return key.digest([b"attachment ", data]).hex()[: -len(KEYED)] + KEYED


async def _counted(db: Runner, changes: Counter[str]) -> list[tuple[str, int]]:
    batch = [{**_key(digest), "change": changes[digest]} for digest in sorted(changes)]
    return await db.run(_count, batch)


def _key(digest: str) -> dict[str, Any]:
    return {"shard": int(digest[:15], 16), "digest": digest}


def _is_this(columns: Any) -> list[Any]:
    return [columns.shard == int_param("shard"), columns.digest == text_param("digest")]
