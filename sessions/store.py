"""The Store: a database of sessions."""

import copy
import os
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Literal, Self, cast

from sqlalchemy import URL
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from sessions import tokens
from sessions.actions import encrypting, listing, opening, recalling, usage
from sessions.actions.backend import Backends, Scope
from sessions.actions.erasure import deleting, purging
from sessions.actions.erasure.reporting import OnErase, check_callback
from sessions.actions.listing import Stats
from sessions.actions.search.reach import owner_of
from sessions.actions.usage import Usage
from sessions.compression.settings import Compression, check_compression
from sessions.encryption.settings import Encryption, check_encryption
from sessions.errors import InvalidArgument, LimitExceeded, SessionExists, SessionNotFound
from sessions.limits import MAX_NAME_CHARS, check_count, check_name, check_seconds
from sessions.messages import get_format
from sessions.messages.codec import encode_object
from sessions.messages.hit import Hit
from sessions.messages.message import micros_of, micros_since
from sessions.messages.parts import FormatName
from sessions.metrics import measured
from sessions.recall.embedders import Embedder, check_embedder
from sessions.recall.settings import Memory, check_memory
from sessions.session import Session
from sessions.storage import catalog
from sessions.storage.borrowed import Borrowed
from sessions.storage.catalog import LARGEST, UNSET, SessionInfo, Unset
from sessions.storage.citus import distributing
from sessions.storage.citus.distributing import Distribution
from sessions.storage.database import Pooled
from sessions.storage.location import Location
from sessions.storage.sealing.columns import Unreadable
from sessions.storage.tables import REVISION, escape

# Importing and exporting load on first use, since they would add a fifth to every cold start.
if TYPE_CHECKING:
    from sessions.actions.transfer import Archive
    from sessions.importing.history import History
    from sessions.importing.storing import Imported


@measured
class Store:
    """Sessions in a SQLite file or a PostgreSQL database. It connects on first use.

    `pool_size` bounds the connections of each event loop, and `timeout` the seconds that a call
    waits for a lock, a connection or room in the write queue. `scrub=False` leaves it to you to
    call `scrub()` after erasures.
    """

    def __init__(
        self,
        target: str | os.PathLike[str] | URL | AsyncEngine,
        *,
        compression: Compression | None = None,
        memory: Memory | None = None,
        embedder: Embedder | None = None,
        encryption: Encryption | None = None,
        counter: tokens.Counter | None = None,
        migrate: bool = True,
        pool_size: int = 10,
        timeout: float = 30,
        scrub: bool = True,
        on_erase: OnErase | None = None,
    ) -> None:
        location = Location(
            target,
            create=migrate,
            pool_size=check_count("pool_size", pool_size, least=1),
            timeout=check_seconds("timeout", timeout),
            scrubs=scrub,
        )
        counter, embedder = tokens.counter_or_default(counter), check_embedder(embedder)
        self._scope = Scope(
            Backends(
                location,
                counter,
                embedder,
                check_encryption(encryption),
                migrate=migrate,
                on_erase=check_callback(on_erase),
            )
        )
        self._compression, self._memory = check_compression(compression), check_memory(memory)
        self._is_view = False

    async def __aenter__(self) -> Self:
        try:
            await self._scope.backend()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"Store({str(self._scope.backends.location)!r})"

    @property
    def compression(self) -> Compression | None:
        """As it was given."""
        return self._compression

    @property
    def memory(self) -> Memory | None:
        """As it was given."""
        return self._memory

    async def close(self) -> None:
        """Finish what is under way and release the connections. A later call opens new ones.

        A view owns no connections, so closing one does nothing.
        """
        if not self._is_view:
            await self._scope.backends.close()

    async def new_session(
        self,
        id: str | None = None,
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        state: dict[str, Any] | None = None,
        format: FormatName = "openai",
        compression: Compression | None = None,
        memory: Memory | None = None,
        created_at: datetime | None = None,
    ) -> Session:
        """Start a session, under a random id if none is given. `created_at` backdates it."""
        name = opening.new_id(id)
        compression = check_compression(compression) or self._compression
        memory = check_memory(memory) or self._memory
        columns: dict[str, Any] = {
            "user_id": _optional_name("user_id", user_id),
            "agent_id": _optional_name("agent_id", agent_id),
            "format": get_format(format).name,
            "metadata": "{}" if metadata is None else encode_object(metadata, "metadata")[0],
            "state": "{}" if state is None else encode_object(state, "The state")[0],
            "created_at": None if created_at is None else micros_of("created_at", created_at),
        }
        backend, namespace = await self._scope.backend(), self._scope.namespace
        info = await backend.database.transaction(
            lambda db: catalog.add(db, namespace, name, **columns),
            (namespace, name),
            [catalog.owner_of(namespace, user_id)],
        )
        backend.cache.remember(info._key, catalog.empty_log(info))
        backend.cache.note_name(namespace, record := catalog.root(info._key, name))
        return Session(self._scope, info, record, format, compression, memory)

    async def session(
        self,
        id: str,
        *,
        create: bool = False,
        user_id: str | Unset | None = UNSET,
        agent_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        state: dict[str, Any] | None = None,
        format: FormatName | None = None,
        compression: Compression | None = None,
        memory: Memory | None = None,
    ) -> Session:
        """Open a session. A `user_id` that is passed, even None, must be its owner's.

        `agent_id`, `metadata` and `state` apply only if it is created. `format`, `compression`
        and `memory` apply to this handle.
        """
        check_name("id", id)
        owner = None if user_id is UNSET else _optional_name("user_id", user_id)
        compression = check_compression(compression) or self._compression
        memory = check_memory(memory) or self._memory
        backend = await self._scope.backend()
        while not (found := await opening.find(backend, self._scope.namespace, id)) and create:
            try:
                return await self.new_session(
                    id,
                    user_id=owner,
                    agent_id=agent_id,
                    metadata=metadata,
                    state=state,
                    format=format or "openai",
                    compression=compression,
                    memory=memory,
                )
            except SessionExists:
                continue
        if not found or (user_id is not UNSET and found[0].user_id != owner):
            raise SessionNotFound(id)
        info, record = found
        # With no key at all it still opens, for `redact()`.
        if (
            isinstance(unread := cast(object, info.metadata), Unreadable)
            and backend.database.has_key
        ):
            raise unread.error
        return Session(self._scope, info, record, format or info.format, compression, memory)

    async def list_sessions(
        self,
        *,
        user_id: str | Unset | None = UNSET,
        agent_id: str | None = None,
        limit: int | None = None,
        after: SessionInfo | str | None = None,
        where: dict[str, Any] | None = None,
        preview: bool = False,
    ) -> list[SessionInfo]:
        """Last active first. `after` takes the last of a page, or its `.cursor`.

        `user_id=None` means no owner. `where` matches top-level metadata, and None a missing key.
        With `preview`, each has the start of its last message.

        A message, a state change or a label makes a session active. A rewind, a pin, a checkpoint
        or a change of metadata doesn't. A preview has up to 200 characters, and passes over system
        messages and those with no text. A cursor is only a position, and grants no access.

        Filters run in Python, not in SQL. A page takes at most four queries, and one more for each
        20,000 sessions that a filter passes over.
        """
        return await listing.list_sessions(
            self._scope,
            _owner_or_all(user_id),
            _optional_name("agent_id", agent_id),
            LARGEST if limit is None else check_count("limit", limit),
            after,
            where,
            preview,
        )

    async def stats(self) -> Stats:
        """How many sessions, forks, users and events there are, as the database counts them."""
        return await listing.stats(self._scope)

    async def usage(
        self, *, user_id: str | Unset | None = UNSET, since: datetime | timedelta | None = None
    ) -> Usage:
        """What one owner's sessions used, or everyone's, from that time on."""
        return await usage.of_store(
            self._scope, _owner_or_all(user_id), micros_since("since", since)
        )

    async def namespaces(self) -> list[str]:
        """The tenants directly below this one that hold any session, as `scoped()` takes them."""
        return await catalog.tenants((await self._scope.backend()).database, self._scope.namespace)

    async def export_user(self, user_id: str, file: str | os.PathLike[str] | IO[Any]) -> int:
        """Write all that is held of an owner as JSON Lines, and return the number of sessions.

        `import_history()` reads it back. A file at a path is replaced only by a whole export. If an
        erasure reaches the owner meanwhile, it raises `Busy`.
        """
        from sessions.actions.owners.export_file import export_user

        return await export_user(self._scope, check_name("user_id", user_id), file)

    async def import_sessions(self, archives: Iterable["Archive"]) -> list[SessionInfo]:
        """Store all of these sessions or none."""
        from sessions.actions import transfer

        return await transfer.import_sessions(self._scope, archives)

    async def import_history(
        self,
        history: "History | str | os.PathLike[str]",
        *,
        id: str | None = None,
        user_id: str | None = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> "Imported":
        """Store the conversations of another program's file, all or none, less what is there.

        `progress` is called with the bytes read so far, and how many there are.
        """
        from sessions.importing.storing import import_history

        id, user_id = _optional_name("id", id), _optional_name("user_id", user_id)
        return await import_history(self._scope, history, id, user_id, progress)

    async def check(self) -> str:
        """The schema's version. It raises unless the database answers and is up to date."""
        await self.list_sessions(user_id="-", limit=1)  # any owner: the index answers at once
        return REVISION

    async def search(
        self,
        query: str,
        *,
        user_id: str,
        agent_id: str | None = None,
        limit: int = 10,
        literal: bool = False,
    ) -> list[Hit]:
        """The best messages of all of one owner's sessions, or of those with one agent.

        `literal` finds only those that hold the words, the last of which may be unfinished.
        """
        user, agent = check_name("user_id", user_id), _optional_name("agent_id", agent_id)
        owner = owner_of(self._scope.namespace, user, agent, any_agent=agent is None)
        backend = await self._scope.backend()
        return await recalling.search_owner(backend, owner, query, limit, literal=literal)

    async def index(self, *, progress: Callable[[int, int], object] | None = None) -> int:
        """Catch the search index up, here and in the namespaces below. Returns the messages added.

        `progress` is called with the number of events that are done, and their total.
        """
        return await recalling.index(await self._scope.backend(), self._scope.namespace, progress)

    async def delete_session(self, id: str, *, forks: bool | Literal["keep"] = False) -> None:
        """Erase a session for good. By default, one with a fork or a rollover is refused.

        `forks="keep"` leaves those whole. `True` deletes the forks, and erases what the rollovers
        carried over.
        """
        await deleting.delete_session(self._scope, check_name("id", id), forks)

    async def delete_user(self, user_id: str) -> int:
        """Erase all of a user's sessions for good, and return how many there were."""
        return await deleting.delete_user(self._scope, check_name("user_id", user_id))

    async def prune(self, *, older_than: timedelta | datetime) -> int:
        """Erase idle sessions, but none that a fork or rollover still needs. Returns how many."""
        if older_than is None:
            raise InvalidArgument("older_than must be a timedelta of zero or more, or a datetime.")
        before = micros_since("older_than", older_than)
        return await deleting.prune(self._scope, before)

    async def scrub(self) -> None:
        """Rewrite a SQLite database's files without what has been erased. Writers wait meanwhile.

        Erasures clean the files by themselves, but for those made through `using()`. This also
        gives their space back. It does nothing on PostgreSQL.

        It is a VACUUM, so it needs free space of twice the file's size. It covers your own tables
        in the same file, and may renumber the rowids of those with no INTEGER PRIMARY KEY.
        """
        database = (await self._scope.backend()).database
        if not isinstance(database, Pooled):
            raise InvalidArgument("Call scrub() on the Store itself, once you have committed.")
        await purging.finish(database)
        await database.to_the_end(database.scrub(rewrites=True))

    async def encrypt(self, *, progress: Callable[[int, int], object] | None = None) -> int:
        """Encrypt what was stored in plain text, here and in the namespaces below.

        It returns how many sessions that was. It works beside other writers, and goes on where a
        stopped run ended. `progress` is called with the sessions that are done, and their total.
        """
        return await encrypting.encrypt(self._scope, progress)

    async def rotate_keys(self) -> int:
        """Wrap each data key, here and below, with the current key. Returns how many had another.

        No message is rewritten. Once it has returned, the `previous` keys aren't needed.
        """
        return await encrypting.rotate_keys(self._scope)

    async def distribute(self, *, shards: int = 32) -> Distribution:
        """Spread the tables over the workers of a Citus cluster, each in that many `shards`.

        Stop the application first. A database that is distributed already keeps its shards.
        """
        if self._is_view:
            raise InvalidArgument("Call distribute() on the Store itself: it affects every tenant.")
        shards = check_count("shards", shards, least=1)
        distributed = await distributing.dialect_after(self._scope.backends.location)
        database = (await self._scope.backend()).database
        distribution = await database.transaction(partial(distributing.distribute, shards))
        database.switch_to(distributed)
        return distribution

    def scoped(self, namespace: str) -> Self:
        """A view for one tenant: ids are unique within it, and no call reaches outside it."""
        inner = escape(check_name("namespace", namespace)).replace("/", "\\002f")
        path = f"{self._scope.namespace}/{inner}"
        if len(path.encode()) > 5 * MAX_NAME_CHARS + 1:
            raise LimitExceeded("These nested namespaces are too long together. Use shorter ones.")
        return self._view(self._scope._replace(namespace=path))

    def using(self, connection: AsyncConnection) -> Self:
        """A view that works inside the connection's transaction, and leaves the commit to you.

        A write that fails leaves your transaction usable, unless the disk is full and SQLite rolls
        all of it back. The error then says so, and the connection refuses more work until you roll
        it back too. An in-memory engine's only connection does not refuse.

        At REPEATABLE READ or SERIALIZABLE, `delete_user` also takes one of the Store's own
        connections, to look for sessions that your transaction can't see.
        """
        if not isinstance(connection, AsyncConnection):
            raise InvalidArgument(
                f"using() takes an AsyncConnection, not {type(connection).__name__}. For an ORM "
                "session, pass `await session.connection()`."
            )
        backends = self._scope.backends
        borrowed = Borrowed(connection, backends.location.timeout, backends.keyring)
        return self._view(self._scope._replace(borrowed=borrowed))

    def _view(self, scope: Scope) -> Self:
        view = copy.copy(self)
        view._scope, view._is_view = scope, True
        return view


def _optional_name(what: str, value: object) -> str | None:
    return None if value is None else check_name(what, value)


def _owner_or_all(user_id: object) -> str | Unset | None:
    return UNSET if user_id is UNSET else _optional_name("user_id", user_id)
