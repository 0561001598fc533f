"""Blocking twins of the public classes. Signatures and docstrings come from the async ones."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Generator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy.ext.asyncio import AsyncConnection

from sessions.actions.live.following import Delta
from sessions.actions.timeline import Moment
from sessions.blocking.live import Draft, iterated
from sessions.blocking.loop import run
from sessions.compression.compile_budget import compile_budget as async_compile_budget
from sessions.compression.settings import Compression
from sessions.log import events
from sessions.log.events import Event
from sessions.messages.message import Message
from sessions.messages.parts import FormatName
from sessions.recall.settings import Memory
from sessions.session import Session as AsyncSession
from sessions.store import Store as AsyncStore

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

AsyncMethod = Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]
Method = Callable[Concatenate[Any, P], T]


def _converting(method: AsyncMethod[P, T], convert: Callable[[T], R]) -> Method[P, R]:
    @wraps(method)
    def blocking(self: Any, /, *args: Any, **options: Any) -> R:
        return convert(run(method(self.aio, *args, **_with_threaded_callback(options))))

    return blocking


def _blocking(method: AsyncMethod[P, T]) -> Method[P, T]:
    return _converting(method, lambda result: result)


def _function(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    return wraps(function)(lambda *args, **options: run(function(*args, **options)))


def _takes_arguments_of(
    original: Method[P, None],
) -> Callable[[Callable[..., None]], Method[P, None]]:
    return wraps(original)


def _with_threaded_callback(options: dict[str, Any]) -> dict[str, Any]:
    """On the loop, a callback that blocks would hold up the calls of every thread."""
    if callable(on_erase := options.get("on_erase")):
        options = {**options, "on_erase": _threaded(on_erase)}
    settings = options.get("compression")
    if not isinstance(settings, Compression) or (callback := settings.on_compress) is None:
        return options
    return {**options, "compression": replace(settings, on_compress=_threaded(callback))}


def _threaded(callback: Callable[[T], object]) -> Callable[[T], Coroutine[Any, Any, None]]:
    async def threaded(given: T) -> None:
        if inspect.isawaitable(result := await asyncio.to_thread(callback, given)):
            await result

    return threaded


@dataclass(frozen=True, kw_only=True, repr=False)
class Rewind(events.Rewind):
    """A `sessions.Rewind` whose `abandoned()` blocks."""

    def abandoned(self) -> list[Message]:  # type: ignore[override]
        """The messages left behind, oldest first."""
        return run(super().abandoned())


def _rewind(event: events.Rewind) -> Rewind:
    return Rewind(**vars(event))


def _event(event: T) -> T | Rewind:
    return _rewind(event) if isinstance(event, events.Rewind) else event


def _events(found: list[Event]) -> list[Event]:
    return [_event(each) for each in found]


def _moments(found: list[Moment]) -> list[Moment]:
    return [each._replace(event=_event(each.event)) for each in found]


def _session(session: AsyncSession) -> "Session":
    return Session(session)


class Session:
    """A `sessions.Session` whose calls block. `aio` is the async handle beneath it."""

    def __init__(self, aio: AsyncSession) -> None:
        self.aio = aio

    def __repr__(self) -> str:
        return f"blocking.{self.aio!r}"

    @property
    def id(self) -> str:
        return self.aio.id

    @property
    def user_id(self) -> str | None:
        return self.aio.user_id

    @property
    def agent_id(self) -> str | None:
        return self.aio.agent_id

    @property
    def format(self) -> FormatName:
        return self.aio.format

    @property
    def metadata(self) -> dict[str, Any]:
        """As this handle last saw it. `info()` reads it afresh."""
        return self.aio.metadata

    def draft(
        self, *, key: str | None = None, after: int | None = None, expect: int | None = None
    ) -> Draft:
        """A reply being streamed, for `with`. The options are those of `append`."""
        return Draft(self.aio.draft(key=key, after=after, expect=expect))

    def follow(self, *, after: int) -> Generator[Event | Delta, None, None]:
        """Each event past that seq, from any process, and between them the text of drafts."""
        return (_event(each) for each in iterated(self.aio.follow(after=after)))

    info = _blocking(AsyncSession.info)
    append = _blocking(AsyncSession.append)
    context = _blocking(AsyncSession.context)
    prepare = _blocking(AsyncSession.prepare)
    sent = _blocking(AsyncSession.sent)
    recover = _blocking(AsyncSession.recover)
    history = _blocking(AsyncSession.history)
    message = _blocking(AsyncSession.message)
    events = _converting(AsyncSession.events, _events)
    timeline = _converting(AsyncSession.timeline, _moments)
    still_holds = _blocking(AsyncSession.still_holds)
    export = _blocking(AsyncSession.export)
    compress = _blocking(AsyncSession.compress)
    checkpoints = _blocking(AsyncSession.checkpoints)
    metrics = _blocking(AsyncSession.metrics)
    rewind = _converting(AsyncSession.rewind, _rewind)
    alternatives = _blocking(AsyncSession.alternatives)
    pin = _blocking(AsyncSession.pin)
    usage = _blocking(AsyncSession.usage)
    label = _blocking(AsyncSession.label)
    fork = _converting(AsyncSession.fork, _session)
    rollover = _converting(AsyncSession.rollover, _session)
    state = _blocking(AsyncSession.state)
    update_state = _blocking(AsyncSession.update_state)
    update_metadata = _blocking(AsyncSession.update_metadata)
    entries = _blocking(AsyncSession.entries)
    put_entries = _blocking(AsyncSession.put_entries)
    search = _blocking(AsyncSession.search)
    recall = _blocking(AsyncSession.recall)
    run_tool = _blocking(AsyncSession.run_tool)
    find = _blocking(AsyncSession.find)
    clear = _blocking(AsyncSession.clear)
    redact = _blocking(AsyncSession.redact)


class Store:
    """A `sessions.Store` whose calls block, from any thread. `aio` is the async one beneath it."""

    aio: AsyncStore

    @_takes_arguments_of(AsyncStore.__init__)
    def __init__(self, *args: Any, **options: Any) -> None:
        self.aio = AsyncStore(*args, **_with_threaded_callback(options))

    def __enter__(self) -> Self:
        run(self.aio.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"blocking.{self.aio!r}"

    @property
    def compression(self) -> Compression | None:
        """As it was given."""
        return self.aio.compression

    @property
    def memory(self) -> Memory | None:
        """As it was given."""
        return self.aio.memory

    close = _blocking(AsyncStore.close)
    new_session = _converting(AsyncStore.new_session, _session)
    session = _converting(AsyncStore.session, _session)
    list_sessions = _blocking(AsyncStore.list_sessions)
    stats = _blocking(AsyncStore.stats)
    usage = _blocking(AsyncStore.usage)
    namespaces = _blocking(AsyncStore.namespaces)
    export_user = _blocking(AsyncStore.export_user)
    import_history = _blocking(AsyncStore.import_history)
    import_sessions = _blocking(AsyncStore.import_sessions)
    check = _blocking(AsyncStore.check)
    search = _blocking(AsyncStore.search)
    index = _blocking(AsyncStore.index)
    delete_session = _blocking(AsyncStore.delete_session)
    delete_user = _blocking(AsyncStore.delete_user)
    prune = _blocking(AsyncStore.prune)
    scrub = _blocking(AsyncStore.scrub)
    encrypt = _blocking(AsyncStore.encrypt)
    rotate_keys = _blocking(AsyncStore.rotate_keys)
    distribute = _blocking(AsyncStore.distribute)

    def scoped(self, namespace: str) -> Self:
        """A view for one tenant: ids are unique within it, and no call reaches outside it."""
        return self._view(self.aio.scoped(namespace))

    def using(self, connection: AsyncConnection) -> Self:
        """A view inside the connection's transaction. Drive the connection with `run()`."""
        return self._view(self.aio.using(connection))

    def _view(self, aio: AsyncStore) -> Self:
        view = object.__new__(type(self))
        view.aio = aio
        return view


compile_budget = _function(async_compile_budget)
