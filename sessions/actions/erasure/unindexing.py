"""Taking erased messages out of the search index, in the erasure's own transaction."""

from collections.abc import Collection

from sessions.storage import erasure_statements as sql
from sessions.storage import search_index
from sessions.storage.driver import Driver, Runner
from sessions.storage.search_index import WORDS, Block


async def remove(db: Driver, session: int, seqs: Collection[int]) -> None:
    """The other messages of their blocks keep their terms and vectors."""
    for kind, block in await _holding(db, session, min(seqs), max(seqs)):
        if gone := [seq for seq in seqs if block.first <= seq <= block.last]:
            await _rewrite(db, kind, block, gone, block.last)


async def shorten(db: Driver, heads: dict[int, int]) -> None:
    """For deleted sessions, each with the last seq that a fork still shows, or 0."""
    await search_index.drop_after(db, heads)
    for session, head in heads.items():
        for kind, block in await _holding(db, session, head + 1, head) if head else ():
            await _rewrite(db, kind, block, range(head + 1, block.last + 1), head)


async def _holding(db: Driver, session: int, first: int, last: int) -> list[tuple[str, Block]]:
    """Without the key they can't be rewritten, so they are dropped, and made again when needed."""
    if await db.vault.can_open(session):
        return await search_index.holding(db, session, first, last)
    await db.run(sql.drop_index_between, [{"session": session, "first": first, "last": last}])
    return []


async def _rewrite(db: Runner, kind: str, block: Block, gone: Collection[int], last: int) -> None:
    from sessions.recall import vectors, words  # only now is NumPy needed

    data = (words if kind == WORDS else vectors).joined([block.data or b""], gone)
    await search_index.replace(
        db, kind, [block], [Block.of(block.session, kind, block.first, last, data)]
    )
