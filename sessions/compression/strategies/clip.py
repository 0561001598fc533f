from dataclasses import dataclass

from sessions.compression.window import Plan, Target, Window
from sessions.limits import check_count


@dataclass(frozen=True)
class ClipToolResults:
    """Shortens each long result that the model has read to its head and tail."""

    max_tokens: int = 500

    def __post_init__(self) -> None:
        check_count("max_tokens", self.max_tokens, least=1)

    def plan(self, window: Window, target: Target) -> Plan:
        return Plan(clip=dict.fromkeys(window.steps, self.max_tokens))
