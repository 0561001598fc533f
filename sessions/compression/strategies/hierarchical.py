import re
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt

from sessions.compression.plan import tokens_of
from sessions.compression.window import Plan, Step, Target, Window
from sessions.limits import check_count

_AS_FACTS = "Write only the key facts, as short bullet lines."
_AS_PARAGRAPH = "Write one paragraph that tells what happened."

_HEADING = "\n\nThe next {} turns, in brief:\n"
_MIDDLE = re.compile(r"\n\nThe next (\d{1,9}) turns, in brief:\n(.*)\Z")
_SEPARATOR = " • "  # between the lines of a compressor that writes no paragraphs

_LEAST_SUMMARY = 80  # tokens that a summary may always take
_LEAST_TIER = 24  # tokens; with less, there is only one tier
_SHARE = 1 / 12  # of the tokens that it replaces, while a summary is short
_SLOWING = 1_000  # tokens; a summary of this size grows at half that rate
_MANY_TURNS = 50  # turns; a window of so many is brought down to _SHARE_LEFT of its tokens
_SHARE_LEFT = 0.3


@dataclass(frozen=True)
class Hierarchical:
    """`recent` turns verbatim, up to `middle` more as a paragraph, and the rest as key facts.

    The tiers shrink where the target needs it.

    The paragraph grows until it covers `middle` turns, and then joins the key facts. A run makes at
    most two calls of the compressor. With `KeyFacts`, the paragraph is a row of quotations.

    Past a token limit, the summary takes half of the target. Otherwise it starts at a twelfth of
    what it replaces, and grows as the square root. The recent tier also shrinks where a window of
    50 turns or more would not lose 70% of its tokens.
    """

    recent: int = 10
    middle: int = 20

    def __post_init__(self) -> None:
        check_count("recent", self.recent)
        check_count("middle", self.middle)

    async def plan(self, window: Window, target: Target) -> Plan:
        aged = [step for step in window.steps if step.age >= self.recent and not step.protected]
        size = _allowance(window, target, max(aged, window.excess(target), key=len))
        if len({step.age for step in window.steps}) >= max(_MANY_TURNS, 5 * self.recent):
            most = int(_SHARE_LEFT * window.tokens)
            # To get there, shrink the summary first, and then drop recent turns.
            size = min(size, max(size // 2, most - tokens_of(window.steps) + tokens_of(aged)))
            target = replace(target, tokens=min(most, target.tokens or most))
        going = max(aged, window.excess(target, summary_tokens=size), key=len)
        if not going:
            return Plan(summary=await window.summarize((), max_tokens=target.summary_tokens))
        room = window.room_for_summary(going, size)
        return Plan(drop=going, summary=await self._tiers(window, going, room))

    async def _tiers(self, window: Window, going: list[Step], room: int) -> str:
        facts, turns, middle_text = _tiers_of(window.summary or "")
        verbatim = min(self.recent, going[-1].age)
        middle = [step for step in going if step.age < verbatim + self.middle]
        share = (room - window.count(_HEADING.format(self.middle)) - 2) // 2
        if share < _LEAST_TIER:
            middle = []
        distant = going[: len(going) - len(middle)]
        new_turns = len({step.age for step in middle})
        if distant or turns + new_turns > self.middle:  # the old paragraph has become distant
            facts, turns, middle_text = f"{facts}\n{middle_text}".strip(), 0, ""
        condense = partial(window.condense, dropped=going)
        paragraph = ""
        if middle:
            # Distant turns are many and these are few, so these get no more than half.
            size = share if facts or distant else 2 * share
            text = await condense(middle_text, middle, max_tokens=size, instructions=_AS_PARAGRAPH)
            paragraph = _HEADING.format(turns + new_turns) + _as_paragraph(text)
        left = max(1, room - window.count(paragraph))
        if distant or window.count(facts) > left:
            facts = await condense(facts, distant, max_tokens=left, instructions=_AS_FACTS)
        return (facts + paragraph).strip()


def _allowance(window: Window, target: Target, going: list[Step]) -> int:
    """Past a token limit, the full share. Else it grows as the square root of what is replaced."""
    if target.limit and not target.limit.allows(window.tokens, 0):
        return target.summary_tokens
    before, added = window.summary_tokens, _SHARE * tokens_of(going)
    tokens = sqrt((before + _SLOWING) ** 2 + 2 * _SLOWING * added) - _SLOWING
    return min(target.summary_tokens, max(_LEAST_SUMMARY, int(tokens)))


def _tiers_of(summary: str) -> tuple[str, int, str]:
    """The facts, and the paragraph's turns and lines. Any other summary counts as facts."""
    text = f"\n\n{summary}"
    if not (found := _MIDDLE.search(text)):
        return summary, 0, ""
    lines = [f"- {line}" for line in found[2].split(_SEPARATOR)]
    return text[: found.start()].strip(), int(found[1]), "\n".join(lines)


def _as_paragraph(text: str) -> str:
    lines = (line.strip().removeprefix("- ") for line in text.splitlines())
    return _SEPARATOR.join(filter(None, lines))
