"""The steps that a strategy chooses among, the size that it aims for, and its answer."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sessions.errors import CompressionError
from sessions.messages import steps as stored
from sessions.messages.message import Message

SUMMARY_TOKENS = 1_000  # where only messages are limited


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """What is kept or dropped as one: a message, or a reply with all its tool results.

    No plan can drop or clip a `protected` step. `age` counts the turns that came after its own.
    """

    tokens: int
    protected: bool
    age: int
    _stored: stored.StoredStep = field(repr=False)

    @property
    def seq(self) -> int:
        """The seq of its first message."""
        return self._stored.seq

    @property
    def role(self) -> str:
        """The role of its first message."""
        return self._stored.messages[0].role

    @property
    def messages(self) -> tuple[Message, ...]:
        """The originals, even where they are shown clipped."""
        return tuple(self._stored.messages)

    @property
    def text(self) -> str:
        """Its messages, with calls and results written out."""
        return "\n".join([message.transcript for message in self._stored.messages])


@dataclass(frozen=True, slots=True)
class Plan:
    """Steps to drop, the window's new summary, and the tokens to clip each step's results to.

    Without a `summary`, the present one stays.
    """

    drop: Collection[Step] = ()
    summary: str | None = field(default=None, repr=False)
    clip: Mapping[Step, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.drop, Iterable) and isinstance(self.clip, Mapping)):
            raise CompressionError("A plan takes a list of steps to drop, and a dict to clip.")
        object.__setattr__(self, "drop", tuple(self.drop))
        if not all(type(tokens) is int and tokens >= 0 for tokens in self.clip.values()):
            raise CompressionError("A plan must clip each step to a whole number of tokens.")
        if not (self.summary is None or (isinstance(self.summary, str) and self.summary.strip())):
            found = "blank" if isinstance(self.summary, str) else type(self.summary).__name__
            raise CompressionError(f"A plan's summary must be text or None, not {found}.")

    def then(self, later: "Plan") -> "Plan":
        """This plan followed by one that was made for its outcome."""
        summary = later.summary or self.summary
        return Plan([*self.drop, *later.drop], summary, {**self.clip, **later.clip})


@dataclass(frozen=True, slots=True)
class Target:
    """The size to reach. Either measure is None where it is not limited.

    `limit` is the size past which compression starts.
    """

    tokens: int | None = None
    messages: int | None = None
    limit: "Target | None" = None
    _added: int = field(default=0, repr=False)  # of `tokens`, those added for one large result

    @property
    def summary_tokens(self) -> int:
        """The most that a summary may take."""
        return SUMMARY_TOKENS if self.tokens is None else (self.tokens - self._added) // 2

    def allows(self, tokens: float, messages: int) -> bool:
        """Whether that size is within this one."""
        return (self.tokens is None or tokens <= self.tokens) and (
            self.messages is None or messages <= self.messages
        )

    def met_by(self, window: "_Sized") -> bool:
        """Whether the window is within this size."""
        return self.allows(window.tokens, window.size)

    def scaled(self, share: float, window: "_Sized") -> "Target":
        """That share of this size, or of the window's where it is smaller."""
        return Target(
            self.tokens and int(share * min(self.tokens, window.tokens)),
            self.messages and int(share * min(self.messages, window.size)),
            self,
        )


class _Sized(Protocol):
    @property
    def tokens(self) -> int: ...

    @property
    def size(self) -> int: ...


def tokens_of(steps: Iterable[Step]) -> int:
    return sum([step.tokens for step in steps])


def size_of(steps: Iterable[Step]) -> int:
    return sum([len(step._stored.messages) for step in steps])
