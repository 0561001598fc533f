"""What a strategy is given and what it returns. Every plan is corrected here, and only here."""

import inspect
from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Protocol

from sessions.compression.summarizer import Compressor, Summarizer
from sessions.context.clip import clipped
from sessions.context.render import Renderer
from sessions.errors import CompressionError
from sessions.messages import steps as stored
from sessions.messages.message import Message, now

SUMMARY_TOKENS = 1_000  # where only messages are limited
_LEAST_SUMMARY = 4  # tokens


class NothingToSave(Exception):
    """No summary that is worth having would make the window smaller by enough."""

    def __init__(self, *, is_trivial: bool) -> None:
        self.is_trivial = is_trivial  # the steps are shorter than any summary


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """What is kept or dropped as one: a message, or a reply with all its tool results."""

    tokens: int
    protected: bool  # no plan can drop or clip it
    age: int  # how many turns came after its own
    _stored: stored.Step = field(repr=False)

    @property
    def seq(self) -> int:
        return self._stored.seq

    @property
    def role(self) -> str:
        return self._stored.messages[0].role

    @property
    def messages(self) -> tuple[Message, ...]:
        """The originals, even where they are shown clipped."""
        return tuple(self._stored.messages)

    @property
    def text(self) -> str:
        return "\n".join([message.transcript for message in self._stored.messages])


@dataclass(frozen=True, slots=True)
class Plan:
    """Steps to drop, the window's new summary, and the tokens to clip each step's results to.

    Without a `summary`, the present one stays.
    """

    drop: Collection[Step] = ()
    summary: str | None = field(default=None, repr=False)
    clip: Mapping[Step, int] = field(default_factory=dict)

    def then(self, later: "Plan") -> "Plan":
        """This plan followed by one that was made for its outcome."""
        summary = later.summary or self.summary
        return Plan([*self.drop, *later.drop], summary, {**self.clip, **later.clip})


@dataclass(frozen=True, slots=True)
class Target:
    """The size to reach. Either measure is None where it is not limited."""

    tokens: int | None = None
    messages: int | None = None
    limit: "Target | None" = None  # the size past which compression starts

    @property
    def summary_tokens(self) -> int:
        return SUMMARY_TOKENS if self.tokens is None else self.tokens // 2

    def allows(self, tokens: int, messages: int) -> bool:
        return (self.tokens is None or tokens <= self.tokens) and (
            self.messages is None or messages <= self.messages
        )

    def met_by(self, window: "Window") -> bool:
        return self.allows(window.tokens, window.size)


class Strategy(Protocol):
    def plan(self, window: "Window", target: Target, /) -> Plan | Awaitable[Plan]: ...


@dataclass(frozen=True, repr=False)
class Window:
    """The conversation as the model sees it now, without the system prompt."""

    steps: Sequence[Step]  # oldest first, without the summary
    _summary: stored.Step | None
    _summary_place: float  # it stands before the steps with a higher seq
    _renderer: Renderer
    _summarizer: Summarizer
    _most_tokens: float  # a checkpoint that leaves more saves too little

    @property
    def summary(self) -> str | None:
        return self._summary.messages[0].text if self._summary else None

    @property
    def summary_tokens(self) -> int:
        return self._renderer.render(self._summary).tokens if self._summary else 0

    @property
    def tokens(self) -> int:
        return self.summary_tokens + sum([step.tokens for step in self.steps])

    @property
    def size(self) -> int:
        """In messages, of which the summary is one."""
        return bool(self._summary) + sum([len(step._stored.messages) for step in self.steps])

    def count(self, text: str) -> int:
        return self._renderer.count(text)

    def excess(
        self,
        target: Target,
        order: Iterable[Step] | None = None,
        *,
        summary_tokens: int | None = None,
    ) -> list[Step]:
        """The steps that must go to meet the target, taken in `order` or oldest first.

        `summary_tokens` leaves room for a new summary of that size.
        """
        tokens, size = self.tokens, self.size
        if summary_tokens is not None:
            tokens += summary_tokens - self.summary_tokens
            size += not self._summary
        going = []
        for step in self.steps if order is None else order:
            if target.allows(tokens, size):
                break
            if not step.protected:
                going.append(step)
                tokens, size = tokens - step.tokens, size - len(step._stored.messages)
        return going

    def room_for_summary(self, steps: Collection[Step], max_tokens: int) -> int:
        """The most that the text of a summary may take, to replace `steps` and the present one."""
        frame = self._renderer.render(_summary_step("-")).tokens
        replaced = self.summary_tokens + sum([step.tokens for step in steps])
        room = min(max_tokens, replaced - 1) - frame
        saving = self._most_tokens - (self.tokens - replaced) - frame
        if room < _LEAST_SUMMARY or saving < min(room, replaced / 3):
            raise NothingToSave(is_trivial=room < _LEAST_SUMMARY)
        return int(min(room, saving))

    async def summarize(
        self, steps: Collection[Step], *, max_tokens: int, instructions: str | None = None
    ) -> str | None:
        """One summary of the present summary and `steps`, or None if there are no steps."""
        if not steps:
            return None
        room = self.room_for_summary(steps, max_tokens)
        return await self.condense(self.summary, steps, max_tokens=room, instructions=instructions)

    async def condense(
        self,
        previous: str | None,
        steps: Collection[Step],
        *,
        max_tokens: int,
        instructions: str | None = None,
        compressor: Compressor | None = None,
    ) -> str:
        """The compressor's text for an earlier text and some steps: one section of a summary."""
        going = {step.seq for step in steps}
        messages = [m for step in sorted(steps, key=lambda s: s.seq) for m in step.messages]
        if previous:
            like = self._summary.messages[0] if self._summary else None
            seq, micros = (like.seq, like.micros) if like else (0, now())
            messages.insert(0, Message.of_text(seq, previous, micros, "summary"))
        return await self._summarizer.summarize(
            messages,
            max_tokens=max_tokens,
            replaces=self.count(previous or "") + sum([step.tokens for step in steps]),
            upcoming=[m for step in self.steps if step.seq not in going for m in step.messages],
            instructions=instructions,
            compressor=compressor,
        )

    async def plan(self, strategy: Strategy, target: Target) -> Plan:
        """Another strategy's plan for this window, whether it is sync or async."""
        plan = strategy.plan(self, target)
        plan = await plan if inspect.isawaitable(plan) else plan
        if not isinstance(plan, Plan):
            raise CompressionError(f"A strategy must return a Plan, not {type(plan).__name__}.")
        return plan

    def apply(self, plan: Plan) -> "Window":
        """The window after a plan. Protected steps stay whole, whatever the plan says."""
        known = {step.seq for step in self.steps}
        if not all(isinstance(s, Step) and s.seq in known for s in (*plan.drop, *plan.clip)):
            raise CompressionError("A plan can only name steps of the window that it was made for.")
        going = {step.seq for step in plan.drop}
        sizes = {step.seq: tokens for step, tokens in plan.clip.items()}
        steps, first_gone = [], inf
        for step in self.steps:
            if not step.protected and step.seq in going:
                first_gone = min(first_gone, step.seq)
                continue
            if not step.protected and step.seq in sizes:
                shorter = clipped(step._stored, sizes[step.seq], self._renderer)
                tokens = self._renderer.render(shorter, inf).tokens
                step = replace(step, tokens=tokens, _stored=shorter)
            steps.append(step)
        if not (plan.summary and plan.summary.strip()):
            return replace(self, steps=steps)
        place = min(self._summary_place, first_gone)
        summary = _summary_step(plan.summary)
        return replace(
            self, steps=steps, _summary=summary, _summary_place=0 if place == inf else place
        )

    def _as_stored(self) -> list[stored.Step]:
        steps = [step._stored for step in self.steps]
        if self._summary:
            steps.insert(sum(step.seq <= self._summary_place for step in steps), self._summary)
        return steps


def _summary_step(text: str) -> stored.Step:
    return stored.Step([Message.of_text(0, text, now(), "summary")])
