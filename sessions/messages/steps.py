"""Steps: the runs of messages that are kept or dropped as one. Only between them is a cut legal."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct

from sessions.messages.formats import FORMATS
from sessions.messages.message import Message
from sessions.messages.parts import (
    COMPACTION,
    HOLDS_COMPACTION,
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

INSTRUCTIONS = "instructions"  # the setting that a system message with text changes
_MESSAGES = attrgetter("messages")
_AUDIO_LIFE = 3_600  # seconds; assumed where a reply doesn't say
ASIDES = ("summary", "recall", "note")  # the kinds of step whose text the library wrote
# The traits of a reply. These names are stored, and `log.rows` says what each means.
REASONS, UNFINISHED, WORDLESS, COMPACTS = "reasons", "unfinished", "wordless", "compacts"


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
    hosted: tuple[str, ...] = ()  # ids of the provider's own calls that have no result yet
    # Whether a call of its goes on running, or it has a result for a call of an earlier step.
    has_loose_ends: bool = False
    pinned: bool = False
    # What it sets from here on, such as a tool. For each of these, the newest step is always kept.
    settings: frozenset[str] = frozenset()
    reasons: bool = False  # it has reasoning
    signed: bool = False  # Claude signed some of that
    expires_at: float = 0  # when OpenAI forgets its spoken reply, in seconds since 1970
    clipped_to: int | None = None  # tokens, if it was clipped here rather than loaded so
    memo: dict[Any, Any] = {}

    @classmethod
    def of(cls, messages: Sequence[Message], clips: Clips = NO_CLIPS) -> "StoredStep":
        first = messages[0]
        kind = first.role if first.origin == "message" else first.origin
        # Only a reply spans messages. An old outline may list one that begins with a directive.
        step = cls(kind if len(messages) == 1 else "assistant", [], clips)
        for message in messages:
            step._take(message)
        return step

    @property
    def is_temporary(self) -> bool:
        first = self.messages[0]
        return self.kind == "system" and FORMATS[first.format].is_temporary(first.raw)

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
            if COMPACTS in message.extra.get("traits", ()):
                self.settings |= {COMPACTION}
        if HOLDS_COMPACTION in message.raw:
            self.settings |= {COMPACTION}
        if "audio" in message.raw and message.role == "assistant":
            self.expires_at = _expiry_of_audio(message)
        if message.role == "system":
            self.settings |= settings_of(message)
        for part in message.parts:
            if type(part) is Text:
                continue
            if type(part) is Call:
                self.waiting.append(part)
                self.has_loose_ends |= part.is_async
            elif type(part) is Result:
                if (at := answered(part, self.waiting)) is not None:
                    del self.waiting[at]
                self.has_loose_ends |= at is None or part.running
            elif type(part) is Reasoning:
                self.reasons, self.signed = True, self.signed or part.signed
            elif type(part) is Opaque:
                self.hosted = tuple(filter(None, (*self.hosted, part.opens)))
                self.hosted = tuple([id for id in self.hosted if id != part.closes])
                if part.type == COMPACTION:
                    self.settings |= {COMPACTION}

    def _continues_with(self, message: Message, *, is_newest: bool) -> bool:
        """Whether the message belongs to this step.

        `is_newest` is False if a summary, recall or note has been added after this step. The step
        then goes on only while a call is open.
        """
        if message.role != "assistant" or message.format == "openai":
            return message.role == "tool" and bool(self.waiting)
        # In the other formats, one reply may come as several messages.
        first, last = self.messages[0], self.messages[-1]
        if self.hosted and first.format == message.format and may_continue_hosted(message):
            return True
        if last.role != "assistant" or last.format != message.format:
            return False
        if self.waiting or not is_newest:
            return bool(self.waiting)
        return (
            _has(UNFINISHED, last)
            or _has(WORDLESS, message)
            or (message.format == "responses" and _has(REASONS, first))
        )


def _expiry_of_audio(reply: Message) -> float:
    if not (isinstance(audio := reply.raw["audio"], dict) and audio):
        return 0
    stated = audio.get("expires_at")
    return max(stated, 1) if isinstance(stated, int | float) else reply.micros / 1e6 + _AUDIO_LIFE


def is_same_reply(earlier: Message, later: Message) -> bool:
    """For two of the model's messages in a row, in a format where a reply may be several."""
    is_item = earlier.format == "responses" and _has(WORDLESS, earlier)
    return earlier.format == later.format and (
        is_item or _has(UNFINISHED, earlier) or _has(WORDLESS, later)
    )


def may_continue_hosted(reply: Message) -> bool:
    """Whether it may continue an open hosted call. In `responses`, any item may."""
    return reply.format == "responses" or any(
        (type(part) is Opaque and part.closes) or caller_of(part) for part in reply.parts
    )


def caller_of(part: Part) -> str | None:
    """The id of the hosted call, such as a program, on whose behalf a call was made."""
    caller = part.raw.get("caller") if part.raw else None
    found = caller.get("caller_id") or caller.get("tool_id") if isinstance(caller, dict) else None
    return found if isinstance(found, str) else None


def settings_of(message: Message) -> set[str]:
    """What a system message sets from there on."""
    format = FORMATS[message.format]
    if format.is_temporary(message.raw):
        return set()
    settings = format.settings(message.raw)
    has_text = any(type(part) is Text for part in message.parts)
    return settings | {INSTRUCTIONS} if has_text or not settings else settings


def can_be_prompt(message: Message) -> bool:
    """Whether it is part of the system prompt, if only such messages come before it."""
    if message.role != "system" or "role" not in message.raw:
        return False
    format = FORMATS[message.format]
    # Where the prompt is sent apart from the messages, it can hold nothing but text.
    return format.lists_system or not format.settings(message.raw)


def _has(trait: str, message: Message) -> bool:
    if message.erased:
        return trait in message.extra.get("traits", ())
    return _TRAITS[trait](message.parts)


def traits(message: Message) -> list[str]:
    """Erasure stores these, so that an erased message stays in the step that outlines list."""
    return [trait for trait in _TRAITS if _has(trait, message)]


def follows_reasoning(message: Message, before: Message) -> bool:
    """Whether it is a `responses` reply after reasoning, which needs it even if it is empty."""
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
        if last < 0 and can_be_prompt(message):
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


def steps_of(messages: Iterable[Message]) -> list[StoredStep]:
    """For messages from the middle of a conversation, where none is part of the system prompt."""
    steps = [StoredStep.of([Message.of_text(0, "-", 0, "message")])]
    extend(steps, [], messages)
    return steps[1:]


def size_of(steps: Iterable[StoredStep]) -> int:
    """In messages."""
    return sum(map(len, map(_MESSAGES, steps)))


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
    newest: dict[str, int] = {}
    for at, step in enumerate(steps):
        if step.settings:
            newest |= dict.fromkeys(step.settings, at)
        if step.pinned or (with_summary and step.kind == "summary"):
            kept.add(at)
    return (kept | {user, *newest.values()}) - {-1}


def recent_turns(steps: Sequence[StoredStep], turns: int) -> int:
    """Where the last `turns` turns begin."""
    if not turns:
        return len(steps)
    starts = [at for at, step in enumerate(steps) if step.kind == "user"]
    return starts[-turns] if turns <= len(starts) else 0
