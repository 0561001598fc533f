"""Steps: the runs of messages that are kept or dropped as one. Only between them is a cut legal."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from sessions.messages.message import Message
from sessions.messages.parts import (
    COMPACTION,
    Call,
    Opaque,
    Part,
    Reasoning,
    Result,
    Text,
    is_empty,
)

# For a message's seq, the shortened text of each of its results; None leaves one whole.
Clips = Mapping[int, Sequence[str | None]]
NO_CLIPS: Clips = {}

ASIDES = ("summary", "recall", "note")
REASONS, UNFINISHED, WORDLESS, COMPACTS = "reasons", "unfinished", "wordless", "compacts"  # stored


def _is_compaction(part: Part) -> bool:
    return type(part) is Opaque and part.type == COMPACTION


def _leads_on(part: Part) -> bool:
    return type(part) is Reasoning or (type(part) is Opaque and not _is_compaction(part))


# What a reply's content decides about its step.
_TRAITS: dict[str, Callable[[Sequence[Part]], bool]] = {
    REASONS: lambda parts: bool(parts) and type(parts[0]) is Reasoning,
    UNFINISHED: lambda parts: bool(parts) and _leads_on(parts[-1]),
    WORDLESS: lambda parts: not any(type(part) is Text for part in parts),
    COMPACTS: lambda parts: any(map(_is_compaction, parts)),
}


class StoredStep(Struct, eq=False):
    """Never changed once it is in a window, but for `memo`, which holds what is derived from it."""

    kind: str  # the role of its first message, or one of `ASIDES`
    messages: list[Message] = []
    clips: Clips = NO_CLIPS
    waiting: list[Call] = []  # calls with no result yet
    pinned: bool = False
    compacts: bool = False
    memo: dict[Any, Any] = {}

    @classmethod
    def of(cls, messages: Sequence[Message], clips: Clips = NO_CLIPS) -> "StoredStep":
        first = messages[0]
        kind = first.role if first.origin == "message" else first.origin
        step = cls(kind, [], clips)
        for message in messages:
            step._take(message)
        return step

    @property
    def seq(self) -> int:
        return self.messages[0].seq

    def __repr__(self) -> str:  # no text, since a repr ends up in logs
        return f"StoredStep({self.messages})"

    def __rich_repr__(self) -> list[Any]:
        return [self.messages]

    def _take(self, message: Message) -> None:
        self.messages.append(message)
        if message.extra:
            self.pinned |= message.pinned
            self.compacts |= COMPACTS in message.extra.get("traits", ())
        for part in message.parts:
            if type(part) is Text:
                continue
            if type(part) is Call:
                self.waiting.append(part)
            elif type(part) is Result:
                if (at := answered(part, self.waiting)) is not None:
                    del self.waiting[at]
            elif _is_compaction(part):
                self.compacts = True

    def _continues_with(self, message: Message, *, is_newest: bool) -> bool:
        """`is_newest` unless an aside came since, which only results may overtake."""
        if message.role != "assistant" or message.format == "openai":
            return message.role == "tool" and bool(self.waiting)
        # In the other formats, one reply may come as several messages.
        first, last = self.messages[0], self.messages[-1]
        if last.role != "assistant" or last.format != message.format:
            return False
        if self.waiting or not is_newest:
            return bool(self.waiting)
        return (
            _has(UNFINISHED, last)
            or _has(WORDLESS, message)
            or (message.format == "responses" and _has(REASONS, first))
        )


def _has(trait: str, message: Message) -> bool:
    if message.erased:
        return trait in message.extra.get("traits", ())
    return _TRAITS[trait](message.parts)


def traits(message: Message) -> list[str]:
    """Erasure stores these, so that an erased message stays in the step that outlines list."""
    return [trait for trait in _TRAITS if _has(trait, message)]


def follows_reasoning(message: Message, before: Message) -> bool:
    """In `responses`, even an empty reply matters then: the reasoning can't be sent without it."""
    return (
        message.format == before.format == "responses"
        and message.role == "assistant"
        and _has(REASONS, before)
    )


def answered(result: Result, waiting: Sequence[Call]) -> int | None:
    """Which of a step's waiting calls a result answers: by id, or without ids by name."""
    for at, call in enumerate(waiting):
        if call.id == result.id if call.id and result.id else result.name in (call.name, ""):
            return at
    return None


def extend(steps: list[StoredStep], prompt: list[Message], messages: Iterable[Message]) -> int:
    """Add messages to a window's steps and system prompt, and count those that the steps took."""
    last, is_new, taken = last_index(steps), False, 0
    for message in messages:
        if is_empty(message.parts) and not (
            steps and follows_reasoning(message, steps[-1].messages[-1])
        ):
            continue
        if last < 0 and message.role == "system":
            prompt.append(message)
            continue
        taken += 1
        if message.origin != "message":
            steps.append(StoredStep.of((message,)))
        elif last >= 0 and steps[last]._continues_with(message, is_newest=last == len(steps) - 1):
            if not is_new:  # other windows share it
                steps[last], is_new = StoredStep.of(steps[last].messages, steps[last].clips), True
            steps[last]._take(message)
        else:
            last, is_new = len(steps), True
            steps.append(step := StoredStep(message.role))
            step._take(message)
    return taken


def size_of(steps: Iterable[StoredStep]) -> int:
    """In messages."""
    return sum([len(step.messages) for step in steps])


def last_index(steps: Sequence[StoredStep]) -> int:
    """Where the conversation's last step is, or -1."""
    at = len(steps) - 1
    while at >= 0 and steps[at].kind in ASIDES:
        at -= 1
    return at


def always_kept(steps: Sequence[StoredStep], *, with_summary: bool = False) -> set[int]:
    """Where the steps are that no budget and no compression removes."""
    kept, user = {last_index(steps)}, len(steps) - 1
    while user >= 0 and steps[user].kind != "user":
        user -= 1
    system = compaction = -1
    for at, step in enumerate(steps):
        if step.kind == "system":
            system = at
        if step.compacts:
            compaction = at
        if step.pinned or (with_summary and step.kind == "summary"):
            kept.add(at)
    return (kept | {user, system, compaction}) - {-1}


def recent_turns(steps: Sequence[StoredStep], turns: int) -> int:
    """Where the last `turns` turns begin."""
    if not turns:
        return len(steps)
    starts = [at for at, step in enumerate(steps) if step.kind == "user"]
    return starts[-turns] if turns <= len(starts) else 0
