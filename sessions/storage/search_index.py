"""The search index's rows: blocks, each derived from a range of one session's own events."""

import os
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Select, delete, func, null, select, update

from sessions.log import digest
from sessions.storage.clauses import (
    THIS_SESSION,
    Statement,
    Values,
    constant,
    insert_into,
    int_param,
    text_param,
)
from sessions.storage.driver import Runner
from sessions.storage.searched import Version, events_in, of_owner
from sessions.storage.tables import search_index, sessions

WORDS = "words"  # the kind of the index by words. An embedder's kind is made from its name
_SALT = os.urandom(16)  # without one, a stored stamp would confirm a guess at a block's text


class Block(NamedTuple):
    session: int
    first: int
    last: int
    stamp: int  # a hash of all the rest, so a block that is cached under it is never stale
    size: int
    data: bytes | None  # None until it has been read

    @classmethod
    def of(cls, session: int, kind: str, first: int, last: int, data: bytes) -> "Block":
        hashed = blake2b(
            f"{session} {first} {last} {kind} ".encode() + data, digest_size=8, key=_SALT
        )
        return cls(
            session, first, last, int.from_bytes(hashed.digest(), signed=True), len(data), data
        )


class Replacement(NamedTuple):
    """A new block, and the stored ones that it has taken in."""

    new: Block
    old: tuple[Block, ...]
    seen: Version  # the session's, when the events were read


s, i = sessions.c, search_index.c
_OF_KIND = i.kind == text_param("kind")
OF_SESSION = (i.session == int_param("session")) & _OF_KIND
_ONE = OF_SESSION & (i.first_seq == int_param("first"))


def blocks(*, with_data: bool) -> Select[*tuple[Any, ...]]:
    data = i.data if with_data else null()
    return select(i.session, i.first_seq, i.last_seq, i.stamp, func.length(i.data), data)


def _blocks_of_owner(*, with_data: bool) -> ClauseElement:
    joined = blocks(with_data=with_data).join_from(sessions, search_index, i.session == s.id)
    return joined.where(of_owner(), _OF_KIND)


@Statement
def _hold() -> ClauseElement:
    """Locks the session's row, unless someone else holds it.

    It updates the row, as only that makes an erasure fail whose snapshot is older than this.
    """
    free = select(s.id).where(THIS_SESSION)
    free = free.with_for_update(skip_locked=True).correlate(None)
    held = update(sessions).where(THIS_SESSION, s.id == free.scalar_subquery())
    return held.values(head=s.head).returning(s.id, s.head, s.digest)


listing = {
    False: Statement(lambda: blocks(with_data=False).where(OF_SESSION)),
    True: Statement(lambda: blocks(with_data=True).where(OF_SESSION)),
}
_owners_listing = {
    False: Statement(lambda: _blocks_of_owner(with_data=False)),
    True: Statement(lambda: _blocks_of_owner(with_data=True)),
}
_any_block = Statement(lambda: select(i.session).limit(constant(1)))
_one = Statement(lambda: blocks(with_data=True).where(_ONE))
_holding = Statement(
    lambda: (
        blocks(with_data=True)
        .add_columns(i.kind)
        .where(
            i.session == int_param("session"),
            i.first_seq <= int_param("last"),
            i.last_seq >= int_param("first"),
        )
    )
)
_drop = Statement(lambda: delete(search_index).where(_ONE))
_drop_after = Statement(
    lambda: delete(search_index).where(
        i.session == int_param("session"), i.first_seq > int_param("last")
    )
)
_add = Statement(lambda: insert_into(search_index))


async def is_in_use(db: Runner) -> bool:
    return bool(await db.run(_any_block, [{}]))


async def blocks_of(
    db: Runner, kind: str, keys: Iterable[int], owner: Values | None, *, with_data: bool
) -> list[Block]:
    """The blocks of these sessions. With their `owner`, one query gets all that it has."""
    if owner:
        found = await db.run(_owners_listing[with_data], [{**owner, "kind": kind}])
    else:
        found = await db.run(listing[with_data], [{"session": key, "kind": kind} for key in keys])
    return list(map(Block._make, found))


async def read(db: Runner, kind: str, blocks: Sequence[Block]) -> list[Block]:
    """What now stands in the place of these blocks."""
    found = await db.run(_one, [_key_of(each, kind) for each in blocks])
    return list(map(Block._make, found))


async def holding(db: Runner, session: int, first: int, last: int) -> list[tuple[str, Block]]:
    """The blocks of every kind that have any of these seqs."""
    found = await db.run(_holding, [{"session": session, "first": first, "last": last}])
    return [(kind, Block(*block)) for *block, kind in found]


async def store(db: Runner, kind: str, replacements: Sequence[Replacement]) -> None:
    """In a transaction. Those that an erasure or another writer overtook are left out."""
    seen = {each.new.session: each.seen for each in replacements}
    held = await db.run(_hold, [{"session": key} for key in seen])
    newer, _ = await events_in(
        db, [(key, seen[key][0] + 1, head) for key, head, _ in held if head > seen[key][0]]
    )
    present: dict[int, list[Block]] = {
        key: []
        for key, _, now in held
        if digest.extended(seen[key][1], newer.get(key, ()), await db.key_of(key, now)) == now
    }
    for block in await blocks_of(db, kind, present, None, with_data=False):
        present[block.session].append(block)

    def still_holds(new: Block, old: tuple[Block, ...]) -> bool:
        there = [b for b in present[new.session] if b.first <= new.last and b.last >= new.first]
        return {block.stamp for block in there} == {block.stamp for block in old}

    valid = [r for r in replacements if r.new.session in present and still_holds(r.new, r.old)]
    await replace(db, kind, [old for r in valid for old in r.old], [r.new for r in valid])


async def drop_after(db: Runner, heads: dict[int, int]) -> None:
    await db.run(_drop_after, [{"session": key, "last": head} for key, head in heads.items()])


async def replace(db: Runner, kind: str, old: Sequence[Block], new: Sequence[Block]) -> None:
    """With the sessions' locks held."""
    await db.run(_drop, [_key_of(each, kind) for each in old])
    names = "session", "first_seq", "last_seq", "stamp", "size", "data"
    await db.run(_add, [{**dict(zip(names, each, strict=True)), "kind": kind} for each in new])


def _key_of(block: Block, kind: str) -> Values:
    return {"session": block.session, "kind": kind, "first": block.first}
