from dataclasses import dataclass

from sessions.compression.window import Plan, Target, Window
from sessions.limits import check_count


@dataclass(frozen=True)
class Truncate:
    """Keeps the newest messages, down to the target or to `keep`. Any summary stays as it is."""

    keep: int | None = None

    def __post_init__(self) -> None:
        if self.keep is not None:
            check_count("keep", self.keep)

    def plan(self, window: Window, target: Target) -> Plan:
        if self.keep is not None:
            # Protected steps from further back don't use up `keep`.
            newest, going = 0, []
            for step in reversed(window.steps):
                newest += len(step.messages)
                if newest > self.keep:
                    going.append(step)
            return Plan(drop=going)
        return Plan(drop=window.excess(target))
