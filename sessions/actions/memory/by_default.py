"""Whether an application that said nothing of memory wants its old messages forgotten."""

from sessions.actions.backend import Access
from sessions.compression.strategies import (
    ClipToolResults,
    Hybrid,
    Importance,
    Progressive,
    Truncate,
)
from sessions.log.snapshot import Snapshot

_FORGETTING = (Truncate, Importance, ClipToolResults)
_SUMMARISING = ("Hybrid", "Summary", "Hierarchical", "Topics", "Rollover", "Lift")


def wants_memory(access: Access, snapshot: Snapshot) -> bool:
    """By default it does, unless it chose a strategy that writes no summary."""
    if access.memory:
        return access.memory.enabled
    if access.compression and _writes_no_summary(access.compression.strategy):
        return False
    if not snapshot.checkpoint_seq:
        return True
    # A strategy may also be passed to `compress()`, or be the application's own.
    name = snapshot.strategy.partition("+")[0]
    if name in [each.__name__ for each in _FORGETTING]:
        return False
    return name in _SUMMARISING or any(step.kind == "summary" for step in snapshot.window.steps)


def _writes_no_summary(strategy: object) -> bool:
    if isinstance(strategy, Hybrid):
        return all(map(_writes_no_summary, strategy.strategies))
    if isinstance(strategy, Progressive):
        return all(map(_writes_no_summary, strategy.strategies.values()))
    return isinstance(strategy, _FORGETTING)
