"""One run of compression: whether it is due, what it aims for, and whether its outcome will do."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from sessions.compression.settings import Compression
from sessions.compression.strategies import Hybrid
from sessions.compression.summarizer import Summarizer
from sessions.compression.window import NothingToSave, Step, Strategy, Target, Window
from sessions.context.render import Renderer
from sessions.log.snapshot import Snapshot
from sessions.messages import steps as stored
from sessions.messages.parts import Json

LEAST_SAVING = 0.1


class Outcome(NamedTuple):
    steps: list[stored.Step]  # the whole window afterwards
    figures: Json  # the checkpoint's


def limit_of(settings: Compression | None, snapshot: Snapshot, room: float = inf) -> Target:
    """The size that the window may have, given the `room` that a budget leaves for it."""
    tokens = min((settings and settings.max_tokens) or inf, room)
    # What is billed beyond the count may be a fixed cost, which compressing would not lower.
    most = None if tokens == inf else max(1, int(max(tokens - snapshot.surplus, tokens / 2)))
    return Target(most, settings.message_limit if settings else None)


def may_be_past(limit: Target, snapshot: Snapshot, renderer: Renderer) -> bool:
    """The quick test that follows every append."""
    window = snapshot.window
    if limit.tokens is None:
        return not limit.allows(0, window.size)
    if window.unread:
        return True
    return not limit.allows(renderer.tokens(window.steps, snapshot.strip_through), window.size)


class Run:
    """For a snapshot whose window has been read whole.

    With `spares_recalls`, what was recalled for the coming request is left in and not counted.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        settings: Compression,
        limit: Target,
        renderer: Renderer,
        *,
        spares_recalls: bool = False,
    ) -> None:
        self._settings, self._limit, self._renderer = settings, limit, renderer
        self._checkpoint = snapshot.checkpoint
        steps = list(snapshot.window.steps)
        replies = [at for at, step in enumerate(steps) if step.kind == "assistant"]
        unanswered = steps[replies[-1] :] if replies and spares_recalls else steps
        self._spared = [s for s in unanswered if s.kind == "recall" and spares_recalls]
        counted = [step for step in steps if step not in self._spared]
        self._tokens = renderer.tokens(counted, snapshot.strip_through)
        self._size = sum([len(step.messages) for step in counted])
        self._summary = snapshot.window.summary
        before = steps[: steps.index(self._summary)] if self._summary else []
        self._summary_place = max([s.seq for s in before], default=0) if self._summary else inf
        self._steps = self._described([s for s in steps if s.kind not in ("summary", "recall")])

    def is_due(self) -> bool:
        """Past a limit. Where kept steps crowd it, only once enough more has gathered."""
        older = [step for step in self._steps if step.seq < self._checkpoint]
        crowd = [step for step in older if step.protected]
        summary = self._renderer.tokens([self._summary] if self._summary else [])
        ratio = self._settings.ratio
        for limit, present, floor, left in (
            (self._limit.tokens, self._tokens, summary + _tokens(crowd), summary + _tokens(older)),
            (
                self._limit.messages,
                self._size,
                bool(summary) + _size(crowd),
                bool(summary) + _size(older),
            ),
        ):
            if limit is not None and present > limit:
                is_crowded = floor > ratio * limit
                if not is_crowded or present - left >= (1 - ratio) * limit:
                    return True
        return False

    def window(self, summarizer: Summarizer, most_tokens: float) -> Window:
        return Window(
            self._steps, self._summary, self._summary_place, self._renderer, summarizer, most_tokens
        )

    async def outcome(self, strategy: Strategy, summarizer: Summarizer) -> Outcome | None:
        """None when too little would be saved."""
        limit, ratio = self._limit, self._settings.ratio
        by_messages = limit.messages is not None and self._size > limit.messages
        most = self._tokens if by_messages else (1 - LEAST_SAVING) * self._tokens
        window = self.window(summarizer, most)
        protected = [step for step in self._steps if step.protected]
        least = window.summary_tokens + _tokens(protected), bool(self._summary) + _size(protected)
        if not self._saves_enough(*least, by_messages):
            return None
        target = Target(
            limit.tokens and int(ratio * min(limit.tokens, self._tokens)),
            limit.messages and int(ratio * min(limit.messages, self._size)),
            limit,
        )
        try:
            after = await planned(window, strategy, target)
        except Exception as error:
            summarizer.failed("strategy", error)
            strategy = Hybrid()
            after = await planned(window, strategy, target)
        if not self._saves_enough(after.tokens, after.size, by_messages):
            return None
        steps = after._as_stored()
        for recall in self._spared:
            places = [at for at, s in enumerate(steps) if s.seq < recall.seq or s.kind == "summary"]
            steps.insert(max(places, default=-1) + 1, recall)
        figures = {
            "strategy": type(strategy).__name__,
            "tokens_before": self._tokens,
            "tokens_after": after.tokens,
            "messages_removed": _size(window.steps) - _size(after.steps),
            "summarized": after._summary is not window._summary,
            "fallback": summarizer.fallback,
        }
        return Outcome(steps, figures)

    def _saves_enough(self, tokens: int, size: int, by_messages: bool) -> bool:
        share = 1 - LEAST_SAVING
        return tokens < self._tokens and (
            tokens <= share * self._tokens or (by_messages and size <= share * self._size)
        )

    def _described(self, steps: list[stored.Step]) -> list[Step]:
        settings = self._settings
        kept = stored.always_kept(steps)
        kept.update(range(stored.recent_turns(steps, settings.keep_recent), len(steps)))
        users = [at for at, step in enumerate(steps) if step.kind == "user"]
        for rule in settings.preserve:
            if callable(rule):
                kept.update(at for at, step in enumerate(steps) if any(map(rule, step.messages)))
            elif rule == "tool_results":
                kept.update(at for at, step in enumerate(steps) if step.messages[-1].role == "tool")
            else:
                kept.update(users if rule == "user_messages" else users[:1])
        described, age = [], len(users)
        for at, step in enumerate(steps):
            age -= step.kind == "user"
            described.append(Step(self._renderer.render(step, inf).tokens, at in kept, age, step))
        return described


async def planned(window: Window, strategy: Strategy, target: Target) -> Window:
    try:
        return window.apply(await window.plan(strategy, target))
    except NothingToSave:
        return window


def _tokens(steps: Sequence[Step]) -> int:
    return sum([step.tokens for step in steps])


def _size(steps: Sequence[Step]) -> int:
    return sum([len(step._stored.messages) for step in steps])
