"""Events as users see them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sessions.context.result import key_points
from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.message import Message, moment
from sessions.messages.private import Private, keep

_PRIVATE = ("clips", "quoted", "read_all")  # fields of a stored checkpoint

Abandoned = Callable[[int, int], Awaitable[list[Message]]]  # takes a rewind's `previous` and `to`


@dataclass(frozen=True, kw_only=True)
class Event:
    """One immutable row of a session's log. `parent` is the event that it follows on its branch."""

    kind: str = field(init=False, repr=False)
    seq: int
    parent: int
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class MessageEvent(Event):
    kind: str = field(default="message", init=False, repr=False)
    message: Message


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Event):
    """A compression. One from a dry run was never written, and its `seq` is -1.

    An `erased` one was made from a message that has since been redacted, and has no effect.
    `usage` lists what each request of a model compressor used, and its `model`.
    """

    kind: str = field(default="checkpoint", init=False, repr=False)
    summary: str | None = field(default=None, repr=False)
    strategy: str
    tokens_before: int
    tokens_after: int
    messages_removed: int
    summarized: bool = False  # it wrote its summary, rather than keeping the one before
    fallback: str | None = field(default=None, repr=False)
    usage: list[dict[str, Any]] = field(default_factory=list, repr=False, hash=False)
    erased: bool = False
    _owner: Private[int] = 0

    def __post_init__(self, *private: object) -> None:
        keep(self, ("_owner",), private)

    @property
    def before(self) -> int:
        """Rewinding to this undoes the checkpoint."""
        return self.parent

    @property
    def key_points(self) -> list[str]:
        return key_points(self.summary)


@dataclass(frozen=True, kw_only=True, repr=False)
class Rewind(Event):
    kind: str = field(default="rewind", init=False, repr=False)
    summary: str | None = field(default=None, repr=False)
    _read_abandoned: Private[Any] = None  # an `Abandoned`

    def __post_init__(self, *private: object) -> None:
        keep(self, ("_read_abandoned",), private)

    @property
    def to(self) -> int:
        return self.parent

    @property
    def previous(self) -> int:
        """Where the session was. Rewinding to this is redo."""
        return self.seq - 1

    async def abandoned(self) -> list[Message]:
        """The messages left behind, oldest first."""
        read: Abandoned = self._read_abandoned
        return await read(self.previous, self.to)

    def __repr__(self) -> str:
        return f"Rewind(seq={self.seq}, to={self.to}, previous={self.previous})"


@dataclass(frozen=True, kw_only=True)
class Label(Event):
    kind: str = field(default="label", init=False, repr=False)
    name: str


@dataclass(frozen=True, kw_only=True)
class StateChange(Event):
    kind: str = field(default="state", init=False, repr=False)
    values: dict[str, Any] = field(repr=False)
    removed: list[str]


@dataclass(frozen=True, kw_only=True)
class Recall(Event):
    kind: str = field(default="recall", init=False, repr=False)
    seqs: list[int]
    text: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class Refusal(Event):
    """A provider refused a request as too long. Later ones keep within `tokens` or `bytes`."""

    kind: str = field(default="refusal", init=False, repr=False)
    model: str | None
    tokens: int | None
    bytes: int | None


@dataclass(frozen=True, kw_only=True)
class Pin(Event):
    """The message with the seq `target` was pinned or unpinned."""

    kind: str = field(default="pin", init=False, repr=False)
    target: int
    pinned: bool


def checkpoint_of(row: Row, owner: int) -> Checkpoint:
    stored = {key: value for key, value in rows.fields(row).items() if key not in _PRIVATE}
    return Checkpoint(**_common(row), **stored, _owner=owner)


def rewind_of(row: Row, abandoned: Abandoned) -> Rewind:
    async def read(previous: int, to: int) -> list[Message]:
        return await abandoned(previous, to)  # a deep copy of a method would copy its Store

    return Rewind(**_common(row), summary=rows.fields(row).get("summary"), _read_abandoned=read)


def event_of(row: Row, owner: int, message: Message | None, abandoned: Abandoned) -> Event:
    if message:
        return MessageEvent(**_common(row), message=message)
    if row.kind == rows.CHECKPOINT:
        return checkpoint_of(row, owner)
    if row.kind == rows.REWIND:
        return rewind_of(row, abandoned)
    stored = rows.fields(row)
    if row.kind == rows.REFUSAL:
        shown = {name: stored["ceiling"].get(name) for name in ("model", "tokens", "bytes")}
        return Refusal(**_common(row), **shown)
    if row.kind == rows.PIN:
        return Pin(**_common(row), target=stored["target"], pinned=stored["pinned"])
    if row.kind == rows.STATE:
        return StateChange(**_common(row), values=stored["values"], removed=stored["removed"])
    if row.kind == rows.LABEL:
        return Label(**_common(row), **stored)
    return Recall(**_common(row), **stored)


def _common(row: Row) -> dict[str, Any]:
    return {"seq": row.seq, "parent": row.parent, "created_at": moment(row.created_at)}
