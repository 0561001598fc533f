"""Blocking twins of a draft and of following."""

from collections.abc import AsyncGenerator, Generator
from types import TracebackType
from typing import Any, Self, TypeVar

from sessions.actions.live.drafting import Draft as AsyncDraft
from sessions.blocking.loop import run
from sessions.context.result import Context

T = TypeVar("T")


class Draft:
    """A `sessions.Draft` for a plain `with`. `aio` is the async one beneath it."""

    def __init__(self, aio: AsyncDraft) -> None:
        self.aio = aio

    def __enter__(self) -> Self:
        run(self.aio.__aenter__())
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        run(self.aio.__aexit__(kind, error))

    @property
    def seq(self) -> int | None:
        return self.aio.seq

    @property
    def text(self) -> str:
        """All that has been written."""
        return self.aio.text

    def write(self, text: str) -> None:
        """Add to the reply. It is saved in the background, so this doesn't wait."""
        run(self.aio.write(text))

    def finish(
        self,
        *reply: Any,
        usage: Any = None,
        context: Context | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> int | None:
        """Append the provider's final message in the draft's place, or with none, the text."""
        return run(self.aio.finish(*reply, usage=usage, context=context, metadata=metadata))


def iterated(source: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """The event loop closes `source` once nothing holds it, from whichever thread lets it go."""

    async def next_one() -> list[T]:
        async for each in source:
            return [each]
        return []

    while found := run(next_one()):
        yield found[0]
