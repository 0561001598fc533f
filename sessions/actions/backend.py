"""What a Store holds open: one set for each event loop, since connections belong to their loop."""

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Set
from importlib import import_module
from typing import NamedTuple
from weakref import WeakSet, WeakValueDictionary

from msgspec import Struct

from sessions import tokens
from sessions.actions.erasure.reporting import OnErase
from sessions.actions.last_requests import LastRequests
from sessions.compression.settings import Compression
from sessions.context.render import Renderer
from sessions.encryption.settings import Encryption
from sessions.messages.formats import FORMATS, Format
from sessions.recall.embedders import Embedder
from sessions.recall.settings import Memory
from sessions.storage import schema, search_index
from sessions.storage.borrowed import Borrowed
from sessions.storage.cache import Cache
from sessions.storage.database import Database, Pooled
from sessions.storage.index_cache import IndexCache
from sessions.storage.live.hub import Hub
from sessions.storage.live.keeper import Keeper
from sessions.storage.location import Location
from sessions.storage.sealing.keyring import Keyring
from sessions.storage.session_log import SessionLog
from sessions.storage.writer.queue import Writer
from sessions.tokens.learned import Bill

CLOSING_GRACE = 5  # seconds for background compressions to finish


class Backend:
    """A database's connections, with the writer and the caches that go with them."""

    has_search = False

    def __init__(
        self, database: Database, embedder: Embedder | None, on_erase: OnErase | None
    ) -> None:
        self.on_erase = on_erase
        self.database, self.writer, self.embedder = database, Writer(database), embedder
        self.cache, self.index_cache = Cache(), IndexCache()
        self.indexing: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self.compressing: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self.background: dict[Hashable, asyncio.Task[None]] = {}
        self.last_requests = LastRequests()
        self.keeper = Keeper(database)
        self.hub = Hub(database) if isinstance(database, Pooled) else None
        self.is_ready = self.is_closed = False
        self.opening: asyncio.Task[None] | None = None

    def forget(self, keys: Set[int]) -> None:
        """Drop what is cached of sessions that an erasure has changed."""
        for key in keys:
            if self.hub:
                self.hub.refresh(key)
            self.cache.forget(key)
            self.last_requests.forget(key)
        self.index_cache.forget(keys)

    @classmethod
    async def load_search(cls) -> None:
        """Search needs NumPy, whose import would stall the event loop."""
        if not cls.has_search:
            await asyncio.to_thread(import_module, "sessions.actions.memory.choosing")
            cls.has_search = True

    async def stop_live(self) -> None:
        self.is_closed = True
        await self.keeper.close()
        if self.hub:
            await self.hub.close()

    async def finish_background(self) -> None:
        """Nothing is lost by cancelling a compression or an embedding: it is started again."""
        if others := {*self.background.values()} - {asyncio.current_task()}:
            _, unfinished = await asyncio.wait(others, timeout=CLOSING_GRACE)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)


class Access(Struct, frozen=True):
    """What one call on a session works with."""

    backend: Backend
    log: SessionLog
    namespace: str
    format: Format
    renderers: dict[str, Renderer]
    compression: Compression | None
    memory: Memory | None  # None if the application has not said
    user_id: str | None
    agent_id: str | None
    bill: Bill | None = None  # that of the request being prepared, if there is one

    @property
    def renderer(self) -> Renderer:
        return self.renderers[self.format.name]

    @property
    def draws_on_others(self) -> bool:
        """Whether its memory reaches its owner's other sessions."""
        memory = self.memory
        return bool(memory and memory.enabled and memory.scope == "user" and self.user_id)


class _Open(NamedTuple):
    backend: Backend
    database: Pooled
    closing: AsyncGenerator[None, None]


class Backends:
    """Opens a Store's backends as they are needed, and closes each when its loop ends."""

    def __init__(
        self,
        location: Location,
        counter: tokens.Counter,
        embedder: Embedder | None,
        encryption: Encryption | None,
        *,
        migrate: bool,
        on_erase: OnErase | None,
    ) -> None:
        self._on_erase = on_erase
        self._embedder, self.keyring = embedder, Keyring(encryption, location.timeout)
        self.location, self._counter, self._migrate = location, counter, migrate
        self.renderers = {name: Renderer(format, counter) for name, format in FORMATS.items()}
        self._open: dict[asyncio.AbstractEventLoop, _Open] = {}
        _all_backends.add(self)

    async def get(self) -> Backend:
        loop = asyncio.get_running_loop()
        found = self._open.get(loop)
        if found is None:
            for ended in [each for each in list(self._open) if each.is_closed()]:
                self._open.pop(ended, None)
            _abandon(lambda other: other.is_closed())
            database = Pooled(self.location, self.keyring)
            found = self._open[loop] = _Open(
                Backend(database, self._embedder, self._on_erase), database, _closing(database)
            )
            await anext(found.closing)
        backend = found.backend
        if not backend.is_ready:
            # Callers share one attempt, so that none waits out the others' timeouts.
            if backend.opening is None or backend.opening.done():
                backend.opening = backend.database.spawn(self._open_up(backend))
            await asyncio.shield(backend.opening)
        return backend

    async def _open_up(self, backend: Backend) -> None:
        await self._make_ready(backend.database, is_own=self.location.owns_engine)
        # Where search is in use, starting up pays for its imports, and no user's request does.
        if not Backend.has_search and await search_index.is_in_use(backend.database):
            await backend.load_search()
        backend.is_ready = True

    async def borrowed(self, database: Borrowed) -> Backend:
        """Nothing is kept from one call to the next, as the application may roll back."""
        if not database.has_schema:
            database.made_schema |= await self._make_ready(database, is_own=False)
            database.has_schema = not database.made_schema
        return Backend(database, self._embedder, self._on_erase)

    async def close(self) -> None:
        """Close only this loop's backend, since another thread may be using its own."""
        loop = asyncio.get_running_loop()
        if loop in self._open:
            await self._open[loop].backend.finish_background()
        if found := self._open.pop(loop, None):
            await found.backend.stop_live()
            await found.database.close()
            await found.closing.aclose()

    async def _make_ready(self, database: Database, *, is_own: bool) -> bool:
        await tokens.load(self._counter)
        return await schema.ensure(database, migrate=self._migrate, is_own=is_own)


class Scope(NamedTuple):
    """Where a Store, or a view of one, works."""

    backends: Backends
    namespace: str = ""  # as stored
    borrowed: Borrowed | None = None

    def backend(self) -> Awaitable[Backend]:
        return self.backends.borrowed(self.borrowed) if self.borrowed else self.backends.get()


async def _closing(database: Pooled) -> AsyncGenerator[None, None]:
    """Closes the database when its loop ends or its Store is collected.

    It is an async generator because those are the only things that an event loop finalises.
    """
    _unclosed[database] = True
    try:
        yield
    finally:
        if database in _unclosed:
            await database.close(in_haste=True)
            _unclosed.pop(database, None)


_all_backends: WeakSet[Backends] = WeakSet()
# Held here so that the collector can't take a dropped Store's connections before they are closed.
_unclosed: dict[Pooled, bool] = {}
_inherited: list[object] = []  # a parent process's connections, kept so that nothing closes them


async def close_every_store() -> None:
    """Close the connections that any Store holds for this event loop."""
    for backends in list(_all_backends):
        await backends.close()


def _abandon(has_ended: Callable[[asyncio.AbstractEventLoop], bool]) -> None:
    """For loops that ended without closing their generators, as `loop.close()` alone does."""
    for database in list(_unclosed):
        if has_ended(database.loop) and _unclosed.pop(database, False):
            database.pool.abandon()


def _disown_connections() -> None:
    """A forked process must neither use its parent's connections nor close them."""
    for backends in _all_backends:
        _inherited.append(backends._open)
        backends._open = {}
    _inherited.extend(_unclosed)
    _unclosed.clear()


atexit.register(_abandon, lambda loop: not loop.is_running())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_connections)
