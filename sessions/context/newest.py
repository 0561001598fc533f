"""Going through a window from its newest step, as far as there is room."""

from collections.abc import Set

from sessions.context.attachment_limits import Weight, is_past
from sessions.context.lazy_window import LazyWindow
from sessions.context.render import Renderer
from sessions.context.step_writer import Variant
from sessions.messages.steps import StoredStep


class NewestFirst:
    """Counts steps from the newest. Attachments past `share` of a limit cost only their names.

    Once a limit is reached, a request fills between `LEFT_AFTER_CUT` of it and all of it. So
    `share=LEFT_AFTER_CUT` gives the least that the steps can cost, and `share=1` the most.
    """

    def __init__(self, renderer: Renderer, strip: float, share: float = 1) -> None:
        self._renderer, self._strip, self._share = renderer, strip, share
        self._newer = Weight(0)  # of the attachments that have been counted

    def tokens(self, step: StoredStep) -> int:
        """For the step before the one that was last counted."""
        renderer, named = self._renderer, 0
        rendered = renderer.render(step, self._strip)
        for weight in reversed(rendered.attachments):
            self._newer = self._newer.plus(weight)
            named += is_past(self._newer, self._share, renderer.rules)
        if not named:
            return rendered.tokens
        variant = Variant(strip_reasoning=renderer.strips(step, self._strip), named_media=named)
        return renderer.variant(step, variant).tokens

    def within(self, left: float, window: LazyWindow, placed: Set[int]) -> tuple[list[int], bool]:
        """The places of the newest steps that fit in `left` tokens, and whether all read ones do.

        The steps at the `placed` places have been paid for already, at their full cost.
        """
        steps, render, strip, chosen = window.steps, self._renderer.render, self._strip, list[int]()
        for at in range(len(steps) - 1, window.tail - 1, -1):
            rendered = render(steps[at], strip)
            left -= self.tokens(steps[at]) if rendered.attachments else rendered.tokens
            if at in placed:
                left += rendered.tokens
            elif left < 0:
                return chosen, False
            else:
                chosen.append(at)
        return chosen, left >= 0
