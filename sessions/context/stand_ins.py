"""Stand-ins, for where the provider needs a turn that the conversation lacks."""

from collections.abc import Sequence

from sessions.context.render import Rendered, Renderer
from sessions.messages.parts import COMPACTION
from sessions.messages.steps import StoredStep

_TAKING_TURNS = {("user", "assistant"), ("assistant", "user")}  # as nearly all steps are


def with_stand_ins(
    steps: Sequence[StoredStep], shown: list[Rendered], renderer: Renderer, *, is_special: bool
) -> list[Rendered]:
    """`is_special` if any of the steps is a system message, or has a late result."""
    format = renderer.format
    # Most requests can need one only at their start.
    checks_all = is_special or renderer.rules.alternates or format.calls_follow_user
    spaced: list[Rendered] = []
    has_begun = False
    for at, each in enumerate(shown):
        if has_begun and not checks_all:
            return spaced + shown[at:]
        if not has_begun:
            if each.first_role != "system" or not format.lists_system:
                has_begun = True
                if each.first_role in ("assistant", "system") and not _is_compaction(
                    steps[at], renderer
                ):
                    spaced.append(renderer.opening)
        elif (spaced[-1].last_role, each.first_role) not in _TAKING_TURNS and (
            stand_in := _between(spaced[-1], each, steps[at], renderer)
        ):
            spaced.append(stand_in)
        spaced.append(each)
    return spaced


def _between(
    before: Rendered, after: Rendered, step: StoredStep, renderer: Renderer
) -> Rendered | None:
    format, alternates = renderer.format, renderer.rules.alternates
    match before.last_role, after.first_role:
        case "assistant", "assistant":
            is_converted_call = after.call_ids and step.messages[0].format != format.name
            if alternates or (format.calls_follow_user and is_converted_call):
                return renderer.opening
        case "assistant", "system" if not format.lists_system:
            return renderer.opening
        case "user" | "tool", "user" if alternates:
            return renderer.acknowledgement
        case "user", "tool" if format.merges_results:  # no text may come ahead of a result
            return renderer.acknowledgement
    return None


def _is_compaction(step: StoredStep, renderer: Renderer) -> bool:
    """Such an item stands for everything before it, the user's opening too."""
    first = step.messages[0]
    return first.format == renderer.format.name and first.raw.get("type") == COMPACTION
