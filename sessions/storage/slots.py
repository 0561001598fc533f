"""Bounding how many callers do something at once."""

import asyncio

from sessions.errors import Busy


class Slots:
    """A semaphore with a timeout, whose free slots are taken without the cost of an await."""

    def __init__(self, count: int, timeout: float, what: str) -> None:
        self._free, self._timeout, self._what = count, timeout, what
        self._waiting = 0
        self._handed_on = asyncio.Semaphore(0)  # released during a wait, for it or a later one

    def take(self) -> bool:
        """False if the caller must `wait` for one."""
        if not self._free:
            return False
        self._free -= 1
        return True

    async def wait(self) -> None:
        self._waiting += 1
        try:
            async with asyncio.timeout(self._timeout):
                await self._handed_on.acquire()
        except TimeoutError:
            raise Busy(
                f"Waited {self._timeout:g} s for {self._what}. Nothing was saved. Slow down and "
                "retry, or give the Store a longer timeout."
            ) from None
        finally:
            self._waiting -= 1

    def release(self) -> None:
        if self._waiting:
            self._handed_on.release()
        else:
            self._free += 1
