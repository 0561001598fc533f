"""Outlines: the fold's result so far, as seqs.

Every so often an event's row holds one. A reader starts from there, so its work doesn't depend on
the length of the log.

A checkpoint's outline lists its whole window, with its own seq in the summary's place. Any other
lists only the summary, what is always kept and, from index `tail`, the last step. Those others are
only shortcuts, and can be rebuilt from the events.
"""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.json import Decoder, encode

from sessions.context.lazy_window import LazyWindow
from sessions.log import attachments, rows
from sessions.log.pins import NO_PINS, Pins
from sessions.log.rows import Row
from sessions.log.snapshot import Lift, Snapshot
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep, size_of
from sessions.tokens.learned import NOTHING_LEARNED, Bill, Learned

OUTLINE_EVERY = 32  # events


class Outline(Struct, omit_defaults=True):
    """The fields are those of `LazyWindow` and `Snapshot`, and their names are stored."""

    prompt: list[int] = []
    steps: list[list[int]] = []
    tail: int = 0
    unread: int = 0
    state: list[int] = []
    moved: int = 0
    rewound: int = 0
    checkpoint: int = 0
    learned: Learned = NOTHING_LEARNED
    lift: Lift | None = None
    pins: Pins = NO_PINS
    surplus: int = 0  # the first release's, in place of `learned`
    tip: int = 0  # not stored: it is the row's own seq

    @staticmethod
    def read(row: Row) -> "Outline":
        outline = _DECODER.decode(row.outline or "{}")
        outline.tip = row.seq
        return outline

    @property
    def seqs(self) -> set[int]:
        """The events from which it is restored."""
        return {self.checkpoint}.union(self.prompt, *self.steps) - {0}

    def restore(self, found: Mapping[int, Row], decoded: Mapping[int, Message] = {}) -> Snapshot:
        def shown(seqs: list[int]) -> list[Message]:  # an aside that was erased shows nothing
            return [m for seq in seqs if (m := decoded.get(seq) or rows.shown_of(found[seq]))]

        stored = rows.fields(found[self.checkpoint]) if self.checkpoint else {}
        clips = dict(stored.get("clips", ()))
        steps, tail = [], 0
        for at, seqs in enumerate(self.steps):
            if messages := shown(seqs):
                steps.append(self.pins.step_of(messages, clips, self.checkpoint))
                tail += at < self.tail
        prompt = tuple(StoredStep.of([message]) for message in shown(self.prompt))
        return Snapshot(
            LazyWindow(prompt, tuple(steps), tail, self.unread, self.unread + size_of(steps)),
            tip=self.tip,
            move_seq=self.moved,
            rewind_seq=self.rewound,
            checkpoint_seq=self.checkpoint,
            strategy=stored.get("strategy", ""),
            state_seqs=tuple(self.state),
            learned=Learned((Bill(fixed=self.surplus),)) if self.surplus else self.learned,
            lift=self.lift,
            pins=self.pins,
            lacks_bytes=attachments.are_lacking((*prompt, *steps)),
        )


_DECODER = Decoder(Outline)


def outline_of(snapshot: Snapshot, window: LazyWindow) -> str:
    """The text to store. `window` is the snapshot's, with as much of it read as is to be listed."""
    outline = Outline(
        prompt=[step.seq for step in window.prompt],
        steps=[[message.seq for message in step.messages] for step in window.steps],
        tail=window.tail,
        unread=window.unread,
        state=list(snapshot.state_seqs),
        moved=snapshot.move_seq,
        rewound=snapshot.rewind_seq,
        checkpoint=snapshot.checkpoint_seq,
        learned=snapshot.learned,
        lift=snapshot.lift,
        pins=snapshot.pins,
    )
    return encode(outline).decode()
