from dataclasses import dataclass

from sessions.compression.window import Plan, Target, Window
from sessions.limits import check_count


@dataclass(frozen=True)
class Summary:
    """Replaces older steps, and the previous summary, with one summary."""

    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.max_tokens is not None:
            check_count("max_tokens", self.max_tokens, least=1)

    async def plan(self, window: Window, target: Target) -> Plan:
        room = target.summary_tokens
        if self.max_tokens is not None:
            room = self.max_tokens if target.tokens is None else min(room, self.max_tokens)
        older = window.excess(target, summary_tokens=room)
        return Plan(drop=older, summary=await window.summarize(older, max_tokens=room))
