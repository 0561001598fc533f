"""What a search reads, and what it returns."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sessions.messages.message import Message

Spans = tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class Hit:
    """A message that was found. Scores are positive, and comparable within one search."""

    message: Message
    score: float


class Branch(Protocol):
    """A session's current branch. Only an erasure or a restore changes a seq's message."""

    @property
    def key(self) -> Hashable:
        """Identifies the session in its database, and is never reused."""

    @property
    def edition(self) -> Hashable:
        """Changes whenever a message that the session can see may have changed."""

    @property
    def spans(self) -> Spans:
        """The ascending, inclusive ranges of seqs that make up the branch."""

    async def between(self, first: int, last: int) -> Iterable[Message]:
        """The messages in an inclusive range of seqs, from any branch, oldest first.

        They are iterated once, in a worker thread, so decoding may wait until then.
        """

    async def messages(self, seqs: Sequence[int]) -> list[Message]:
        """The messages with these seqs."""
