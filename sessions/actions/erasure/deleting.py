"""Choosing the sessions that a deletion takes."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from sessions.actions.backend import Access, Scope
from sessions.actions.erasure.eraser import Eraser
from sessions.actions.erasure.removing import remove
from sessions.actions.erasure.running import erase
from sessions.errors import Busy, InvalidArgument, SessionHasForks, SessionNotFound
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import dump
from sessions.messages.message import micros_of
from sessions.storage import catalog
from sessions.storage import erasure_statements as sql
from sessions.storage.erasure_statements import Deleted, Relative
from sessions.storage.sealing import key_table
from sessions.storage.sealing.columns import DERIVED
from sessions.storage.settling import settle
from sessions.storage.tables import escape

Forks = bool | Literal["keep"]

_PRUNED_AT_ONCE = 200  # sessions to a transaction, so that other writers get their turn


async def delete_session(scope: Scope, name: str, forks: Forks) -> None:
    if forks not in (False, True, "keep"):
        raise InvalidArgument(f'forks must be False, True or "keep", not {forks!r}.')

    async def erasure(eraser: Eraser) -> None:
        eraser.db.vault.opens_metadata = False
        info = await catalog.find(eraser.db, scope.namespace, name)
        locked = await eraser.family.lock([info._key] if info else [])
        if not locked or locked[0].deleted:
            raise SessionNotFound(name)
        if forks == "keep":
            await remove(eraser, locked, Deleted.KEEPING)
            return
        if not forks and (heirs := await _heirs_showing(eraser, [locked[0].id])):
            raise SessionHasForks(
                f"Session {name!r} has {len(heirs)} forks or rollovers, which show its messages. "
                'Nothing was deleted. Pass forks="keep" to leave them whole, or forks=True to '
                "delete the forks too and erase what the rollovers carried over."
            )
        await remove(eraser, await _with_forks(eraser, locked), Deleted.WHOLLY)

    await erase(await scope.backend(), "delete_session", (scope.namespace, name), [erasure])


async def clear(access: Access) -> None:
    """Delete the session as `forks="keep"` does, and start an empty one in its place."""
    record = access.log.record

    async def erasure(eraser: Eraser) -> None:
        locked = await eraser.family.lock([record.key])
        info = await catalog.describe(eraser.db, record.key, record.name)
        first_state = await access.log.on(eraser.db).state(Snapshot())
        await eraser.db.vault.key_to_write(record.key, adopts=False)  # or it would start plain
        eraser.db.vault.kept_keys.add(locked[0].data_key)
        await remove(eraser, locked, Deleted.KEEPING)
        await catalog.add(
            eraser.db,
            access.namespace,
            info.id,
            user_id=info.user_id,
            agent_id=info.agent_id,
            format=info.format,
            metadata=dump({k: v for k, v in info.metadata.items() if k != DERIVED}),
            state=dump(first_state),
            beginning={
                "created_at": micros_of("created_at", info.created_at),
                "erasures": info.erasures + 1,
                "cleared_from": info._first_key,
            },
        )

    await erase(access.backend, "clear", record.key, [erasure])


async def delete_user(scope: Scope, user_id: str) -> int:
    asked = [{"namespace": scope.namespace, "user_id": escape(user_id)}]

    async def lock_all(eraser: Eraser, owned: dict[int, Relative]) -> None:
        await settle(eraser.db)
        while new := {key for (key,) in await eraser.db.run(sql.ids_of_user, asked)} - owned.keys():
            # Until all are locked, any of them may gain a fork or a rollover.
            owned.update({session.id: session for session in await eraser.family.lock(new)})

    async def erasure(eraser: Eraser) -> None:
        owned: dict[int, Relative] = {}
        eraser.user = scope.namespace, user_id
        await lock_all(eraser, owned)
        # This waits for whoever is adding a session under the key, so look for those afterwards.
        keys = await key_table.drop_of_owner(eraser.db, catalog.owner_of(scope.namespace, user_id))
        if keys:
            eraser.destroyed_a_key = True
            await lock_all(eraser, owned)
        if scope.borrowed and await eraser.db.misses_newer_commits():
            committed = await (await scope.backends.get()).database.run(sql.ids_of_user, asked)
            if {key for (key,) in committed} - owned.keys() - scope.borrowed.erased:
                raise Busy(
                    "This user has a session that began after your transaction did, so it can't "
                    "be reached from there. Nothing was deleted. Retry in a new transaction."
                )
        await remove(eraser, list(owned.values()), Deleted.WHOLLY)
        eraser.db.vault.keyring.forget(keys)

    return await erase(
        await scope.backend(), "delete_user", (scope.namespace, "user", user_id), [erasure]
    )


async def prune(scope: Scope, before: int) -> int:
    async def erasure(keys: list[int], eraser: Eraser) -> None:
        locked = {session.id: session for session in await eraser.family.lock(keys)}
        heirs = await _heirs_showing(eraser, locked)
        chosen: dict[int, Relative] = {}
        for session in filter(None, map(locked.get, keys)):
            is_needed = any(h.parent == session.id and h.id not in chosen for h in heirs)
            if session.active_at < before and not is_needed:
                chosen[session.id] = session
        await remove(eraser, list(chosen.values()), Deleted.WHOLLY)

    backend = await scope.backend()
    # Newest first, so that a fork goes before the session that it needs.
    asked = [{"namespace": scope.namespace, "before": before}]
    idle = [key for (key,) in await backend.database.run(sql.idle_ids, asked)]
    groups = (idle[at : at + _PRUNED_AT_ONCE] for at in range(0, len(idle), _PRUNED_AT_ONCE))
    return await erase(
        backend, "prune", scope.namespace, [partial(erasure, keys) for keys in groups]
    )


async def _heirs_showing(eraser: Eraser, keys: Iterable[int]) -> list[Relative]:
    """The forks and rollovers that show these sessions' text, or pass it on to one that does."""
    return [heir for heir in await eraser.family.heirs(keys) if heir.deleted != Deleted.WHOLLY]


async def _with_forks(eraser: Eraser, locked: list[Relative]) -> list[Relative]:
    """Each is locked before its forks are looked up, so that it gains no more."""
    family: list[Relative] = []
    while locked:
        family += locked
        heirs = await eraser.family.heirs([session.id for session in locked])
        locked = await eraser.family.lock(heir.id for heir in heirs if heir.forked_from)
    return family
