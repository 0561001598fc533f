"""What `prepare()` may quote."""

from dataclasses import dataclass
from typing import Literal

from sessions.errors import InvalidArgument
from sessions.limits import check_count, check_flag


@dataclass(frozen=True)
class Memory:
    """Quotes the originals that bear on the user's message, when they lie outside the window.

    `max_tokens` bounds the quotation. `scope="user"` also draws on the other sessions of the same
    owner, agent and namespace.

    By default a question's quotation may take 70% of the smaller of the budget and
    `Compression.max_tokens`, or 25% where tools are in use, and at most 3,000 tokens. With neither
    limit it may take 2,000. It leaves room for the summary and the turn before, unless that would
    cut it below 25%. Other talk gets a sixth of that room, or 250 tokens.
    """

    enabled: bool = True
    max_tokens: int | None = None
    scope: Literal["session", "user"] = "session"

    def __post_init__(self) -> None:
        check_flag("enabled", self.enabled)
        if self.max_tokens is not None:
            check_count("max_tokens", self.max_tokens, least=1)
        if self.scope not in ("session", "user"):
            raise InvalidArgument(f'scope must be "session" or "user", not {self.scope!r}.')


def check_memory(given: object) -> Memory | None:
    if given is None or isinstance(given, Memory):
        return given
    raise InvalidArgument(
        f"memory must be a Memory, not {type(given).__name__}. To turn it off, pass "
        "Memory(enabled=False)."
    )
