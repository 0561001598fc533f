"""The steps from which a context is made."""

from collections.abc import Iterable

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
        """The window with these messages added at its end."""
        steps: list[StoredStep] = list(self.steps)
        system: list[Message] = []
        taken = extend(steps, system, messages)
        prompt = (
            (*self.prompt, *(StoredStep.of([each]) for each in system)) if system else self.prompt
        )
        return LazyWindow(prompt, tuple(steps), self.tail, self.unread, self.size + taken)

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
