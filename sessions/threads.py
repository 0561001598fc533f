"""Work that would stall the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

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


async def off_loop_if(is_slow: bool, work: Callable[[], T]) -> T:
    """Quick work is done at once, since a trip to a thread would take as long."""
    return await asyncio.to_thread(work) if is_slow else work()
