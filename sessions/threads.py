"""Threads for work that may never end, where an executor's would hold up the exit."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def in_daemon_thread(work: Callable[[], T]) -> Future[T]:
    """It counts as running at once, so one waiter that gives up cancels it for no other."""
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
