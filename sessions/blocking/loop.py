"""The process's one event loop for blocking calls, and its life across forks and exit."""

import asyncio
import atexit
import os
import selectors
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from threading import RLock, Thread, current_thread
from typing import Any, TypeVar

from sessions.actions.backend import close_every_store
from sessions.threads import in_daemon_thread

T = TypeVar("T")

GRACE = 5  # seconds that a fork or the exit waits for work under way

# A forked child shares an epoll set with its parent, and would empty it as it exits.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_holds_up_loop = ContextVar("holds_up_loop", default=False)


class _Threads(ThreadPoolExecutor):
    """A thread for each job. A pool refuses work once the main thread has ended."""

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return in_daemon_thread(partial(work, *args, **kwargs))


class _Runner:
    def __init__(self) -> None:
        self._gate = RLock()  # held across a fork, so that no call begins
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: Thread | None = None

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if _holds_up_loop.get() or current_thread() is self._thread:
            # An async callback made this call, and the loop is waiting for it: use a spare one.
            context = copy_context()
            context.run(_holds_up_loop.set, True)
            return in_daemon_thread(partial(context.run, asyncio.run, work))
        with self._gate:
            return asyncio.run_coroutine_threadsafe(work, self._started())

    def rest(self) -> None:
        """Close every connection and end the thread. The next call starts afresh."""
        with self._gate:
            loop, thread = self._loop, self._thread
            if loop and thread and thread is not current_thread():
                asyncio.run_coroutine_threadsafe(_wind_down(), loop)
                thread.join()
                # Before Python 3.13, join() returns while greenlet is still clearing up after the
                # thread, under a lock that a child forked now would find held for ever.
                while os.path.exists(f"/proc/self/task/{thread.native_id}"):
                    time.sleep(0.001)
                self._thread = None

    def before_fork(self) -> None:
        """SQLite in a child would believe that it held the locks of inherited connections."""
        self._gate.acquire()
        self.rest()

    def in_parent(self) -> None:
        if self._loop and asyncio.all_tasks(self._loop):  # calls that outlasted the grace
            self._started()
        self._gate.release()

    def in_child(self) -> None:
        if self._loop and not self._loop.is_running():
            self._loop.close()
        self._gate, self._loop, self._thread = RLock(), None, None

    def _started(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            self._loop = asyncio.SelectorEventLoop(_Selector())
            self._loop.set_default_executor(_Threads())
        if self._thread is None:
            self._thread = Thread(target=_serve, args=[self._loop], name="sessions", daemon=True)
            self._thread.start()
        return self._loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A callback that exits breaks out of the loop, but its caller is the one to hear of it.
        with suppress(SystemExit, KeyboardInterrupt):
            return loop.run_forever()


async def _wind_down() -> None:
    try:
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=GRACE)
        await close_every_store()
        await asyncio.sleep(0)  # a transport closes its socket in the next round
    finally:
        asyncio.get_running_loop().stop()


_runner = _Runner()
atexit.register(_runner.rest)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_runner.before_fork,
        after_in_parent=_runner.in_parent,
        after_in_child=_runner.in_child,
    )


def run(work: Coroutine[Any, Any, T]) -> T:
    """Wait for a coroutine on the loop that blocking calls use. Ctrl-C cancels it."""
    outcome = _runner.submit(work)
    try:
        return outcome.result()
    except BaseException:
        outcome.cancel()
        raise
