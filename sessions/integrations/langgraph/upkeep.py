"""Deleting some of a thread's checkpoints, and copying threads."""

from collections.abc import Callable, Iterable

from sessions import Session
from sessions.integrations.langgraph import records
from sessions.integrations.langgraph.records import Record


async def delete_checkpoints(
    session: Session, choose: Callable[[list[Record]], Iterable[Record]]
) -> None:
    """Delete the chosen, but none from which a remaining one's `DeltaChannel` is replayed."""
    every = {record.name: record async for record in records.newest_first(session, None)}
    doomed = {record.name for record in choose(list(every.values()))}
    for record in every.values():  # newest first, so each one that is spared spares its own parent
        if record.name not in doomed and record.parent and record.delta_channels:
            doomed.discard(records.checkpoint_name(record.namespace, record.parent))
    names = [each for name in doomed for each in (name, *every[name].writes)]
    unused = {each for name in doomed for each in every[name].large_values}
    unused -= {each for name in every.keys() - doomed for each in every[name].large_values}
    if names:
        await session.put_entries(dict.fromkeys([*names, *unused]))


def all_but_latest(newest_first: list[Record]) -> list[Record]:
    latest = {record.namespace: record.name for record in reversed(newest_first)}
    return [record for record in newest_first if latest[record.namespace] != record.name]


async def copy_thread(source: Session, target: str) -> None:
    """A fork has the same seqs, so the references in the checkpoints hold for it too."""
    entries = await source.entries(records.PREFIX)  # first, so that the fork has all that they name
    await (await source.fork(id=target)).put_entries(entries)
