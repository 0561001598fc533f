"""A session's messages on every branch, each with the one that it follows."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import deepcopy
from math import isfinite
from typing import Any

from langchain_core.messages import BaseMessage

from sessions import Event, Json, Message, MessageEvent, SessionsError
from sessions.integrations.langchain.messages import NAME, PLAIN_CLASSES, encode, to_langchain
from sessions.integrations.langgraph.copies import Copies, texts_of
from sessions.integrations.langgraph.values import Values

MARK = "langgraph"  # in the metadata of a message that a graph stored
_OVERHEAD = 1_000  # about what a message weighs in memory beside its text, in characters
_set = object.__setattr__


class Node:
    """One stored message. `message` is never handed out, since graphs edit messages in place."""

    def __init__(
        self, seq: int, before: int, message: BaseMessage, pack: Callable[[Any], Any]
    ) -> None:
        self.seq, self.before, self.message = seq, before, message
        self.is_erased = self.is_foreign = False  # a foreign one was appended outside any graph
        self.texts: tuple[str, ...] = ()  # that other values may refer to
        self.former: BaseMessage | None = None  # what an erased one was, if it had no id
        self.pack = None if _is_plain_message(message) else pack  # its == can't be trusted
        fields = message.__dict__.items()
        self.containers = [name for name, value in fields if isinstance(value, dict | list)]

    def matches(self, other: BaseMessage) -> bool:
        own = self.message
        if self.is_erased:  # a run or a client that still has its text mustn't store that again
            return other.id == own.id or other == self.former
        if self.pack:
            return other.id == own.id and bool(self.pack(other) == self.pack(own))
        is_alike = type(other) is type(own) and not other.__pydantic_extra__
        return is_alike and other.__dict__ == own.__dict__

    def copy(self) -> BaseMessage:
        """Several times quicker than `model_copy()`, and each run copies every message."""
        own = self.message
        if self.pack:
            return own.model_copy(deep=True)
        fields = own.__dict__.copy()
        for name in self.containers:
            value = fields[name]
            fields[name] = _copied(value) if value else value.copy()
        new = object.__new__(type(own))
        _set(new, "__dict__", fields)
        _set(new, "__pydantic_fields_set__", own.__pydantic_fields_set__.copy())
        _set(new, "__pydantic_extra__", {})
        _set(new, "__pydantic_private__", None)
        return new


class Tree:
    def __init__(self, values: Values) -> None:
        self.nodes: dict[int, Node] = {}
        self.head = 0  # the newest event
        self.tip = 0  # the last message of the session's branch
        self.size = 0
        self.copies = Copies()
        self.newest_event = {0: 0}  # for each message, the newest event that has it as the tip
        self._tips = {0: 0}  # by event
        self._alike: dict[Hashable, list[Node]] = {}
        self._longest_run: list[Node] = []
        self._values = values.referring_to(None)

    def stored_form(self, message: BaseMessage) -> tuple[Json, Json]:
        """A payload and its metadata, from which the message comes back exactly."""
        payload, fields = encode(message)
        exact = {}
        if type(message) not in PLAIN_CLASSES:
            exact = {"whole": self._values.pack(message)}
        elif not _is_plain_message(message):
            every = message.__dict__ | (message.__pydantic_extra__ or {})
            exact = {
                "fields": self._values.pack(
                    {
                        k: v
                        for k, v in every.items()
                        if not _is_plain(v) or k not in message.__dict__
                    }
                )
            }
        return payload, {NAME: fields, MARK: exact}

    def add_events(self, events: Iterable[Event], erased_ids: dict[int, str | None]) -> None:
        for event in events:
            if isinstance(event, MessageEvent):
                self._add_stored(event.message, self._tips[event.parent], erased_ids)
            else:
                self._move(event.seq, self._tips[event.parent])

    def add_appended(self, message: BaseMessage, stored: Message) -> None:
        """For the event after `head`, which spares reading it back."""
        self._add(Node(self.head + 1, self.tip, deepcopy(message), self._values.pack), stored)

    def note_former(self, seq: int, message: BaseMessage) -> None:
        """So that an erased message with no id is still known when a run under way repeats it."""
        if not message.id:
            self.nodes[seq].former = message
            self._alike.setdefault(_key(message), []).append(self.nodes[seq])

    def alike(self, message: BaseMessage) -> list[Node]:
        """The nodes that hold this message, newest first, and erased ones last."""
        found = [node for node in self._alike.get(_key(message), ()) if node.matches(message)]
        return sorted(found, key=lambda node: (node.is_erased, -node.seq))

    def texts(self, seq: int) -> tuple[str, ...]:
        return self._run(seq, 1)[0].texts

    def has_id(self, id: str | None) -> bool:
        return id in self._alike

    def with_content(self, id: str, content: Any) -> Node | None:
        nodes = self._alike.get(id, ())
        return next((n for n in nodes if n.is_erased or n.message.content == content), None)

    def next_after(self, seq: int, message: BaseMessage) -> Node | None:
        """The node that holds this message there, with only foreign ones between."""
        for node in self.alike(message):
            before = node.before
            while before > seq and self.nodes[before].is_foreign:
                before = self.nodes[before].before
            if before == seq:
                return node
        return None

    def leads_to(self, seq: int, later: int) -> bool:
        while later > seq:
            later = self.nodes[later].before
        return later == seq

    def past_foreign(self, seq: int) -> int:
        """The last of the foreign messages that directly follow it on the branch, or itself."""
        at = end = self.tip
        while at > seq:
            node = self.nodes[at]
            at, end = node.before, end if node.is_foreign else node.before
        return end if at == seq and seq else seq

    def branch(self) -> Iterator[Node]:
        seq = self.tip
        while seq:
            yield self.nodes[seq]
            seq = self.nodes[seq].before

    def along(self, runs: list[list[int]]) -> list[Node]:
        return [node for seq, count in runs for node in self._run(seq, count)]

    def _run(self, seq: int, count: int) -> list[Node]:
        """A turn asks several times for nearly the same long run, so the longest is kept."""
        known, later = self._longest_run, []
        while count and not (count <= len(known) and known[count - 1].seq == seq):
            if (node := self.nodes.get(seq)) is None:
                raise SessionsError("A checkpoint names a message that its session lacks.")
            later.append(node)
            seq, count = node.before, count - 1
        run = known[:count] + later[::-1]
        self._longest_run = max(known, run, key=len)
        return run

    def _add_stored(self, stored: Message, before: int, erased_ids: dict[int, str | None]) -> None:
        mark = stored.metadata.get(MARK)
        message = self._values.unpack(mark.get("whole")) if mark else None
        if not isinstance(message, BaseMessage):
            [message] = to_langchain([stored])
        if mark and "fields" in mark:
            message = message.model_copy(update=self._values.unpack(mark["fields"]))
        if stored.erased:
            message.id = erased_ids.get(stored.seq) or f"erased-{stored.seq}"
        node = Node(stored.seq, before, message, self._values.pack)
        node.is_erased = stored.erased
        node.is_foreign = mark is None and stored.seq not in erased_ids
        self._add(node, stored)

    def _add(self, node: Node, stored: Message) -> None:
        self.nodes[node.seq], node.texts = node, texts_of(stored)
        self.copies.add(node.seq, node.texts)
        self._alike.setdefault(_key(node.message), []).append(node)
        self.size += max(stored.size, sum(map(len, node.texts))) + _OVERHEAD
        self._move(node.seq, node.seq)

    def _move(self, event: int, tip: int) -> None:
        self.head, self.tip = event, tip
        self._tips[event], self.newest_event[tip] = tip, event


def runs_of(path: list[Node]) -> list[list[int]]:
    """Each run is its last message's seq and its length, so a whole conversation is one pair."""
    breaks = [at for at in range(1, len(path)) if path[at].before != path[at - 1].seq]
    ends = [*breaks, len(path)] if path else []
    return [
        [path[end - 1].seq, end - start] for start, end in zip([0, *breaks], ends, strict=False)
    ]


def _key(message: BaseMessage) -> Hashable:
    return message.id or (message.type, message.text)


def _is_plain_message(message: BaseMessage) -> bool:
    """Whether the LangChain adapter's JSON holds all of it."""
    is_usual = type(message) in PLAIN_CLASSES and not message.__pydantic_extra__
    return is_usual and _is_plain(message.__dict__)


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        return all(type(key) is str and _is_plain(inner) for key, inner in value.items())
    if kind is list:
        return all(map(_is_plain, value))
    return value is None or kind in (str, int, bool, bytes) or (kind is float and isfinite(value))


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copied(inner) for key, inner in value.items()}
    return [_copied(inner) for inner in value] if type(value) is list else value
