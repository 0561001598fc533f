"""A provider's own compaction, before which that provider reads nothing.

In Anthropic's format, what came before is not counted, and under a budget it is not sent. Pinned
messages, system messages and a later summary of ours are moved after the compaction.
"""

from collections.abc import Sequence

from sessions.context.lazy_window import LazyWindow
from sessions.messages.formats import Format
from sessions.messages.parts import COMPACTION, HOLDS_COMPACTION, Opaque
from sessions.messages.steps import StoredStep, always_kept, size_of


def compaction_in(steps: Sequence[StoredStep], format: Format) -> int | None:
    """The index of the newest compaction, if this provider ignores what comes before one."""
    if not format.ignores_before_compaction:
        return None
    for at in reversed([at for at, step in enumerate(steps) if COMPACTION in step.settings]):
        parts = (p for m in steps[at].messages if m.format == format.name for p in m.parts)
        if any(type(part) is Opaque and part.type == COMPACTION for part in parts):
            return at
    return None


def in_reading_order(steps: Sequence[StoredStep], format: Format) -> tuple[list[StoredStep], int]:
    """The steps, with those that the model must read moved to just after the compaction.

    It also returns how many steps at the start the provider ignores. That is 0 for a compaction
    inside a framework's own message, since the framework then decides what to send.
    """
    held = [at for at, step in enumerate(steps) if HOLDS_COMPACTION in step.messages[0].raw]
    own = compaction_in(steps, format)
    if not (cut := own or max(held, default=0)):
        return list(steps), 0
    carried = [step for step in steps[:cut] if _is_carried(step, steps[cut])]
    before = [step for step in steps[:cut] if not _is_carried(step, steps[cut])]
    return [*before, steps[cut], *carried, *steps[cut + 1 :]], len(before) if own else 0


def _is_carried(step: StoredStep, compaction: StoredStep) -> bool:
    """Whether a step from before the compaction must be shown after it, to be read."""
    return step.pinned or bool(step.settings - {COMPACTION}) or _is_later_summary(step, compaction)


def _is_later_summary(step: StoredStep, compaction: StoredStep) -> bool:
    return step.kind == "summary" and step.seq > compaction.seq


def without_ignored(window: LazyWindow, format: Format) -> LazyWindow:
    """The window without the steps that the provider would ignore."""
    steps = window.steps
    if not (cut := compaction_in(steps, format)):
        return window
    kept = always_kept(steps)
    carried = [
        s for at, s in enumerate(steps[:cut]) if at in kept or _is_later_summary(s, steps[cut])
    ]
    steps = (*carried, *steps[cut:])
    if cut >= window.tail:
        return LazyWindow(window.prompt, steps, size=size_of(steps))
    # Some of what is unread may follow it.
    tail = window.tail - cut + len(carried)
    return LazyWindow(window.prompt, steps, tail, window.unread, window.unread + size_of(steps))
