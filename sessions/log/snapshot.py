"""The fold: a session as of one event, from the events of that branch."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from sessions.context.lazy_window import LazyWindow
from sessions.log import attachments, rows
from sessions.log.branches import Branches
from sessions.log.pins import NO_PINS, Pins, after_pin
from sessions.log.rows import Row
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep
from sessions.tokens.learned import NOTHING_LEARNED, Learned


class Lift(Struct, frozen=True):
    """What it takes to undo a checkpoint that a budget caused. Its fields' names are stored."""

    budget: int
    before: int = 0  # the event before the checkpoint
    tokens: int = 0  # that it saved
    messages: int = 0


class Snapshot(Struct, frozen=True):
    window: LazyWindow = LazyWindow()
    tip: int = 0  # the event that this is as of
    move_seq: int = 0  # the newest message or rewind
    rewind_seq: int = 0  # the newest rewind
    checkpoint_seq: int = 0  # the newest checkpoint
    strategy: str = ""  # that wrote it
    state_seqs: tuple[int, ...] = ()  # the events that make up the state
    learned: Learned = NOTHING_LEARNED
    lift: Lift | None = None  # if the newest checkpoint was made only to meet a budget
    pins: Pins = NO_PINS
    lacks_bytes: bool = False  # its messages may hold markers in place of attachments
    events_since_outline: int = 0
    outline_size: int = 0  # messages listed in the newest outline that this process wrote
    # The rest describe the whole log when this was read, even if this is of an earlier event.
    erasures: int = 0  # how many have touched it
    erased_through: int = 0  # its newest event at the last of them
    digest: int = 0  # of its events
    branches: Branches = Branches()  # its rewinds, as far as they have been read
    # These two are set for one request, by memory.
    requoted_through: int = 0  # where it last changed what was shown
    displaced: int = 0  # messages that gave way to its quotation, and that `window` doesn't count

    @property
    def strip_through(self) -> int:
        """Reasoning up to here was signed for a history that has since changed."""
        return max(
            self.requoted_through, self.checkpoint_seq, self.erased_through, self.pins.reshown
        )

    def then(self, events: Iterable[Row | Message], found: Mapping[int, Row] = {}) -> "Snapshot":
        """After the next events of the branch. A checkpoint is instead loaded from its outline.

        For pins, `found` must hold the checkpoint and the messages that `pins.needed_by` names.
        """
        window, pins, lacks_bytes = self.window, self.pins, self.lacks_bytes
        tip, move_seq, rewind_seq = self.tip, self.move_seq, self.rewind_seq
        state_seqs, learned = self.state_seqs, self.learned
        since_outline = self.events_since_outline
        shown: list[Message] = []
        for event in events:
            tip, since_outline = event.seq, since_outline + 1
            if isinstance(event, Row):
                if event.outline:
                    since_outline = 0
                if event.kind == rows.REWIND:
                    move_seq = rewind_seq = tip
                elif event.kind == rows.STATE:
                    state_seqs = (tip,) if "whole" in rows.fields(event) else (*state_seqs, tip)
                elif event.kind == rows.REFUSAL:
                    learned = learned.after_refusal(rows.fields(event))
                elif event.kind == rows.PIN:
                    window, pins = after_pin(
                        window.then(shown), pins, self.checkpoint_seq, event, found
                    )
                    shown, lacks_bytes = [], True
            if message := rows.shown_of(event) if isinstance(event, Row) else event:
                shown.append(message)
                if message.origin == "message":
                    move_seq = tip
                    lacks_bytes = lacks_bytes or attachments.KEY in message.extra
                    if message.role == "assistant" and (message.extra or learned.ceilings):
                        learned = learned.after_reply(message.format, message.extra)
        return replace(
            self,
            window=window.then(shown) if shown else window,
            pins=pins,
            lacks_bytes=lacks_bytes,
            tip=tip,
            move_seq=move_seq,
            rewind_seq=rewind_seq,
            state_seqs=state_seqs,
            learned=learned,
            events_since_outline=since_outline,
        )

    def in_log_of(self, other: "Snapshot") -> "Snapshot":
        """With what the other knows of the whole log."""
        return replace(
            self,
            erasures=other.erasures,
            erased_through=other.erased_through,
            digest=other.digest,
            branches=other.branches,
        )

    def within(self, keep: int) -> "Snapshot":
        """With only the newest `keep` steps held in memory, once there are twice as many."""
        if len(self.window.steps) - self.window.tail <= 2 * keep:
            return self
        return replace(self, window=self.window.trimmed(keep))

    def reusing_steps_of(self, other: "Snapshot") -> "Snapshot":
        """With the other's steps in place of equal ones, since those are already counted."""
        known = {step.seq: step for step in (*other.window.prompt, *other.window.steps)}

        def shared(step: StoredStep) -> StoredStep:
            twin = known.get(step.seq)
            is_equal = twin and twin.messages == step.messages and twin.clips == step.clips
            return twin if twin and is_equal else step

        prompt, steps = (
            tuple(map(shared, each)) for each in (self.window.prompt, self.window.steps)
        )
        return replace(self, window=replace(self.window, prompt=prompt, steps=steps))

    def filled_in_from(self, other: "Snapshot") -> "Snapshot":
        """With its unread steps filled in from another snapshot that has the same past."""
        own, theirs = self.window, other.window
        if not own.unread or (self.checkpoint_seq, self.pins) != (other.checkpoint_seq, other.pins):
            return self
        seqs = [step.seq for step in theirs.steps]
        joint = own.steps[own.tail].seq
        if joint not in seqs[theirs.tail :]:
            return self
        older = theirs.steps[: seqs.index(joint)]
        if not set(seqs[: len(older)]).issuperset([step.seq for step in own.steps[: own.tail]]):
            return self
        steps = (*older, *own.steps[own.tail :])
        window = LazyWindow(own.prompt, steps, theirs.tail, theirs.unread, own.size)
        return replace(self, window=window, lacks_bytes=self.lacks_bytes or other.lacks_bytes)
