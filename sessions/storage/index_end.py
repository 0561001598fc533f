"""The end of one session's index by words, which changes with every turn."""

from typing import NamedTuple

from sqlalchemy import ClauseElement, func, select

from sessions.log.rows import Row
from sessions.storage import search_index, searched
from sessions.storage.clauses import Statement, constant, int_param
from sessions.storage.driver import Read, Runner
from sessions.storage.index_cache import IndexCache
from sessions.storage.search_index import OF_SESSION, WORDS, Block, i
from sessions.storage.searched import Version
from sessions.storage.tables import events

_NEWEST = 64  # the most events that are read along with the index, if it lacks them


class IndexEnd(NamedTuple):
    key: int
    blocks: list[Block]  # all of the session's, without their data
    events: list[Row]  # past the last of them, oldest first
    version: Version | None  # the session's, before those events were read


@Statement
def _blocks_after() -> ClauseElement:
    return search_index.blocks(with_data=True).where(OF_SESSION, i.last_seq > int_param("after"))


@Statement
def _unindexed() -> ClauseElement:
    end = select(func.coalesce(func.max(i.last_seq), constant(0))).where(OF_SESSION)
    return searched.versioned_events().where(events.c.seq > end.scalar_subquery())


def reads(cache: IndexCache, key: int, last: int) -> list[Read]:
    """What `read` will ask for, to search the session's events up to `last`."""
    own = {"session": key, "kind": WORDS}
    return [
        (search_index.listing[False], own),
        (_blocks_after, {**own, "after": cache.get(("read through", key), 0)}),
        (_unindexed, {**own, "first": last - _NEWEST, "last": last}),
    ]


async def read(db: Runner, cache: IndexCache, key: int, last: int) -> IndexEnd:
    """It takes one round trip, in which the blocks that are new to this process are cached."""
    listed, new, found = await db.run_together(reads(cache, key, last))
    for block in map(Block._make, new):
        cache.put(block.stamp, block.data, block.size, [key])
    blocks = list(map(Block._make, listed))
    cache.put(("read through", key), max([block.last for block in blocks], default=0), 0, [key])
    events, versions = searched.by_session(found)
    return IndexEnd(key, blocks, events.get(key, []), versions.get(key))
