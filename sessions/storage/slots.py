"""Bounding how many callers do something at once."""

import asyncio
from time import perf_counter

from sessions.errors import Busy
from sessions.metrics import count_wait


class Slots(asyncio.Semaphore):
    """A semaphore whose wait ends in `Busy`. `what` is the thing waited for, in the error."""

    def __init__(self, count: int, timeout: float, what: str) -> None:
        super().__init__(count)
        self._timeout, self._what = timeout, what

    async def acquire(self) -> bool:  # type: ignore[override]
        if not self.locked():  # there will be no wait, so no timer is needed
            return await super().acquire()
        start = perf_counter()
        try:
            async with asyncio.timeout(self._timeout):
                return await super().acquire()
        except TimeoutError:
            raise Busy(
                f"Waited {self._timeout:g} s for {self._what}. Nothing was saved. Slow down and "
                "retry, or give the Store a longer timeout."
            ) from None
        finally:
            count_wait(self._what, perf_counter() - start)
