"""Taking deleted sessions out of the tables, as far as their forks and rollovers allow.

A deleted session is *hidden*: no call finds it. Its row stays while it has an heir, to pass
erasures on, and so do the events that a fork shows.
"""

from collections import defaultdict
from graphlib import TopologicalSorter
from typing import NamedTuple

from sessions.actions.erasure import purging, unindexing
from sessions.actions.erasure.eraser import Eraser
from sessions.actions.erasure.family import Family
from sessions.storage import entries, names
from sessions.storage import erasure_statements as sql
from sessions.storage.erasure_statements import Deleted, Relation, Relative
from sessions.storage.expressions import listed


class _Need(NamedTuple):
    """What live sessions need of a hidden one."""

    row: bool  # one of them descends from it
    state: bool  # one does so by forks alone, and so starts from its state
    through: int  # the last event that one of them shows


async def remove(eraser: Eraser, sessions: list[Relative], how: Deleted) -> None:
    """Delete these sessions, which are locked."""
    if not sessions:
        return
    family = eraser.family
    eraser.deleted += [session for session in sessions if not session.deleted]
    hidden, heirs = await _with_hidden_relatives(family, sessions)
    if survivors := [heir for heir in heirs if heir.id not in hidden]:
        # These are worked out from events that are about to go.
        await family.ensure_sources([*hidden.values(), *(h for h in survivors if h.rolled_from)])
    needs = _needs(hidden, heirs)
    heads = {key: need.through for key, need in needs.items()}

    if how is Deleted.WHOLLY:
        keys = {session.id for session in sessions}
        rollovers = [h.id for h in heirs if h.rolled_from in keys and h.id not in keys]
        await _condemn_carried(eraser, rollovers)
    await _condemn_quotations(eraser, heads)
    await eraser.erase_condemned()

    cuts = [{"session": key, "new_head": head} for key, head in heads.items()]
    for statement in (*sql.drop_after, sql.shorten):
        await eraser.db.run(statement, cuts)
    await unindexing.shorten(eraser.db, heads)
    await eraser.db.run(sql.hide, sql.hiding([session.id for session in sessions], how))
    await names.release(eraser.db, sessions)
    await family.run(entries.drop_all, hidden)
    await family.run(sql.drop_state, [key for key, need in needs.items() if not need.state])
    if unneeded := [key for key, need in needs.items() if not need.row]:
        await eraser.db.run(sql.drop_sources, [{"keys": listed(unneeded)}])
        await family.run(sql.detach, unneeded)
    await eraser.end_erasing(list(hidden))
    await purging.purge(eraser.database, hidden, eraser.db)


async def _with_hidden_relatives(
    family: Family, sessions: list[Relative]
) -> tuple[dict[int, Relative], list[Relative]]:
    """These, with the hidden sessions joined to them, and the heirs of them all."""
    hidden: dict[int, Relative] = {}
    heirs: list[Relative] = []
    while sessions:
        hidden.update({session.id: session for session in sessions})
        heirs += (found := await family.heirs(session.id for session in sessions))
        # A live parent is locked too, or its own deletion could miss this one and keep too much.
        joined = {s.parent for s in sessions if s.parent} | {h.id for h in found if h.deleted}
        sessions = [each for each in await family.lock(joined - hidden.keys()) if each.deleted]
    return hidden, heirs


def _needs(hidden: dict[int, Relative], heirs: list[Relative]) -> dict[int, _Need]:
    heirs_of = defaultdict(list)
    for heir in heirs:
        heirs_of[heir.parent].append(heir)
    youngest_first = TopologicalSorter(
        {key: [heir.id for heir in heirs_of[key] if heir.id in hidden] for key in hidden}
    )
    needs: dict[int, _Need] = {}
    for key in youngest_first.static_order():
        # A live heir needs all of itself.
        theirs = [
            (heir, needs.get(heir.id, _Need(True, True, heir.head))) for heir in heirs_of[key]
        ]
        forks = [(heir, need) for heir, need in theirs if heir.forked_from]
        needs[key] = _Need(
            row=any(need.row for _, need in theirs),
            state=any(need.state for _, need in forks),
            through=max((min(fork.source_seq, need.through) for fork, need in forks), default=0),
        )
    return needs


async def _condemn_carried(eraser: Eraser, rollovers: list[int]) -> None:
    """All that these carried over, but for system messages."""
    for source in await eraser.sources(sql.sources_of_session, [{"session": k} for k in rollovers]):
        if source.relation == Relation.CARRIED:
            eraser.condemn_holder(source)


async def _condemn_quotations(eraser: Eraser, heads: dict[int, int]) -> None:
    """Whatever would go on holding the events past these heads, other than as a rollover's own."""
    for source in await eraser.sources(sql.made_from_session, [{"session": k} for k in heads]):
        source_goes = source.last > heads[source.session]
        holder_stays = source.seq <= heads.get(source.holder, source.seq)
        is_carried = source.relation in (Relation.CARRIED, Relation.CARRIED_SYSTEM)
        if source_goes and holder_stays and not is_carried:
            eraser.condemn_holder(source)
