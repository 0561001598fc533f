"""Steps as counted payloads, worked out once for each step and then remembered."""

import marshal
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import Struct

from sessions.context.repair import Variant, is_sound, repair
from sessions.messages.codec import sendable
from sessions.messages.formats import Format
from sessions.messages.message import Message
from sessions.messages.parts import ADAPTER_KEYS, Call, Json, Part, Reasoning, Text
from sessions.messages.steps import StoredStep
from sessions.tokens import Counter
from sessions.tokens.cost import Costs

_PLAIN, _STRIPPED, _PROMPT = Variant(), Variant(strip_reasoning=True), Variant(keep_system=True)
OPENING = "[The conversation continues.]"


class Item(NamedTuple):
    """One message of a context. A stand-in of the library's own has no `seq`."""

    seq: int | None
    tokens: int
    clipped: bool


class Rendered(Struct, gc=False):
    """A step's payloads, each a flat dict or marshalled, so that it is cheap to copy.

    It never changes once it is built.
    """

    tokens: int = 0
    payloads: list[Json | bytes] = []
    items: list[tuple[int | None, int, bool]] = []  # as `Item` names them
    call_ids: list[str] = []
    withheld: tuple[tuple[int, bytes], ...] = ()  # adapters' fields, each with its payload's place

    def add(
        self,
        seq: int | None,
        payload: Json,
        parts: Sequence[Part],
        tokens: int,
        clipped: bool = False,
    ) -> None:
        self.tokens += tokens
        if not ADAPTER_KEYS.isdisjoint(payload):
            payload = payload.copy()
            fields = {key: payload.pop(key) for key in ADAPTER_KEYS.intersection(payload)}
            self.withheld += ((len(self.payloads), marshal.dumps(sendable(fields))),)
        self.payloads.append(_packed(payload))
        self.items.append((seq, tokens, clipped))
        for part in parts:
            if type(part) is Call:
                self.call_ids.append(part.id)


def payloads_of(shown: Iterable[Rendered]) -> list[Json]:
    """Fresh copies."""
    return [
        marshal.loads(payload) if isinstance(payload, bytes) else payload.copy()
        for rendered in shown
        for payload in rendered.payloads
    ]


def with_withheld(shown: Iterable[Rendered]) -> Iterator[Json]:
    """Fresh copies, with the fields that adapters stored in them."""
    for rendered in shown:
        payloads = payloads_of([rendered])
        for at, fields in rendered.withheld:
            payloads[at].update(marshal.loads(fields))
        yield from payloads


class Renderer:
    """Renders steps in one format, with one counter. The steps' memos are keyed by it."""

    def __init__(self, format: Format, counter: Counter) -> None:
        self.format, self.count = format, counter.count
        self.costs = Costs(format.name, counter.count)
        self.prompt_step = lru_cache(16)(_prompt_step)

    @cached_property
    def opening(self) -> Rendered:
        """A stand-in user message, for places where the provider needs the user to speak."""
        parts, rendered = [Text(OPENING)], Rendered()
        [payload] = self.format.write("user", parts, None)
        rendered.add(None, payload, parts, self.costs.message("user", parts))
        return rendered

    def render(self, step: StoredStep, strip_through: float = 0) -> Rendered:
        """Signed reasoning is left out of a step that began at or before `strip_through`."""
        if strip_through and self.strips(step, strip_through):
            return self.variant(step, _STRIPPED)
        rendered: Rendered | None = step.memo.get(self)
        if rendered is None:
            if is_sound(step, self.format):
                rendered = self._as_stored(step)
            else:
                rendered = self._repaired(step, _PLAIN)
            step.memo[self] = rendered
        return rendered

    def knows(self, step: StoredStep) -> bool:
        """Whether it has been rendered and counted."""
        return self in step.memo or (self, _STRIPPED) in step.memo

    def strips(self, step: StoredStep, strip_through: float) -> bool:
        if not self.format.signs_prefix or step.kind != "assistant" or step.seq > strip_through:
            return False
        reasons: bool | None = step.memo.get(Reasoning)
        if reasons is None:
            parts = (part for message in step.messages for part in message.parts)
            reasons = step.memo[Reasoning] = any(type(part) is Reasoning for part in parts)
        return reasons

    def variant(self, step: StoredStep, variant: Variant) -> Rendered:
        key = self, variant
        rendered: Rendered | None = step.memo.get(key)
        if rendered is None:
            rendered = step.memo[key] = self._repaired(step, variant)
        return rendered

    def prompt(self, steps: Sequence[StoredStep]) -> list[Rendered]:
        return [self.variant(step, _PROMPT) for step in steps]

    def prompt_tokens(self, steps: Sequence[StoredStep]) -> int:
        return sum([rendered.tokens for rendered in self.prompt(steps)])

    def tokens(self, steps: Sequence[StoredStep], strip_through: float = 0) -> int:
        return sum([self.render(step, strip_through).tokens for step in steps])

    def _as_stored(self, step: StoredStep) -> Rendered:
        rendered = Rendered()
        for message in step.messages:
            tokens = self.costs.message(message.role, message.parts, message.name)
            rendered.add(message.seq, message.raw, message.parts, tokens)
        return rendered

    def _repaired(self, step: StoredStep, variant: Variant) -> Rendered:
        format, rendered = self.format, Rendered()
        stored: dict[int | None, Message] = {message.seq: message for message in step.messages}
        for seq, payload in repair(step, format, variant):
            message = stored.get(seq)
            if message and message.format == format.name and message.raw == payload:
                role, parts = message.role, message.parts
            else:
                role, parts = format.read(payload)
            name = message.name if message and "name" in payload and role == message.role else None
            is_merged = format.merges_results and role == "tool"
            clipped = bool(step.clips) and (is_merged or seq in step.clips)
            tokens = self.costs.message(role, parts, name)
            rendered.add(seq or None, payload, parts, tokens, clipped)
        return rendered


def _packed(payload: Json) -> Json | bytes:
    for key, value in payload.items():
        if not (type(value) is str and value.isascii() and key.isascii()):
            return marshal.dumps(sendable(payload))
    return payload


def _prompt_step(text: str) -> StoredStep:
    payload = {"role": "system", "content": text}
    return StoredStep.of([Message(0, "system", "openai", (Text(text),), payload, 0, {})])
