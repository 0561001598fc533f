"""The steps from which a context is made."""

from collections.abc import Iterable
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from sessions.messages.message import Message
from sessions.messages.steps import StoredStep, always_kept, extend, last_index, size_of


class LazyWindow(Struct, frozen=True):
    """A window, of which the older steps may be left unread.

    From the index `tail` on, `steps` has no gaps. Before that index it has only the summary and
    the steps that are always kept.
    """

    prompt: tuple[StoredStep, ...] = ()  # the leading system messages
    steps: tuple[StoredStep, ...] = ()
    tail: int = 0
    unread: int = 0  # messages of the window that are not in `steps`
    size: int = 0  # messages of the window, read or not, without the prompt

    @property
    def summary(self) -> StoredStep | None:
        return next((step for step in self.steps if step.kind == "summary"), None)

    def then(self, messages: Iterable[Message]) -> "LazyWindow":
        steps: list[StoredStep] = list(self.steps)
        system: list[Message] = []
        taken = extend(steps, system, messages)
        prompt = (
            (*self.prompt, *(StoredStep.of([each]) for each in system)) if system else self.prompt
        )
        return LazyWindow(prompt, tuple(steps), self.tail, self.unread, self.size + taken)

    def run_to(self, last: int, count: int) -> list[Message]:
        """The window's last messages, up to `count`, while their seqs count down from `last`."""
        run: list[Message] = []
        for step in chain(reversed(self.steps), reversed(self.prompt)):
            for message in reversed(step.messages):
                if len(run) == count or (message.seq, message.origin) != (last, "message"):
                    return run[::-1]
                run.append(message)
                last -= 1
        return run[::-1]

    def without(self, seq: int) -> "LazyWindow | None":
        """As it was before its last step took that message, if enough has been read to tell."""
        if not self.steps or (last := self.steps[-1]).messages[-1].seq != seq:
            return None
        steps = self.steps[:-1]
        if earlier := last.messages[:-1]:
            steps += (StoredStep.of(earlier, last.clips),)
        if self.unread:  # what is always kept in the message's place must have been read
            kinds = (steps[at].kind for at in range(len(steps) - 1, self.tail - 1, -1))
            is_newest_of_kind = last.kind in ("user", "system") and last.kind not in kinds
            if last_index(steps) < self.tail or is_newest_of_kind or last.compacts:
                return None
        return LazyWindow(self.prompt, steps, self.tail, self.unread, self.size - 1)

    def trimmed(self, keep: int) -> "LazyWindow":
        """The same window, with only its newest `keep` steps read, and at least its last."""
        cut = max(self.tail, min(len(self.steps) - keep, last_index(self.steps)))
        kept = sorted(always_kept(self.steps, with_summary=True))
        older = [self.steps[at] for at in kept if at < cut]
        steps = (*older, *self.steps[cut:])
        unread = self.size - size_of(steps)
        return LazyWindow(self.prompt, steps, len(older) if unread else 0, unread, self.size)

    def only(self, keep: int) -> "LazyWindow":
        """The window with nothing to show but its newest `keep` steps and what is always kept."""
        return replace(self.trimmed(keep), tail=0, unread=0)
