"""Taking deleted sessions out of the tables, as far as their forks and rollovers allow."""

from collections import defaultdict
from graphlib import TopologicalSorter

from sessions.actions.erasure import purging, unindexing
from sessions.actions.erasure.eraser import Eraser
from sessions.storage import erasure_statements as sql
from sessions.storage.erasure_statements import Deleted, Relation, Relative


async def remove(eraser: Eraser, sessions: list[Relative], how: Deleted) -> None:
    """Delete these sessions, which are locked. What an heir still needs of one stays, hidden."""
    if not sessions:
        return
    eraser.deleted += sum(not session.deleted for session in sessions)
    hidden = await _with_hidden_ancestors(eraser, sessions)
    heirs = await eraser.run(sql.heirs, hidden)
    if survivors := [heir for heir in heirs if heir.id not in hidden]:
        # These are worked out from events that are about to go.
        await eraser.ensure_sources([*hidden.values(), *(h for h in survivors if h.rolled_from)])
    heads, forked = _still_needed(hidden, heirs)

    if how is Deleted.WHOLLY:
        keys = {session.id for session in sessions}
        await _empty(eraser, [h.id for h in heirs if h.rolled_from in keys and h.id not in keys])
    for source in await eraser.sources(sql.made_from_session, [{"session": k} for k in hidden]):
        is_lost = source.last > heads.get(source.session, 0)
        is_carried = source.relation in (Relation.CARRIED, Relation.CARRIED_SYSTEM)
        stays = source.holder not in hidden or source.seq <= heads.get(source.holder, 0)
        if is_lost and stays and not is_carried:  # such as another chat's quotation of this one
            eraser.condemn_holder(source)
    await eraser.erase_condemned()

    cuts = [{"session": key, "new_head": heads.get(key, 0)} for key in hidden]
    for statement in (*sql.drop_after, sql.shorten):
        await eraser.db.run(statement, cuts)
    await unindexing.shorten(eraser.db, {key: heads.get(key, 0) for key in hidden})
    # Their ids are free again, as `escape` never gives such a name.
    unnamed = [{"session": s.id, "how": how, "new_name": f"\\-{s.id}"} for s in sessions]
    await eraser.db.run(sql.hide, unnamed)
    await eraser.run(sql.drop_state, hidden.keys() - forked)
    for statement in (sql.drop_sources, sql.detach):
        await eraser.run(statement, hidden.keys() - heads.keys())
    await eraser.end_erasing(list(hidden))
    await purging.purge(eraser.database, hidden, eraser.db)


async def _with_hidden_ancestors(eraser: Eraser, sessions: list[Relative]) -> dict[int, Relative]:
    """Those that were deleted earlier may have been kept for these alone."""
    hidden: dict[int, Relative] = {}
    while sessions:
        hidden.update({session.id: session for session in sessions})
        parents = {session.parent for session in sessions if session.parent} - hidden.keys()
        # A live parent is locked too, or its own deletion could miss this one and keep too much.
        sessions = [parent for parent in await eraser.lock(parents) if parent.deleted]
    return hidden


def _still_needed(
    hidden: dict[int, Relative], heirs: list[Relative]
) -> tuple[dict[int, int], set[int]]:
    """For each that still has an heir, the last seq that a fork shows. Also those with a fork."""
    heirs_of = defaultdict(list)
    for heir in heirs:
        heirs_of[heir.parent].append(heir)
    youngest_first = TopologicalSorter(
        {key: [heir.id for heir in heirs_of[key] if heir.id in hidden] for key in hidden}
    )
    heads: dict[int, int] = {}
    forked: set[int] = set()
    for key in youngest_first.static_order():
        left = [heir for heir in heirs_of[key] if heir.id not in hidden or heir.id in heads]
        forks = [h for h in left if h.forked_from and (h.id not in hidden or h.id in forked)]
        if left:
            heads[key] = max((min(f.source_seq, heads.get(f.id, f.head)) for f in forks), default=0)
        if forks:
            forked.add(key)
    return heads, forked


async def _empty(eraser: Eraser, rollovers: list[int]) -> None:
    """Erase all that these carried over, but for system messages."""
    for source in await eraser.sources(sql.sources_of_session, [{"session": k} for k in rollovers]):
        if source.relation == Relation.CARRIED:
            eraser.condemn_holder(source)
