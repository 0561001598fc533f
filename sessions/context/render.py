"""Steps as counted payloads, worked out once for each step and then remembered."""

import marshal
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import Struct

from sessions.context.attachment_limits import Weight
from sessions.context.chat_rules import STAND_INS
from sessions.context.repair import needs_no_repair, repair
from sessions.context.step_writer import StepWriter, Variant
from sessions.messages.codec import marshalled
from sessions.messages.formats import Format
from sessions.messages.formats.responses import AGENTS_PLACEHOLDER_ID
from sessions.messages.message import Message
from sessions.messages.parts import ADAPTER_KEYS, Call, Json, Part, Role, Text, media_in
from sessions.messages.steps import StoredStep
from sessions.models import Rules, rules_for
from sessions.tokens import Counter
from sessions.tokens.cost import Costs

_PLAIN, _STRIPPED = Variant(), Variant(strip_reasoning=True)
_AS_SYSTEM, _AS_USER = Variant(keep_system=True), Variant(keep_system=False)
_MOST_RULES = 64  # renderers that are kept for one format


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
    item_ids: tuple[str, ...] = ()
    first_role: Role | None = None
    last_role: Role | None = None
    adapter_fields: tuple[tuple[int, bytes], ...] = ()  # each with its payload's index
    attachments: Sequence[Weight] = ()
    rewritten: Sequence[int] = ()  # see `Context.is_rewritten`
    text_bytes: int = 0  # about how much of a request it takes, without its attachments

    def add(
        self,
        seq: int | None,
        payload: Json,
        role: Role,
        parts: Sequence[Part],
        tokens: int,
        clipped: bool = False,
    ) -> None:
        self.tokens += tokens
        self.first_role, self.last_role = self.first_role or role, role
        if not ADAPTER_KEYS.isdisjoint(payload):
            payload = payload.copy()
            fields = {key: payload.pop(key) for key in ADAPTER_KEYS.intersection(payload)}
            self.adapter_fields += ((len(self.payloads), marshalled(fields)),)
        self.payloads.append(packed := _packed(payload))
        self.text_bytes += (
            len(packed) if type(packed) is bytes else sum(map(len, payload.values()), 32)
        )
        self.items.append((seq, tokens, clipped))
        if "id" in payload and payload["id"] not in (None, "", AGENTS_PLACEHOLDER_ID):
            self.item_ids += (str(payload["id"]),)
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


def payloads_with_adapter_fields(shown: Iterable[Rendered]) -> Iterator[Json]:
    """Fresh copies, with the fields that adapters stored in them."""
    for rendered in shown:
        payloads = payloads_of([rendered])
        for at, fields in rendered.adapter_fields:
            payloads[at].update(marshal.loads(fields))
        yield from payloads


class Renderer:
    """Renders steps in one format, under one model's rules, with one counter.

    The steps' memos are keyed by it.
    """

    def __init__(self, format: Format, counter: Counter, rules: Rules | None = None) -> None:
        self.format, self.count, self._counter = format, counter.count, counter
        self.rules = rules or rules_for(format.name, None)
        self.costs = Costs(format.name, counter.count)
        self.prompt_step = lru_cache(16)(_prompt_step)
        self._takes_plain_messages = self.rules.takes_plain_messages
        self._by_rules = {self.rules: self}

    def under(self, rules: Rules) -> "Renderer":
        """The renderer with this format and counter, for other rules. Equal rules share one."""
        if (renderer := self._by_rules.get(rules)) is None:
            if len(self._by_rules) > _MOST_RULES:
                self._by_rules.clear()
            renderer = self._by_rules[rules] = Renderer(self.format, self._counter, rules)
            renderer._by_rules = self._by_rules
        return renderer

    @cached_property
    def opening(self) -> Rendered:
        """A stand-in user message, for places where the provider needs the user to speak."""
        return self._stand_in("user")

    @cached_property
    def acknowledgement(self) -> Rendered:
        """A stand-in reply, for places where the provider needs the model to speak."""
        return self._stand_in("assistant")

    @property
    def lists_prompt(self) -> bool:
        """Whether the system prompt stands among the messages."""
        return self.format.lists_system or self.rules.system == "none"

    def render(self, step: StoredStep, strip_through: float = 0) -> Rendered:
        """Signed reasoning is left out of a step that began at or before `strip_through`."""
        if step.reasons and self.strips(step, strip_through):
            return self.variant(step, _STRIPPED)
        rendered: Rendered | None = step.memo.get(self)
        if rendered is None:
            if self._takes_plain_messages and needs_no_repair(step, self.format, self.rules):
                rendered = self._as_stored(step)
            else:
                rendered = self._repaired(step, _PLAIN)
            step.memo[self] = rendered
        return rendered

    def knows(self, step: StoredStep) -> bool:
        """Whether it has been rendered and counted."""
        return self in step.memo or (self, _STRIPPED) in step.memo

    def strips(self, step: StoredStep, strip_through: float) -> bool:
        rule = self.rules.reasoning
        is_bound = step.reasons if rule == "bound" else step.signed and rule == "signed"
        return is_bound and step.seq <= strip_through

    def variant(self, step: StoredStep, variant: Variant) -> Rendered:
        key = self, variant
        rendered: Rendered | None = step.memo.get(key)
        if rendered is None:
            rendered = step.memo[key] = self._repaired(step, variant)
        return rendered

    def prompt(self, steps: Sequence[StoredStep]) -> list[Rendered]:
        if not steps:
            return []
        rule = self.rules.system
        if rule in ("one", "none"):
            steps = [self.prompt_step("\n\n".join([step.messages[0].text for step in steps]))]
        shown = [self.variant(step, _AS_USER if rule == "none" else _AS_SYSTEM) for step in steps]
        if rule == "none" and self.rules.alternates:
            shown.append(self.acknowledgement)
        return shown

    def prompt_tokens(self, steps: Sequence[StoredStep]) -> int:
        return sum([rendered.tokens for rendered in self.prompt(steps)])

    def tokens(self, steps: Sequence[StoredStep], strip_through: float = 0) -> int:
        return sum([self.render(step, strip_through).tokens for step in steps])

    def _stand_in(self, role: Role) -> Rendered:
        parts, rendered = [Text(STAND_INS[role])], Rendered()
        [payload] = self.format.write(role, parts, None)
        rendered.add(None, payload, role, parts, self.costs.message(role, parts))
        return rendered

    def _as_stored(self, step: StoredStep) -> Rendered:
        rendered = Rendered()
        for message in step.messages:
            tokens = self.costs.message(message.role, message.parts, message.name)
            rendered.add(message.seq, message.raw, message.role, message.parts, tokens)
        return rendered

    def _repaired(self, step: StoredStep, variant: Variant) -> Rendered:
        format, writer = self.format, StepWriter(step, self.format, self.rules, variant)
        rendered = Rendered(attachments=writer.attachments.weights, rewritten=writer.rewritten)
        stored: dict[int | None, Message] = {message.seq: message for message in step.messages}
        for seq, payload in repair(writer):
            message = stored.get(seq)
            if message and message.format == format.name and message.raw == payload:
                role, parts = message.role, message.parts
            else:
                role, parts = format.read(payload)
            name = message.name if message and "name" in payload and role == message.role else None
            is_merged = format.merges_results and role == "tool"
            clipped = bool(step.clips) and (is_merged or seq in step.clips)
            tokens = self.costs.message(role, parts, name)
            rendered.add(seq or None, payload, role, parts, tokens, clipped)
            if rendered.attachments:
                rendered.text_bytes -= sum([len(media.data or "") for media in media_in(parts)])
        if writer.rewritten:  # a step's results may share one message of attachments
            writer.rewritten += [message.seq for message in step.messages if message.role == "tool"]
        return rendered


def _packed(payload: Json) -> Json | bytes:
    """A dict of plain strings is left as it is, since copying it is quicker than unmarshalling."""
    for key, value in payload.items():
        if not (type(value) is str and value.isascii() and key.isascii()):
            return marshalled(payload)
    return payload


def _prompt_step(text: str) -> StoredStep:
    payload = {"role": "system", "content": text}
    return StoredStep.of([Message(0, "system", "openai", (Text(text),), payload, 0, {})])
