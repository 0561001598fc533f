from sessions.compression.strategies.clip import ClipToolResults
from sessions.compression.strategies.summary import Summary
from sessions.compression.strategies.truncate import Truncate
from sessions.compression.window import NothingToSave, Plan, Strategy, Target, Window
from sessions.errors import InvalidArgument


def check_strategy(strategy: object) -> None:
    if isinstance(strategy, type) or not callable(getattr(strategy, "plan", None)):
        found = f"the class {strategy.__name__}" if isinstance(strategy, type) else repr(strategy)
        raise InvalidArgument(
            "A strategy must be an object with a plan(window, target) method, such as Summary(), "
            f"not {found[:60]}."
        )


class Hybrid:
    """Runs strategies in order until the target is met.

    By default it clips old tool results, summarises, and truncates only if the window is still
    past its limit.
    """

    def __init__(self, *strategies: Strategy) -> None:
        for strategy in strategies:
            check_strategy(strategy)
        self.strategies = strategies or (ClipOlder(), Summary(), LastResort())

    async def plan(self, window: Window, target: Target) -> Plan:
        whole = Plan()
        for strategy in self.strategies:
            try:
                plan = await window.plan(strategy, target)
            except NothingToSave as verdict:
                if verdict.is_trivial:
                    continue
                break  # wait for more, rather than drop without a summary
            whole, window = whole.then(plan), window.apply(plan)
            if target.met_by(window):
                break
        return whole

    def __repr__(self) -> str:
        return f"Hybrid({', '.join(map(repr, self.strategies))})"


def name_of(strategy: Strategy) -> str:
    """For its checkpoints. Erasure trusts a plain "Hybrid" to summarise only what it replaces."""
    if type(strategy) is not Hybrid:
        return type(strategy).__name__
    narrow = (ClipToolResults, Summary, Truncate, ClipOlder, LastResort)
    if all(type(each) in narrow for each in strategy.strategies):
        return "Hybrid"
    return f"Hybrid({', '.join(map(name_of, strategy.strategies))})"


class ClipOlder:
    """Spares the newest steps that fit beside a summary: their results are the ones in use."""

    def plan(self, window: Window, target: Target) -> Plan:
        plan = ClipToolResults().plan(window, target)
        if target.tokens is None:
            return plan
        older = window.excess(Target(target.tokens), summary_tokens=target.summary_tokens)
        return Plan(clip={step: plan.clip[step] for step in older})

    def __repr__(self) -> str:
        return "ClipToolResults() on older steps"


class LastResort:
    def plan(self, window: Window, target: Target) -> Plan:
        is_past_limit = target.limit is not None and not target.limit.met_by(window)
        return Truncate().plan(window, target) if is_past_limit else Plan()

    def __repr__(self) -> str:
        return "Truncate() if past the limit"
