"""The commands' options and help. Each command imports its work only when it runs."""

from collections.abc import Coroutine
from typing import Any


def run(work: Coroutine[Any, Any, None]) -> None:
    import asyncio

    asyncio.run(work)
