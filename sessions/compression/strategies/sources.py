"""What a strategy's summary may have been made from, which erasure needs to know."""

from sessions.compression.strategies.clip import ClipToolResults
from sessions.compression.strategies.hierarchical import Hierarchical
from sessions.compression.strategies.hybrid import ClipOlder, Hybrid, LastResort
from sessions.compression.strategies.importance import Importance
from sessions.compression.strategies.progressive import Progressive
from sessions.compression.strategies.summary import Summary
from sessions.compression.strategies.truncate import Truncate
from sessions.compression.window import Strategy

# Exact types, as a subclass may do anything. Topics names a topic from steps that stay.
_QUOTE_ONLY_WHAT_THEY_DROP = frozenset(
    {ClipOlder, ClipToolResults, Hierarchical, Importance, LastResort, Summary, Truncate}
)


def may_quote_kept_steps(strategy: Strategy) -> bool:
    if type(strategy) is Hybrid:
        return any(map(may_quote_kept_steps, strategy.strategies))
    if type(strategy) is Progressive:
        return any(map(may_quote_kept_steps, strategy.strategies.values()))
    return type(strategy) not in _QUOTE_ONLY_WHAT_THEY_DROP
