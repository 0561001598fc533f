"""Locking the sessions that an erasure reaches, and reading how they are related."""

from collections.abc import Iterable
from graphlib import TopologicalSorter
from itertools import starmap

from sessions.actions.erasure import sources
from sessions.storage import erasure_statements as sql
from sessions.storage.clauses import Statement
from sessions.storage.driver import Driver
from sessions.storage.erasure_statements import Relative
from sessions.storage.expressions import listed
from sessions.storage.settling import settle


class Family:
    """For one transaction."""

    def __init__(self, db: Driver) -> None:
        self._db = db
        self._locked: set[int] = set()
        self._sharers: dict[int, Relative] = {}
        self._heirs: dict[int, list[Relative]] = {}  # of each sharer
        self._shared_from: dict[int, int] = {}  # the lowest seq for which its forks were locked

    async def run(self, statement: Statement, keys: Iterable[int], **values: int) -> list[Relative]:
        """Run a statement once for each session. Any rows that it gives describe sessions."""
        batch = [{"session": key, **values} for key in keys]
        return list(starmap(Relative, await self._db.run(statement, batch)))

    async def lock(self, keys: Iterable[int]) -> list[Relative]:
        locked = await self.run(sql.lock, sorted(keys))
        if new := {session.id for session in locked} - self._locked:
            self._locked |= new
            await settle(self._db)  # what was done under these locks may lie on any shard
        return locked

    async def heirs(self, keys: Iterable[int]) -> list[Relative]:
        """Their forks and rollovers. Lock them first, so that they gain no more."""
        found = await self._db.run(sql.heirs, [{"keys": some}]) if (some := listed(keys)) else ()
        return list(starmap(Relative, found))

    async def ensure_sources(self, sessions: Iterable[Relative]) -> None:
        """Sessions from before sources were recorded get them when an erasure first needs them."""
        for session in await self.lock(each.id for each in sessions if not each.has_sources):
            if not session.has_sources:
                await sources.record_stored(self._db, session.id, session.plain_through)

    async def lock_sharers(self, owner: int, seq: int) -> None:
        """Lock the session, and every fork that inherits its events from `seq` on."""
        keys = [owner]
        while keys := [key for key in keys if seq < self._shared_from.get(key, seq + 1)]:
            await self._add_sharers([key for key in keys if key not in self._heirs])
            self._shared_from.update(dict.fromkeys(keys, seq))
            heirs = (heir for key in keys for heir in self._heirs[key])
            keys = [heir.id for heir in heirs if heir.forked_from and heir.source_seq >= seq]

    def sharers_oldest_first(self) -> list[Relative]:
        """All that `lock_sharers` has locked, each after the one that it was forked from."""
        parents = {key: {each.forked_from} for key, each in self._sharers.items()}
        order = TopologicalSorter[int | None](parents).static_order()
        return [self._sharers[key] for key in order if key in self._sharers]

    async def _add_sharers(self, keys: list[int]) -> None:
        locked, heirs = await self.lock(keys), await self.heirs(keys)
        self._sharers.update({session.id: session for session in locked})
        self._heirs.update({key: [] for key in keys})
        for heir in heirs:
            self._heirs[heir.forked_from or heir.rolled_from or 0].append(heir)
        await self.ensure_sources([*locked, *(heir for heir in heirs if heir.rolled_from)])
