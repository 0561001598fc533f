"""A conversation as it was read from a file: a tree of checked messages."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec.structs import replace
from pydantic import TypeAdapter, ValidationError

from sessions.errors import InvalidMessage
from sessions.importing.parts import chat_messages
from sessions.log.writing import NewMessage
from sessions.messages.codec import encode_object
from sessions.messages.formats import Accepted, accept, get_format
from sessions.messages.message import Message, micros_of, now
from sessions.messages.parts import Call, FormatName, Json, Media, Part, Result, Role, media_in

ROOT = -1  # the parent of a first message
_TIME = TypeAdapter(datetime)


@dataclass(slots=True)
class Entry:
    id: str  # by which a later import knows it
    parent: int  # its place among the entries
    accepted: Accepted
    micros: int | None
    extra: Json

    @property
    def role(self) -> Role:
        return self.accepted[2]

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.accepted[3]


@dataclass
class Conversation:
    """`id` is the source's own, if it has one. `messages` is the branch that was last in use."""

    id: str | None = None
    title: str | None = None
    format: FormatName = "openai"
    user_id: str | None = None
    agent_id: str | None = None
    # How a later import knows its messages: by their own ids, by their order, or not at all.
    known_by: Literal["ids", "order", None] = "ids"
    thread: str | None = None  # a sub-agent's name, within the conversation `id`
    started: Any = None
    metadata: Json = field(default_factory=dict, repr=False)
    state: Json = field(default_factory=dict, repr=False)
    entries: list[Entry] = field(default_factory=list, repr=False)
    current: int = ROOT  # the entry that the next one follows
    passed_over: Counter[str] = field(default_factory=Counter, repr=False)
    _ends: dict[str, int] = field(default_factory=dict, repr=False)  # by the source's ids
    _unanswered: list[Call] = field(default_factory=list, repr=False)

    @property
    def messages(self) -> list[Message]:
        new, branch, at = self.new_messages(), [], self.current
        while at != ROOT:
            branch.append(new[at].message(0))
            at = self.entries[at].parent
        return branch[::-1]

    def new_messages(self) -> list[NewMessage]:
        """One for each entry. One without a time takes that of the message before it."""
        first = next((each.micros for each in self.entries if each.micros is not None), now())
        start = first if self.started is None else micros(self.started)
        made: list[NewMessage] = []
        for entry in self.entries:
            before = start if entry.parent == ROOT else made[entry.parent].micros
            time = before if entry.micros is None else entry.micros
            made.append(NewMessage(entry.accepted, self.format, time, entry.extra))
        return made

    def __contains__(self, id: object) -> bool:
        return id in self._ends

    def go_to(self, id: str | None) -> None:
        """Go on after that message of the source. After an unknown one, start afresh."""
        if (end := self._ends.get(id or "", ROOT)) != self.current:
            self.current, self._unanswered = end, []

    def say(self, role: Role, parts: Iterable[Part], *, name: Any = None, **beside: Any) -> None:
        """Add a message of the source from its parts, as Chat Completions messages."""
        said, first = list(map(self._paired, parts)), len(self.entries)
        self.add(chat_messages(role, said, name), **beside)
        if attached := list(media_in(said)):
            self._count_lost(attached, self.entries[first:])

    def add(
        self,
        payloads: Sequence[Any],
        *,
        id: str | None = None,
        time: Any = None,
        usage: Json | None = None,
        model: str | None = None,
        metadata: Json | None = None,
        pin: bool = False,
    ) -> None:
        """Add the provider's messages, if any, that stand for one message of the source."""
        moment = None if time in (None, "") else micros(time)
        for number, payload in enumerate(payloads):
            accepted = accept(payload, get_format(self.format))
            extra: Json = {"pinned": True} if pin else {}
            noted = {"model": model, **(metadata or {})} if model else metadata
            if noted:
                extra["metadata"] = encode_object(noted, "metadata")[1]
            own = f"{id}.{number}" if self.known_by == "ids" else str(len(self.entries))
            self.entries.append(Entry(own, self.current, accepted, moment, extra))
            self.current = len(self.entries) - 1
        if usage and payloads:
            self.bill(usage, within=len(payloads))
        if id is not None:
            self._ends[id] = self.current

    def bill(self, usage: Json, *, within: int) -> None:
        """A usage goes with the last reply among so many of the newest messages."""
        newest = self.entries[: -within - 1 : -1]
        reply = next((each for each in newest if each.role == "assistant"), newest[0])
        reply.extra["usage"] = encode_object(usage, "usage")[1]

    def _paired(self, part: Part) -> Part:
        """Some programs give calls no ids. A result then answers the oldest call of its name."""
        if type(part) is Call:
            part = replace(part, id=part.id or f"call_{len(self.entries)}_{len(self._unanswered)}")
            self._unanswered.append(part)
        elif type(part) is Result:
            named = [call for call in self._unanswered if call.name == part.name]
            id = part.id or next((call.id for call in named or self._unanswered), "unknown")
            self._unanswered = [call for call in self._unanswered if call.id != id]
            part = replace(part, id=id)
        return part

    def _count_lost(self, attached: list[Media], made: list[Entry]) -> None:
        """Count the attachments of which these entries hold only the name."""
        given = sum(bool(media.data or media.url) for media in attached)
        stored = sum(len(list(media_in(entry.parts))) for entry in made)
        self.passed_over += Counter(
            {
                "attachments that the file only names": len(attached) - given,
                "attachments that the openai format can only name": given - stored,
            }
        )


def micros(time: Any) -> int:
    """From ISO 8601 or a Unix time. Without a zone, it is in UTC."""
    try:
        moment = _TIME.validate_python(time)
    except ValidationError:
        raise InvalidMessage("Its time must be in ISO 8601, or a Unix timestamp.") from None
    return micros_of("Its time", moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def parents_first(parents: Mapping[str, str | None]) -> Iterator[str]:
    """The ids of a tree, a branch at a time. Siblings keep their order."""
    children: dict[str | None, list[str]] = defaultdict(list)
    for id, parent in parents.items():
        children[parent if parent in parents else None].append(id)
    waiting, count = children[None][::-1], 0
    while waiting:
        yield (id := waiting.pop())
        waiting += reversed(children[id])
        count += 1
    if count < len(parents):
        raise InvalidMessage("Some of this conversation's messages are their own ancestors.")
