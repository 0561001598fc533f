"""Steps as counted payloads, worked out once for each step and then remembered."""

import marshal
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from sessions.context.repair import Shown, Variant, repair
from sessions.messages.codec import sendable
from sessions.messages.formats import Format
from sessions.messages.message import Message
from sessions.messages.parts import Call, Reasoning, Text
from sessions.messages.steps import Step
from sessions.tokens import Counter
from sessions.tokens.cost import PER_MESSAGE, parts_tokens

_PLAIN, _STRIPPED, _PROMPT = Variant(), Variant(strip_reasoning=True), Variant(keep_system=True)
OPENING = "[The conversation continues.]"


class Item(NamedTuple):
    """One message of a context. A stand-in of the library's own has no `seq`."""

    seq: int | None
    tokens: int
    clipped: bool


class Rendered(NamedTuple):
    tokens: int
    payloads: bytes  # marshalled, so that every context gets its own copy cheaply
    items: list[Item]
    call_ids: frozenset[str]


class Renderer:
    """Renders steps in one format, with one counter. The steps' memos are keyed by it."""

    def __init__(self, format: Format, counter: Counter) -> None:
        self.format, self.count = format, counter.count
        # Requests repeat their system prompt and their tools.
        self.count_repeated = lru_cache(16)(counter.count)
        self.prompt_step = lru_cache(16)(_prompt_step)

    @cached_property
    def opening(self) -> Rendered:
        """The stand-in for a user's message, in a view that would open with the model."""
        return self._counted([Shown(None, self.format.write("user", [Text(OPENING)], None)[0])])

    def render(self, step: Step, strip_through: float = 0) -> Rendered:
        """Signed reasoning is left out of a step that began at or before `strip_through`."""
        rendered: Rendered | None = step.memo.get(self)
        if strip_through and self.strips(step, strip_through):
            return self.variant(step, _STRIPPED)
        if rendered is None:
            rendered = step.memo[self] = self._counted(repair(step, self.format, _PLAIN), step)
        return rendered

    def strips(self, step: Step, strip_through: float) -> bool:
        if not self.format.signs_prefix or step.kind != "assistant" or step.seq > strip_through:
            return False
        reasons: bool | None = step.memo.get(Reasoning)
        if reasons is None:
            parts = (part for message in step.messages for part in message.parts)
            reasons = step.memo[Reasoning] = any(type(part) is Reasoning for part in parts)
        return reasons

    def variant(self, step: Step, variant: Variant) -> Rendered:
        key = self, variant
        rendered: Rendered | None = step.memo.get(key)
        if rendered is None:
            rendered = step.memo[key] = self._counted(repair(step, self.format, variant), step)
        return rendered

    def prompt(self, steps: Sequence[Step]) -> list[Rendered]:
        return [self.variant(step, _PROMPT) for step in steps]

    def tokens(self, steps: Sequence[Step], strip_through: float = 0) -> int:
        return sum([self.render(step, strip_through).tokens for step in steps])

    def _counted(self, shown: list[Shown], step: Step | None = None) -> Rendered:
        format, items = self.format, []
        stored: dict[int | None, Message] = {m.seq: m for m in step.messages} if step else {}
        ids: list[str] = []
        for seq, payload in shown:
            message = stored.get(seq)
            is_unchanged = message and message.format == format.name and message.raw == payload
            parts = message.parts if message and is_unchanged else format.read(payload)[1]
            tokens = PER_MESSAGE + parts_tokens(parts, format.name, self.count)
            if message and len(payload) > 2 and (name := message.name) and "name" in payload:
                tokens += 1 + self.count(name)
            clips = step.clips if step else {}
            merged = format.merges_results and message is not None and message.role == "tool"
            items.append(Item(seq or None, tokens, bool(clips) and (merged or seq in clips)))
            if not format.repeats_ids:
                ids += [part.id for part in parts if type(part) is Call]
        payloads = marshal.dumps(sendable([each.payload for each in shown]))
        return Rendered(sum([item.tokens for item in items]), payloads, items, frozenset(ids))


def _prompt_step(text: str) -> Step:
    payload = {"role": "system", "content": text}
    return Step([Message(0, "system", "openai", (Text(text),), payload, 0, {})])
