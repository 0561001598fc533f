"""The fold: a session as of one event, from the events of that branch."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from sessions.context.lazy_window import LazyWindow
from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep


class Snapshot(Struct, frozen=True):
    window: LazyWindow = LazyWindow()
    tip: int = 0  # the event that this is as of
    said: int = 0  # the branch's newest message, unless that came before the fold began
    said_before: int = 0  # the message before that, likewise
    move_seq: int = 0  # the newest message or rewind
    rewind_seq: int = 0  # the newest rewind
    checkpoint_seq: int = 0  # the newest checkpoint
    state_seqs: tuple[int, ...] = ()  # the events that make up the state
    surplus: int = 0  # tokens billed beyond those counted
    events_since_outline: int = 0  # events since the newest outline
    outline_size: int = 0  # messages listed in the newest outline written here
    erasures: int = 0  # the session's count of redactions when this was read
    erased_through: int = 0  # its newest event at the last of them

    @property
    def strip_through(self) -> int:
        """Reasoning up to here was signed for a history that has since changed."""
        return max(self.checkpoint_seq, self.erased_through)

    def then(self, events: Iterable[Row | Message]) -> "Snapshot":
        """After the next events of the branch. A live checkpoint is never among them."""
        tip, move_seq, rewind_seq = self.tip, self.move_seq, self.rewind_seq
        said, said_before = self.said, self.said_before
        state, surplus, events_since_outline = (
            self.state_seqs,
            self.surplus,
            self.events_since_outline,
        )
        messages = []
        for event in events:
            tip, events_since_outline = event.seq, events_since_outline + 1
            if isinstance(event, Message):
                message = event
            else:
                if event.outline:
                    events_since_outline = 0
                if event.kind == rows.REWIND:
                    move_seq = rewind_seq = tip
                elif event.kind == rows.STATE:
                    state = (tip,) if "whole" in rows.fields(event) else (*state, tip)
                if not (shown := rows.shown_of(event)):
                    continue
                message = shown
            messages.append(message)
            if message.origin == "message":
                said_before, said, move_seq = said, tip, tip
                if message.extra:
                    surplus = message.extra.get("surplus", surplus)
        return Snapshot(
            self.window.then(messages) if messages else self.window,
            tip,
            said,
            said_before,
            move_seq,
            rewind_seq,
            self.checkpoint_seq,
            state,
            surplus,
            events_since_outline,
            self.outline_size,
            self.erasures,
            self.erased_through,
        )

    def newest(self, count: int) -> list[Message] | None:
        """The end of the branch, oldest first, if it is held here with no other event between."""
        messages = self.window.run_to(self.said, count)
        is_enough = len(messages) == count or (messages and messages[0].seq == 1)
        return messages if is_enough else None

    def taken_back(self) -> "tuple[Message, Snapshot] | None":
        """The newest message and the target of a rewind past it, if that needs no reading."""
        newest, window = self.newest(1), self.window.without(self.said)
        if not (newest and window) or "surplus" in newest[0].extra:
            return None
        if max((self.checkpoint_seq, *self.state_seqs)) > self.said:
            return None
        tip = self.said - 1
        said = self.said_before or (tip if window.run_to(tip, 1) else 0)
        return newest[0], replace(self, window=window, tip=tip, said=said, said_before=0)

    def within(self, keep: int) -> "Snapshot":
        """With only the newest `keep` steps held in memory, once there are twice as many."""
        if len(self.window.steps) - self.window.tail <= 2 * keep:
            return self
        return replace(self, window=self.window.trimmed(keep))

    def sharing(self, other: "Snapshot") -> "Snapshot":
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

    def backed_by(self, other: "Snapshot") -> "Snapshot":
        """With its unread steps filled in from another snapshot that has the same past."""
        own, theirs = self.window, other.window
        if not own.unread or self.checkpoint_seq != other.checkpoint_seq:
            return self
        seqs = [step.seq for step in theirs.steps]
        joint = own.steps[own.tail].seq
        if joint not in seqs[theirs.tail :]:
            return self
        older = theirs.steps[: seqs.index(joint)]
        if not set(seqs[: len(older)]).issuperset([step.seq for step in own.steps[: own.tail]]):
            return self
        steps = (*older, *own.steps[own.tail :])
        return replace(
            self, window=LazyWindow(own.prompt, steps, theirs.tail, theirs.unread, own.size)
        )
