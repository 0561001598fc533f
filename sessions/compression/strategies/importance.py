import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any, SupportsFloat

from sessions.compression.terms import Vocabulary
from sessions.compression.window import Plan, Step, Target, Window
from sessions.errors import CompressionError, InvalidArgument
from sessions.messages.message import Message

Scorer = Callable[[Message], float | Awaitable[float]]

_MOST_CHARACTERS = 4_000  # characters of each step
_USER_FACTOR = 3  # a tool can be called again, but the user shouldn't have to repeat themselves
_HALF_LIFE = 10  # turns
_PER_STEP = 20  # tokens; added to each step, so that a very short one doesn't score too high


@dataclass(frozen=True)
class Importance:
    """Drops what scores below `min_importance`, then the lowest-scored steps, with no summary.

    `scorer` maps a `Message` to a number, sync or async, and a step scores as its best message.
    The default scores from 0 to 1, by the facts that a step tells per token and by its age.

    It favours the user's words. Of two steps with equal scores, the older goes first.
    """

    scorer: Scorer | None = None
    min_importance: float = 0.0

    def __post_init__(self) -> None:
        if not (self.scorer is None or callable(self.scorer)):
            raise InvalidArgument("scorer must be a function from a Message to a number.")
        if not _is_number(self.min_importance):
            raise InvalidArgument(f"min_importance must be a number, not {self.min_importance!r}.")

    async def plan(self, window: Window, target: Target) -> Plan:
        steps = [step for step in window.steps if not step.protected]
        if self.scorer is None:
            scores = await window.call(_informativeness, steps)
        else:
            scores = await window.call(_scored, window, self.scorer, steps)
        score = dict(zip(steps, scores, strict=True))
        ranked = sorted(steps, key=score.__getitem__)  # the older of equals comes first
        below = [step for step in ranked if score[step] < self.min_importance]
        return Plan(drop=max(below, window.excess(target, ranked), key=len))


async def _scored(window: Window, scorer: Scorer, steps: Sequence[Step]) -> list[float]:
    messages = [message for step in steps for message in step.messages]
    answers = await window.call(lambda: [scorer(message) for message in messages])
    score = {}
    try:
        for message, answer in zip(messages, answers, strict=True):
            value = await answer if inspect.isawaitable(answer) else answer
            if not _is_number(value):
                raise CompressionError(f"The scorer gave no number for message {message.seq}.")
            score[message.seq] = float(value)
    finally:
        for answer in filter(inspect.iscoroutine, answers):
            answer.close()
    return [max([score[message.seq] for message in step.messages]) for step in steps]


def _informativeness(steps: Sequence[Step]) -> list[float]:
    vocabulary, scores = Vocabulary(), []
    for step in steps:
        text = step.text[:_MOST_CHARACTERS]
        worth = sum(vocabulary.terms(text).values())
        if step.role in ("user", "system"):
            worth *= _USER_FACTOR
        density = worth / (step.tokens + _PER_STEP) * _HALF_LIFE / (_HALF_LIFE + step.age)
        scores.append(density / (density + 0.25))
    return scores


def _is_number(value: Any) -> bool:
    return isinstance(value, SupportsFloat) and not isnan(value)
