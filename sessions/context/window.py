"""The steps from which a context is made."""

from collections.abc import Iterable
from typing import NamedTuple

from sessions.messages.message import Message
from sessions.messages.steps import Step, always_kept, extend, last_index


class Steps(NamedTuple):
    """A window, of which the older steps may be left unread.

    From `tail` on, `steps` has every step. Before it, it has at least the summary and whatever is
    always kept.
    """

    prompt: tuple[Step, ...] = ()  # the leading system messages
    steps: tuple[Step, ...] = ()
    tail: int = 0
    unread: int = 0  # messages of the window that are not in `steps`
    size: int = 0  # messages of the window, read or not, without the prompt

    @property
    def summary(self) -> Step | None:
        return next((step for step in self.steps if step.kind == "summary"), None)

    def then(self, messages: Iterable[Message]) -> "Steps":
        steps: list[Step] = list(self.steps)
        system: list[Message] = []
        taken = extend(steps, system, messages)
        prompt = (*self.prompt, *(Step([each]) for each in system)) if system else self.prompt
        return Steps(prompt, tuple(steps), self.tail, self.unread, self.size + taken)

    def trimmed(self, keep: int) -> "Steps":
        """The same window, with only its newest `keep` steps read, and at least its last."""
        cut = max(self.tail, min(len(self.steps) - keep, last_index(self.steps)))
        kept = always_kept(self.steps)
        older = [s for at, s in enumerate(self.steps[:cut]) if at in kept or s.kind == "summary"]
        steps = (*older, *self.steps[cut:])
        unread = self.size - sum([len(step.messages) for step in steps])
        return Steps(self.prompt, steps, len(older) if unread else 0, unread, self.size)

    def only(self, keep: int) -> "Steps":
        """The window with nothing to show but its newest `keep` steps and what is always kept."""
        return self.trimmed(keep)._replace(tail=0, unread=0)
