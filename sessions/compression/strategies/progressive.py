from collections.abc import Mapping

from sessions.compression.strategies.hybrid import check_strategy
from sessions.compression.window import Plan, Strategy, Target, Window
from sessions.errors import InvalidArgument
from sessions.limits import check_count


class Progressive:
    """Picks the strategy of the highest token count that the window has reached.

    A window below them all gets the lowest one's.
    """

    def __init__(self, strategies: Mapping[int, Strategy]) -> None:
        if not (isinstance(strategies, Mapping) and strategies):
            raise InvalidArgument(
                "Progressive takes a dict from tokens to strategies, such as "
                "{0: ClipToolResults(), 20_000: Summary()}."
            )
        for tokens, strategy in strategies.items():
            check_count("Each key of Progressive", tokens)
            check_strategy(strategy)
        self.strategies = dict(sorted(strategies.items()))

    async def plan(self, window: Window, target: Target) -> Plan:
        reached = [tokens for tokens in self.strategies if tokens <= window.tokens]
        level = max(reached, default=min(self.strategies))
        return await window.plan(self.strategies[level], target)

    def __repr__(self) -> str:
        return f"Progressive({self.strategies!r})"
