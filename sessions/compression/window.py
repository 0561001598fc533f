"""The window as strategies see it. It applies their plans, and keeps protected steps whole."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, Protocol

from sessions.compression.plan import Plan, Step, Target, size_of, tokens_of
from sessions.compression.summarizer import Summarizer
from sessions.context.clip import clipped
from sessions.context.render import Renderer
from sessions.errors import CompressionError
from sessions.messages import steps as stored
from sessions.messages.message import Message, now

__all__ = ["NothingToSave", "Plan", "Step", "Strategy", "Target", "Window"]

_LEAST_SUMMARY = 4  # tokens
_LARGE = 30_000  # tokens; a larger window is clipped in a thread


class NothingToSave(Exception):
    """A summary of useful length would not shrink the window enough."""

    def __init__(self, *, is_trivial: bool) -> None:
        self.is_trivial = is_trivial  # the steps are shorter than any summary


class Strategy(Protocol):
    """Any object whose `plan` method, sync or async, maps a window and a target to a plan."""

    def plan(self, window: "Window", target: Target, /) -> Plan | Awaitable[Plan]: ...


@dataclass(frozen=True, repr=False)
class Window:
    """The conversation as the model sees it now, without the system prompt.

    `steps` are oldest first, and the summary is not among them.
    """

    steps: Sequence[Step]
    _summary: stored.StoredStep | None
    _summary_place: float  # it stands before the steps with a higher seq
    _renderer: Renderer
    _summarizer: Summarizer
    _most_tokens: Callable[[int], float]  # that a checkpoint may leave, given its size

    @property
    def summary(self) -> str | None:
        """The text that stands for what was summarised before."""
        return self._summary.messages[0].text if self._summary else None

    @property
    def summary_tokens(self) -> int:
        """What the summary takes, as a message."""
        return self._renderer.render(self._summary).tokens if self._summary else 0

    @cached_property
    def tokens(self) -> int:
        """The tokens of the steps and the summary together."""
        return self.summary_tokens + tokens_of(self.steps)

    @cached_property
    def size(self) -> int:
        """The number of messages. The summary counts as one."""
        return bool(self._summary) + size_of(self.steps)

    def count(self, text: str) -> int:
        """Tokens, by the Store's counter."""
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

    async def summarize(
        self, steps: Collection[Step], *, max_tokens: int, instructions: str | None = None
    ) -> str | None:
        """One summary of the present summary and `steps`, or None if the present one will do."""
        steps = [step for step in steps if not step.protected]
        if not steps and self.summary_tokens <= max_tokens:
            return None
        room = self.room_for_summary(steps, max_tokens)
        return await self._summary_of(self.summary, steps, room, instructions, is_whole=True)

    def room_for_summary(self, steps: Collection[Step], max_tokens: int) -> int:
        """The most that the text of a summary may take, to replace `steps` and the present one.

        If no summary would save enough, it raises `NothingToSave`, which ends the run unchanged.
        """
        frame = self._renderer.render(summary_step("-")).tokens
        replaced = self.summary_tokens + tokens_of(steps)
        room = min(max_tokens, replaced - 1) - frame
        most = self._most_tokens(1 + size_of(self.steps) - size_of(steps))
        saving = most - (self.tokens - replaced) - frame
        if room < _LEAST_SUMMARY or saving < min(room, replaced / 3):
            raise NothingToSave(is_trivial=room < _LEAST_SUMMARY)
        return int(min(room, saving))

    async def condense(
        self,
        previous: str | None,
        steps: Collection[Step],
        *,
        max_tokens: int,
        instructions: str | None = None,
        dropped: Collection[Step] = (),
    ) -> str:
        """The compressor's text for an earlier text and some steps: one section of a summary.

        `dropped` are the steps of the other sections, which won't stay in view either.
        """
        return await self._summary_of(previous, steps, max_tokens, instructions, dropped)

    async def _summary_of(
        self,
        previous: str | None,
        steps: Collection[Step],
        max_tokens: int,
        instructions: str | None,
        dropped: Collection[Step] = (),
        *,
        is_whole: bool = False,
    ) -> str:
        going = {step.seq for step in (*steps, *dropped)}
        messages = [m for step in sorted(steps, key=lambda s: s.seq) for m in step.messages]
        if previous:
            like = self._summary.messages[0] if self._summary else None
            seq, micros = (like.seq, like.micros) if like else (0, now())
            messages.insert(0, Message.of_text(seq, previous, micros, "summary"))
        return await self._summarizer.summarize(
            messages,
            max_tokens=max_tokens,
            replaces=self.count(previous or "") + tokens_of(steps),
            upcoming=[m for step in self.steps if step.seq not in going for m in step.messages],
            instructions=instructions,
            is_whole=is_whole,
        )

    async def call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """The result of slow work, sync or async, off the event loop and within the timeout."""
        return await self._summarizer.timed(function, *arguments, **keywords)

    async def plan(self, strategy: Strategy, target: Target) -> Plan:
        """Another strategy's plan for this window, whether it is sync or async."""
        plan = strategy.plan(self, target)
        plan = await plan if inspect.isawaitable(plan) else plan
        if not isinstance(plan, Plan):
            raise CompressionError(f"A strategy must return a Plan, not {type(plan).__name__}.")
        if plan.clip and self.tokens > _LARGE:
            await asyncio.to_thread(self.apply, plan)  # the steps remember their clipped forms
        return plan

    def apply(self, plan: Plan) -> "Window":
        """The window after a plan. Protected steps stay whole, whatever the plan says."""
        known = {step.seq for step in self.steps}
        if not all(isinstance(s, Step) and s.seq in known for s in (*plan.drop, *plan.clip)):
            raise CompressionError("A plan can only name steps of the window that it was made for.")
        going = {step.seq for step in plan.drop}
        sizes = {step.seq: tokens for step, tokens in plan.clip.items()}
        steps, place = [], self._summary_place
        for step in self.steps:
            if step.protected:
                steps.append(step)
            elif (seq := step.seq) in going:
                place = min(place, seq)
            else:
                steps.append(self._clipped(step, sizes[seq]) if seq in sizes else step)
        if plan.summary is None:
            return replace(self, steps=steps)
        summary = summary_step(plan.summary)
        return replace(
            self, steps=steps, _summary=summary, _summary_place=0 if place == inf else place
        )

    def _clipped(self, step: Step, max_tokens: int) -> Step:
        if step.tokens <= max_tokens:
            return step
        memo, key = step._stored.memo, (clipped, self._renderer, max_tokens)
        if key not in memo:
            shorter = clipped(step._stored, max_tokens, self._renderer)
            memo[key] = None if shorter is step._stored else shorter
        shorter = memo[key] or step._stored
        return replace(step, tokens=self._renderer.render(shorter, inf).tokens, _stored=shorter)

    def _as_stored(self) -> list[stored.StoredStep]:
        steps = [step._stored for step in self.steps]
        if self._summary:
            steps.insert(sum(step.seq <= self._summary_place for step in steps), self._summary)
        return steps


def summary_step(text: str) -> stored.StoredStep:
    return stored.StoredStep.of([Message.of_text(0, text, now(), "summary")])
