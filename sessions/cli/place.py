"""The database that a command works on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import sessions
from sessions.cli.keys import from_environment


class Place(NamedTuple):
    db: str
    namespaces: list[str] | None = None  # nested, outermost first
    embedder: str | None = None  # a model for `LocalEmbedder`

    @asynccontextmanager
    async def store(self, *, create: bool = False) -> AsyncIterator["sessions.Store"]:
        embedder = sessions.LocalEmbedder(self.embedder) if self.embedder else None
        async with sessions.Store(
            self.db, migrate=create, embedder=embedder, encryption=from_environment()
        ) as store:
            for namespace in self.namespaces or ():
                store = store.scoped(namespace)
            yield store

    @asynccontextmanager
    async def session(
        self, id: str, compression: "sessions.Compression | None" = None
    ) -> AsyncIterator["sessions.Session"]:
        async with self.store() as store:
            yield await store.session(id, compression=compression)


async def covered(
    store: "sessions.Store", all_namespaces: bool
) -> list[tuple[str, "sessions.Store"]]:
    """The store and, if asked, all its tenants, each with the prefix that names its sessions."""
    stores = [("", store)]
    for name in await store.namespaces() if all_namespaces else ():
        below = await covered(store.scoped(name), all_namespaces)
        stores += [(f"{name}/{prefix}", view) for prefix, view in below]
    return stores
