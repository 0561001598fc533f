from sessions.compression.strategies.clip import ClipToolResults
from sessions.compression.strategies.summary import Summary, summary_allowance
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
            except NothingToSave as error:
                if error.is_trivial:
                    continue
                break  # wait for more, rather than drop without a summary
            whole, window = whole.then(plan), window.apply(plan)
            if target.met_by(window):
                break
        return whole

    def __repr__(self) -> str:
        return f"Hybrid({', '.join(map(repr, self.strategies))})"


def name_of(strategy: Strategy) -> str:
    """For its checkpoints. A Hybrid that does more than clip, summarise or cut lists its parts."""
    if type(strategy) is not Hybrid:
        return type(strategy).__name__
    usual = (ClipToolResults, Summary, Truncate, ClipOlder, LastResort)
    if all(type(each) in usual for each in strategy.strategies):
        return "Hybrid"
    return f"Hybrid({', '.join(map(name_of, strategy.strategies))})"


class ClipOlder:
    """Spares the newest steps that fit beside a summary: their results are the ones in use."""

    def plan(self, window: Window, target: Target) -> Plan:
        plan = ClipToolResults().plan(window, target)
        if target.tokens is None:
            return plan
        # Where one result is larger than the target, clipping it may spare all that came before.
        share = max(ClipToolResults.max_tokens, target.tokens // 10)
        free = [s for s in window.steps if not s.protected and s.messages[-1].role == "tool"]
        outsized = {step: share for step in free if step.tokens > max(target.tokens, share)}
        saved = sum([step.tokens - share for step in outsized])
        if saved and target.allows(window.tokens - saved, window.size):
            return Plan(clip=outsized)
        room = summary_allowance(window, target)
        older = window.excess(Target(target.tokens + saved), summary_tokens=room)
        return Plan(clip=outsized | {step: plan.clip[step] for step in older})

    def __repr__(self) -> str:
        return "ClipToolResults() on older steps"


class LastResort:
    def plan(self, window: Window, target: Target) -> Plan:
        is_past_limit = target.limit is not None and not target.limit.met_by(window)
        return Truncate().plan(window, target) if is_past_limit else Plan()

    def __repr__(self) -> str:
        return "Truncate() if past the limit"
