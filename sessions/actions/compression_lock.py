"""One compression of a session at a time, within a Store."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar

from sessions.actions.backend import Access

# The runs that led to this code, each with its session. A task that one started may outlive it.
_callers: ContextVar[tuple[tuple[int, asyncio.Event], ...]] = ContextVar("callers", default=())


def is_running(access: Access) -> bool:
    return _lock(access).locked()


def is_inside_run(access: Access) -> bool:
    """Whether the session's own compressor or strategy is calling, which must not wait for it."""
    key = access.log.record.key
    return any(session == key and not ended.is_set() for session, ended in _callers.get())


@asynccontextmanager
async def running(access: Access, *, waits: bool = True) -> AsyncIterator[None]:
    """Without `waits` it races the run in flight, and the loser's plan is dropped."""
    async with _lock(access) if waits else nullcontext():
        ended = asyncio.Event()
        token = _callers.set((*_callers.get(), (access.log.record.key, ended)))
        try:
            yield
        finally:
            ended.set()
            _callers.reset(token)


def _lock(access: Access) -> asyncio.Lock:
    return access.backend.compressing.setdefault(access.log.record.key, asyncio.Lock())
