"""Pins that were set or removed after their messages were appended."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from sessions.context.lazy_window import LazyWindow
from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import decode
from sessions.messages.message import Message
from sessions.messages.parts import Json
from sessions.messages.steps import NO_CLIPS, Clips, StoredStep, size_of


class Pins(Struct, frozen=True, omit_defaults=True):
    """The pins and unpins of one branch. Its fields' names are stored."""

    # By a message's seq, that of the newest event to pin it, or 0 if it has been unpinned since.
    pinned_at: dict[int, int] = {}
    newest: int = 0  # the newest such event
    reshown: int = 0  # the newest that changed what the window shows

    @staticmethod
    def of(events: Iterable[tuple[int, str]]) -> "Pins":
        """From the seq and body of each of a branch's pin events."""
        bodies = [(seq, decode(body)) for seq, body in sorted((seq, body) for seq, body in events)]
        return Pins({body["target"]: seq if body["pinned"] else 0 for seq, body in bodies})

    def after(self, seq: int, event: Json) -> "Pins":
        pinned_at = {**self.pinned_at, event["target"]: seq if event["pinned"] else 0}
        return replace(self, pinned_at=pinned_at, newest=seq)

    def applied_to(self, message: Message) -> Message:
        at = self.pinned_at.get(message.seq)
        if at is None or bool(at) == message.pinned:
            return message
        extra = {name: value for name, value in message.extra.items() if name != "pinned"}
        return replace(message, extra={**extra, "pinned": True} if at else extra)

    def step_of(self, messages: list[Message], clips: Clips, checkpoint: int) -> StoredStep:
        """`clips` are all of that checkpoint's. A pin that came after it undoes them."""
        if self.pinned_at:
            messages = list(map(self.applied_to, messages))
            if any(self.pinned_at.get(each.seq, 0) > checkpoint for each in messages):
                clips = NO_CLIPS
        return StoredStep.of(messages, {m.seq: clips[m.seq] for m in messages if m.seq in clips})


NO_PINS = Pins()


def after_pin(
    window: LazyWindow, pins: Pins, checkpoint: int, row: Row, found: Mapping[int, Row]
) -> tuple[LazyWindow, Pins]:
    """The window and the pins after a pin event, which may bring back a compressed step.

    `found` holds the window's checkpoint, and the messages of the pinned step.
    """
    event = rows.fields(row)
    pins, seqs, steps = pins.after(row.seq, event), event["step"], list(window.steps)
    if not seqs:
        return window, pins
    clips, is_compressed = {}, False
    if seqs[0] < checkpoint:
        clips = dict(rows.fields(found[checkpoint]).get("clips", ()))
        listed = decode(found[checkpoint].outline or "{}").get("steps", ())
        is_compressed = not any(seqs[0] in each for each in listed)

    old = [step for step in steps if any(m.seq == event["target"] for m in step.messages)]
    later = (n for n, step in enumerate(steps) if step.kind != "summary" and step.seq > seqs[0])
    at = steps.index(old[0]) if old else next(later, len(steps))
    is_compressed |= not (old or window.unread)
    messages = old[0].messages if old else [rows.message_of(found[seq]) for seq in seqs]
    step = pins.step_of(messages, clips, checkpoint)
    new = [step] if step.pinned or (old and not is_compressed) else []
    steps[at : at + len(old)] = new

    size = window.size + (size_of(new) - size_of(old) if is_compressed else 0)
    if size != window.size or any(seq in clips for seq in seqs):
        pins = replace(pins, reshown=row.seq)
    is_in_head = at < window.tail or (at == window.tail and not old)
    tail = window.tail + (len(new) - len(old) if is_in_head and window.unread else 0)
    changed = LazyWindow(window.prompt, tuple(steps), tail, window.unread, size)
    return changed.trimmed(len(steps) - tail), pins


def needed_by(events: list[Row]) -> set[int]:
    """The messages that folding these events needs, besides those of the window."""
    return {seq for row in events if row.kind == rows.PIN for seq in rows.fields(row)["step"]}
