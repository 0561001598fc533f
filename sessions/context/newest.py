"""Going through a window from its newest step, as far as there is room."""

from collections.abc import Iterator, Sequence, Set

from sessions.context.adapting import Variant
from sessions.context.attachments import Weight, is_past
from sessions.context.lazy_window import LazyWindow
from sessions.context.render import Renderer
from sessions.messages.steps import StoredStep


def costs_from_newest(
    steps: Sequence[StoredStep], renderer: Renderer, strip: float, share: float = 1
) -> Iterator[int]:
    """Each step's tokens, where attachments past that share of the limits cost only their names.

    A request sends between `LEFT_AFTER_CUT` and all of a limit that it has reached. So the first
    share gives the least that the steps can cost, and the second the most.
    """
    render, newer = renderer.render, Weight(0)
    for step in reversed(steps):
        rendered = render(step, strip)
        if rendered.attachments:
            named = 0
            for weight in reversed(rendered.attachments):
                newer = newer.plus(weight)
                named += is_past(newer, share, renderer.rules)
            if named:
                variant = Variant(strip_reasoning=renderer.strips(step, strip), named_media=named)
                rendered = renderer.variant(step, variant)
        yield rendered.tokens


def newest_within(
    window: LazyWindow,
    placed: Set[int],
    left: float,
    renderer: Renderer,
    strip: float,
    share: float = 1,
) -> tuple[list[int], bool]:
    """The places of the newest steps that fit in `left` tokens, and whether that is all read.

    The steps at the `placed` places have been paid for already, at their full cost.
    """
    steps, chosen = window.steps, list[int]()
    places = range(len(steps) - 1, window.tail - 1, -1)
    for at, tokens in zip(places, costs_from_newest(steps, renderer, strip, share), strict=False):
        if at in placed:
            left += renderer.render(steps[at], strip).tokens - tokens
        elif (left := left - tokens) < 0:
            return chosen, False
        else:
            chosen.append(at)
    return chosen, left >= 0
