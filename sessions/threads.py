"""Work that would stall the event loop."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def in_daemon_thread(work: Callable[[], T]) -> Future[T]:
    """For work that may never end, where an executor's thread would hold up the exit.

    It counts as running at once, so one waiter that gives up cancels it for no other.
    """
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except StopIteration:  # asyncio's futures can't carry it
            done.set_exception(RuntimeError("StopIteration"))
        except BaseException as error:
            done.set_exception(error)

    Thread(target=run, name="sessions-worker", daemon=True).start()
    return done


async def result_of(work: Callable[[], Any]) -> Any:
    """The result of a user's function, sync or async, without blocking the event loop."""
    if inspect.iscoroutinefunction(work):
        return await work()
    result = await asyncio.wrap_future(in_daemon_thread(partial(copy_context().run, work)))
    return await result if inspect.isawaitable(result) else result


async def off_loop_if(is_slow: bool, work: Callable[[], T]) -> T:
    """Quick work is done at once, since a trip to a thread would take as long."""
    return await asyncio.to_thread(work) if is_slow else work()
