"""A last step whose results are so large that making room for them would cost the recent work.

A last step that would take over three quarters of the budget is clipped for that request alone. One
that alone passes `max_tokens` stays whole, and isn't counted. Once the model has read a result that
is larger than the target, `Hybrid()` clips it first, to a tenth of the target.
"""

from collections.abc import Sequence
from dataclasses import replace

from sessions.compression.plan import Step, Target
from sessions.context.render import Renderer
from sessions.messages.steps import StoredStep, last_index

MOST_OF_ROOM = 0.75  # a larger step is clipped for the request, and what came before may keep this
_FULLEST_TARGET = 0.85  # of the limit


def tokens_of_last_results(steps: Sequence[StoredStep], renderer: Renderer) -> int:
    """The last step's tokens, or 0 if it has no tool result."""
    last = last_index(steps)
    has_results = last >= 0 and steps[last].messages[-1].role == "tool"
    return renderer.render(steps[last]).tokens if has_results else 0


def is_outsized(tokens: int, limit: Target, room: float) -> bool:
    """Whether no compression could hold the limit, or a budget's `room`, with this step whole."""
    return limit.tokens is not None and tokens > min(limit.tokens, MOST_OF_ROOM * room)


def widened(target: Target, last: Step) -> Target:
    """A large result that fits goes on top of the target, as far as the limit allows."""
    if not (target.tokens and target.limit and target.limit.tokens):
        return target
    if last.messages[-1].role != "tool" or last.tokens <= target.tokens / 2:
        return target
    fullest = max(target.tokens, int(_FULLEST_TARGET * target.limit.tokens))
    added = min(last.tokens, fullest - target.tokens)
    return replace(target, tokens=target.tokens + added, _added=added)
