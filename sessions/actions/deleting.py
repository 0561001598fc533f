"""Erasing whole sessions."""

from functools import partial

from sessions.actions.backend import Backend
from sessions.actions.redacting import Eraser, erase
from sessions.errors import SessionHasForks, SessionNotFound
from sessions.storage import catalog, statements
from sessions.storage.catalog import LARGEST
from sessions.storage.driver import Driver, Work
from sessions.storage.tables import escape

_PRUNED_AT_ONCE = 200  # sessions to a transaction, so that other writers get their turn


async def delete_session(backend: Backend, namespace: str, name: str, *, forks: bool) -> None:
    async def choose(db: Driver) -> list[int]:
        info = await catalog.find(db, namespace, name)
        if info is None:
            raise SessionNotFound(name)
        family = await _with_forks(db, [info._key])
        if len(family) > 1 and not forks:
            raise SessionHasForks(
                f"Session {name!r} has {len(family) - 1} forks, which share its messages. Nothing "
                "was deleted. Delete them first, or pass forks=True."
            )
        return family

    await erase(backend, [partial(_delete, choose)])


async def delete_user(backend: Backend, namespace: str, user_id: str) -> int:
    async def choose(db: Driver) -> list[int]:
        asked = {"namespace": namespace, "user_id": escape(user_id)}
        family: dict[int, None] = {}
        while True:  # until all are locked, one of them may gain a rollover
            owned = await db.run(statements.ids_of_user, [asked])
            if not (new := [key for (key,) in owned if key not in family]):
                return list(family)
            family.update(dict.fromkeys(await _with_forks(db, new)))

    return await erase(backend, [partial(_delete, choose)])


async def prune(backend: Backend, namespace: str, before: int) -> int:
    async def choose(keys: list[int], db: Driver) -> list[int]:
        chosen: dict[int, None] = {}
        for key in keys:
            own = [{"session": key}]
            await db.run(statements.lock, own)
            is_idle = any(at < before for (at,) in await db.run(statements.active_at, own))
            heirs = [*await db.run(statements.forks, own), *await db.run(statements.rollovers, own)]
            if is_idle and all(heir in chosen for heir, _ in heirs):
                chosen[key] = None
        return list(chosen)

    # Newest first, so that a fork goes before the session that it needs.
    found = await backend.database.run(
        statements.idle_ids, [{"namespace": namespace, "before": before}]
    )
    idle = [key for (key,) in found]
    groups = (idle[at : at + _PRUNED_AT_ONCE] for at in range(0, len(idle), _PRUNED_AT_ONCE))
    return await erase(backend, [partial(_delete, partial(choose, keys)) for keys in groups])


async def _with_forks(db: Driver, keys: list[int]) -> list[int]:
    """Each is locked before its forks are looked up, so that it gains no more."""
    family: dict[int, None] = {}
    while keys:
        family.update(dict.fromkeys(keys))
        own = [{"session": key} for key in sorted(keys)]
        await db.run(statements.lock, own)
        keys = [key for key, _ in await db.run(statements.forks, own) if key not in family]
    return list(family)


async def _delete(choose: Work[list[int]], eraser: Eraser) -> None:
    db = eraser.db
    eraser.deleted = set(await choose(db))
    if own := [{"session": key, "first": 0, "last": LARGEST} for key in eraser.deleted]:
        for key, _ in await db.run(statements.rollovers, own):
            if key not in eraser.deleted:
                await eraser.clear_rollover(key)
        for statement in (
            statements.begin_erasing,
            statements.drop_events,
            statements.drop_annotations,
            statements.drop_session,
        ):
            await db.run(statement, own)
