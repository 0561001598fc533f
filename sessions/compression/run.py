"""One run of compression: whether it is due, its target, and whether it saves enough."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import NamedTuple

from sessions.compression.large_results import (
    MOST_OF_ROOM,
    is_outsized,
    tokens_of_last_results,
    widened,
)
from sessions.compression.plan import Step, Target, size_of, tokens_of
from sessions.compression.settings import Compression
from sessions.compression.strategies import Hybrid, Truncate
from sessions.compression.strategies.hybrid import name_of
from sessions.compression.strategies.sources import may_quote_kept_steps
from sessions.compression.summarizer import Summarizer
from sessions.compression.window import NothingToSave, Strategy, Window
from sessions.context.render import Renderer
from sessions.errors import CompressionError
from sessions.log.snapshot import Snapshot
from sessions.messages import steps as stored
from sessions.messages.message import Message
from sessions.messages.parts import Json

LEAST_SAVING = 0.1


class Compressed(NamedTuple):
    steps: list[stored.StoredStep]  # the whole window afterwards
    figures: Json  # the checkpoint's
    read_all: bool  # its summary may draw on the steps that stay, and not only on those replaced


class Run:
    """Compresses one snapshot, whose window must have been read whole.

    With `spares_recalls`, what was recalled for the coming request is left in and not counted.
    Nor is a last step counted that is too large for the limit, or for the `room` of a budget.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        settings: Compression,
        limit: Target,
        renderer: Renderer,
        *,
        spares_recalls: bool = False,
        room: float = inf,
    ) -> None:
        self._settings, self._limit, self._renderer = settings, limit, renderer
        self._checkpoint = snapshot.checkpoint_seq
        steps = list(snapshot.window.steps)
        self._spared = _unseen_recalls(steps) if spares_recalls else []
        counted = [step for step in steps if step not in self._spared]
        self._tokens = renderer.tokens(counted, snapshot.strip_through)
        self._size = stored.size_of(counted)
        self._summary = snapshot.window.summary
        before = steps[: steps.index(self._summary)] if self._summary else []
        self._summary_place = max([s.seq for s in before], default=0) if self._summary else inf
        self._steps = self._as_strategies_see(
            [s for s in steps if s.kind not in ("summary", "recall")]
        )
        self._uncounted = tokens_of_last_results(counted, renderer)
        if limit.tokens and is_outsized(self._uncounted, limit, room):
            self._tokens -= self._uncounted
            self._limit = replace(limit, tokens=max(1, int(min(limit.tokens, MOST_OF_ROOM * room))))
            at = stored.last_index([step._stored for step in self._steps])
            self._steps[at] = replace(self._steps[at], tokens=0)
        else:
            self._uncounted = 0

    def is_due(self) -> bool:
        """Whether the window is past a limit.

        If the protected steps alone exceed the target, a run frees little. The next one then waits
        until as much has been added as a run would usually free.
        """
        older = [step for step in self._steps if step.seq < self._checkpoint]
        protected = [step for step in older if step.protected]
        summary = self._renderer.tokens([self._summary] if self._summary else [])
        limit, ratio = self._limit, self._settings.ratio

        def is_past(most: int | None, present: int, kept: float, after_last_run: int) -> bool:
            if most is None or present <= most:
                return False
            is_crowded = bool(protected) and kept > ratio * most
            return not is_crowded or present - after_last_run >= (1 - ratio) * most

        # A summary that was written under a higher limit can be shortened.
        kept = min(summary, ratio * (limit.tokens or 0) / 2) + tokens_of(protected)
        if is_past(limit.tokens, self._tokens, kept, summary + tokens_of(older)):
            return True
        kept, after_last_run = (bool(summary) + size_of(each) for each in (protected, older))
        return is_past(limit.messages, self._size, kept, after_last_run)

    def window(self, summarizer: Summarizer, most_tokens: float | None = None) -> Window:
        """`most_tokens` takes the place of the rule on how much a checkpoint must save."""
        most = self._most_tokens if most_tokens is None else lambda _: most_tokens
        summarizer.limit = self._limit
        return Window(
            self._steps, self._summary, self._summary_place, self._renderer, summarizer, most
        )

    async def outcome(
        self, strategy: Strategy, summarizer: Summarizer, *, holds_limit: bool = False
    ) -> Compressed | None:
        """None when too little would be saved.

        With `holds_limit`, the default strategy finishes what this one leaves undone.
        """
        window = self.window(summarizer)
        protected = [step for step in self._steps if step.protected]
        if tokens_of(protected) > self._most_tokens(bool(self._summary) + size_of(protected)):
            return None
        target = self._limit.scaled(min(self._settings.ratio, 1 - LEAST_SAVING), window)
        if holds_limit and self._steps:
            target = widened(target, self._steps[-1])
        try:
            after = await planned(window, strategy, target)
        except Exception as error:
            summarizer.failed("strategy", error)
            strategy = Hybrid()
            after = await planned(window, strategy, target)
        name, read_all = name_of(strategy), may_quote_kept_steps(strategy)
        if holds_limit and (finisher := self._finisher(strategy, after)):
            start = after if after.tokens < window.tokens else window
            after = await planned(start, finisher, target)
            if after.tokens < start.tokens and type(finisher) is not type(strategy):
                name += f"+{type(finisher).__name__}"
        if not self._saves_enough(after):
            return None
        steps = after._as_stored()
        for recall in self._spared:
            places = [at for at, s in enumerate(steps) if s.seq < recall.seq or s.kind == "summary"]
            steps.insert(max(places, default=-1) + 1, recall)
        figures = {
            "strategy": name,
            "tokens_before": self._tokens + self._uncounted,
            "tokens_after": after.tokens + self._uncounted,
            "messages_removed": size_of(window.steps) - size_of(after.steps),
            "summarized": after._summary is not window._summary,
            **summarizer.figures(),
        }
        if summarizer.live and summarizer.live.was_used:
            read_all = True
            figures |= {"quoted": summarizer.live.quoted} if summarizer.live.quoted else {}
        return Compressed(steps, figures, read_all and after._summary is not window._summary)

    def _finisher(self, strategy: Strategy, after: Window) -> Strategy | None:
        """The strategy to run next, if the user's left the window past its limit."""
        is_within = self._limit.met_by(after)
        if isinstance(strategy, Truncate):  # its user wants no summary, and meant its `keep`
            return None if is_within else Truncate()
        return None if is_within and self._saves_enough(after) else Hybrid()

    def _saves_enough(self, after: Window) -> bool:
        return after.tokens <= self._most_tokens(after.size)

    def _most_tokens(self, size: int) -> float:
        """What a checkpoint may leave, if it leaves `size` messages."""
        threshold, share = self._limit.messages, 1 - LEAST_SAVING
        saves_messages = self._size > (threshold or inf) and size <= share * self._size
        return min(self._tokens - 1, inf if saves_messages else share * self._tokens)

    def _as_strategies_see(self, steps: list[stored.StoredStep]) -> list[Step]:
        settings = self._settings
        kept = stored.always_kept(steps)
        kept.update(range(stored.recent_turns(steps, settings.keep_recent), len(steps)))
        users = [at for at, step in enumerate(steps) if step.kind == "user"]
        for rule in settings.preserve:
            if callable(rule):
                kept.update(at for at, step in enumerate(steps) if _matches(rule, step))
            elif rule == "tool_results":
                kept.update(at for at, step in enumerate(steps) if step.messages[-1].role == "tool")
            else:
                kept.update(users if rule == "user_messages" else users[:1])
        seen, age = [], len(users)
        for at, step in enumerate(steps):
            age -= step.kind == "user"
            seen.append(Step(self._renderer.render(step, inf).tokens, at in kept, age, step))
        return seen


async def planned(window: Window, strategy: Strategy, target: Target) -> Window:
    try:
        return window.apply(await window.plan(strategy, target))
    except NothingToSave:
        return window


def _unseen_recalls(steps: list[stored.StoredStep]) -> list[stored.StoredStep]:
    """The recalls that no reply has followed yet."""
    recalls: list[stored.StoredStep] = []
    users = 0
    for step in reversed(steps):
        users += step.kind == "user"
        if step.kind == "assistant" or users > 1:
            break
        if step.kind == "recall":
            recalls.insert(0, step)
    return recalls


def _matches(rule: Callable[[Message], object], step: stored.StoredStep) -> bool:
    try:
        return any(map(rule, step.messages))
    except Exception as error:
        raise CompressionError(
            f"A preserve rule raised {type(error).__name__} at message {step.seq}, so nothing was "
            "compressed. It must answer for every message."
        ) from error
