"""The rules that hold between steps, which no step can meet by itself."""

from collections.abc import Sequence
from operator import attrgetter

from sessions.context.render import Rendered, Renderer, payloads_of
from sessions.context.repair import Variant
from sessions.messages.parts import COMPACTION
from sessions.messages.steps import StoredStep

_ITEMS = attrgetter("items")
_AS_USER = Variant(keep_system=False)


def joined(steps: Sequence[StoredStep], renderer: Renderer, strip: float) -> list[Rendered]:
    """The steps as they are shown side by side, with stand-ins where the user must speak."""
    format, shown = renderer.format, [renderer.render(step, strip) for step in steps]
    if not all(map(_ITEMS, shown)):
        steps = [step for step, each in zip(steps, shown, strict=True) if each.items]
        shown = [each for each in shown if each.items]
    if not format.lists_system:
        _place_system(steps, shown, renderer)
    if not format.repeats_ids:
        _tell_calls_apart(steps, shown, renderer, strip)
    if format.calls_follow_user:
        for at in range(len(steps) - 1, 0, -1):
            is_converted_call = shown[at].call_ids and steps[at].messages[0].format != format.name
            if is_converted_call and _ends_with_model(steps[at - 1], shown[at - 1]):
                shown.insert(at, renderer.opening)
    for at, step in enumerate(steps):
        if not (step.kind == "system" and format.lists_system):
            if step.kind == "assistant" and not _opens_with_compaction(step, renderer):
                shown.insert(at, renderer.opening)
            break
    return shown


def _opens_with_compaction(step: StoredStep, renderer: Renderer) -> bool:
    """Such an item stands for everything before it, the user's opening too."""
    first = step.messages[0]
    return first.format == renderer.format.name and first.raw.get("type") == COMPACTION


def _ends_with_model(step: StoredStep, shown: Rendered) -> bool:
    return step.kind == "assistant" and not shown.call_ids


def _place_system(steps: Sequence[StoredStep], shown: list[Rendered], renderer: Renderer) -> None:
    """A later message keeps the system role only between the user and the model."""
    for at in [at for at, step in enumerate(steps) if step.kind == "system"]:
        is_after_user = at > 0 and payloads_of([shown[at - 1]])[-1].get("role") == "user"
        if not (is_after_user and all(step.kind == "assistant" for step in steps[at + 1 : at + 2])):
            shown[at] = renderer.variant(steps[at], _AS_USER)


def _tell_calls_apart(
    steps: Sequence[StoredStep], shown: list[Rendered], renderer: Renderer, strip: float
) -> None:
    used: set[str] = set()
    for at in [at for at, each in enumerate(shown) if each.call_ids]:
        taken: frozenset[str] = frozenset()
        while not used.isdisjoint(shown[at].call_ids):
            taken |= used.intersection(shown[at].call_ids)
            variant = Variant(renderer.strips(steps[at], strip), taken)
            shown[at] = renderer.variant(steps[at], variant)
        used.update(shown[at].call_ids)
