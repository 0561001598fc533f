from dataclasses import dataclass

from sessions.compression.window import Plan, Target, Window
from sessions.limits import check_count

# Quoting takes more room than writing, and still tells far more per token than old steps do. So
# under a small limit KeyFacts gets more: four fifths of the target, not half.
_MORE, _AMPLE = 1.6, 8_000


def summary_allowance(window: Window, target: Target) -> int:
    if target.tokens is None or not window._summarizer.is_default:
        return target.summary_tokens
    return max(target.summary_tokens, min(int(_MORE * target.summary_tokens), _AMPLE))


@dataclass(frozen=True)
class Summary:
    """Replaces older steps, and the previous summary, with one summary."""

    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.max_tokens is not None:
            check_count("max_tokens", self.max_tokens, least=1)

    async def plan(self, window: Window, target: Target) -> Plan:
        room = summary_allowance(window, target)
        if self.max_tokens is not None:
            room = self.max_tokens if target.tokens is None else min(room, self.max_tokens)
        older = window.excess(target, summary_tokens=room)
        return Plan(drop=older, summary=await window.summarize(older, max_tokens=room))
