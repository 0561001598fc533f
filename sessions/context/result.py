"""What the model is sent, and an account of it."""

import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from sessions.context.options import Options
from sessions.context.render import Item, Rendered, payloads_of, payloads_with_adapter_fields
from sessions.context.size import RequestSize, ceiling_after
from sessions.context.tools import checked_tools, converted
from sessions.errors import ContextTooLarge, InvalidArgument
from sessions.messages.codec import copy, sendable
from sessions.messages.hit import Hit
from sessions.messages.message import Message
from sessions.messages.parts import FormatName, Json
from sessions.messages.steps import StoredStep
from sessions.models.refusals import too_long

_BULLET = re.compile(r"^[ \t]*+[-*•][ \t]++(\S.*)", re.MULTILINE)


def key_points(summary: str | None) -> list[str]:
    return [point.rstrip() for point in _BULLET.findall(summary or "")]


@dataclass(frozen=True, slots=True)
class Tokens:
    """A request's size. `total` is the sum of the first three."""

    system: int
    messages: int
    tools: int
    total: int
    budget: int | None  # what the prompt may take: the budget less the reserve


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A call in the last step that has no result yet. `arguments` is the text the model wrote."""

    seq: int
    id: str
    name: str
    arguments: str = field(repr=False)


class Additions(NamedTuple):
    """What a framework sent beside a context."""

    instructions: str | None
    tools: list[Json]


@dataclass(frozen=True, repr=False, kw_only=True)
class Context:
    """A valid request for one provider. It is yours to change: the session shares none of it."""

    messages: list[Json]
    seq: int
    system_prompt: str | None
    tokens: Tokens
    summary: str | None
    pending_calls: list[PendingCall]
    _omitted: int
    _size: RequestSize = field(compare=False)
    _additions: Additions | None = field(default=None, compare=False)  # see `extended`
    _excess_bytes: int  # by which its text alone passes the provider's limit
    _stale_through: float = field(compare=False)  # see `has_stale_thinking`
    _options: Options = field(compare=False)
    _prompt: list[Rendered] = field(compare=False)  # where it is not among the messages
    _shown: list[Rendered] = field(compare=False)
    _steps: list[StoredStep] = field(compare=False)  # the prompt's too
    recalled: list[Hit] = field(default_factory=list, compare=False)  # by memory, best first
    _quoted: tuple[int, str] | None = field(default=None, compare=False)  # see `Request.quoted`

    @property
    def format(self) -> FormatName:
        return self._options.renderer.format.name

    @property
    def model(self) -> str | None:
        """The name of the model that it was made for."""
        return self._options.model_name

    @property
    def omitted(self) -> int:
        """How many of the window's messages the budget left out."""
        return self._omitted

    @property
    def fits(self) -> bool:
        """False when what must always be kept is larger than the budget, or than any request."""
        budget = self.tokens.budget
        return (budget is None or self.tokens.total <= budget) and not self._excess_bytes

    @cached_property
    def items(self) -> list[Item]:
        """One for each of `messages`, with its `.seq`, `.tokens` and `.clipped`.

        A placeholder's or a quotation's `seq` is None. A message that joins several results has the
        seq of the first.
        """
        return [Item._make(item) for rendered in self._shown for item in rendered.items]

    @cached_property
    def originals(self) -> dict[int, Message]:
        """The stored messages that it shows, by seq, with their metadata as it was appended."""
        messages = (message for step in self._steps for message in step.messages)
        return {message.seq: message for message in messages if message.origin == "message"}

    @property
    def quotation(self) -> str | None:
        """The text in which memory quotes `recalled`."""
        steps = self._steps if self.recalled else ()
        return next(
            (sendable(s.messages[0].text) for s in steps if s.kind == "recall" and not s.seq), None
        )

    @property
    def key_points(self) -> list[str]:
        """The summary's bullet lines."""
        return key_points(self.summary)

    def has_stale_thinking(self, seq: int) -> bool:
        """Whether the history before that message has changed, so that its signatures are void."""
        return seq <= self._stale_through

    def is_rewritten(self, seq: int) -> bool:
        """Whether that message had to change for the model, as when an attachment was named."""
        return seq in self._rewritten

    @cached_property
    def _rewritten(self) -> set[int]:
        return {seq for each in self._shown for seq in each.rewritten}

    def extended(self, *, instructions: str | None = None, tools: Iterable[Any] = ()) -> Self:
        """For `append(context=)`, where a framework built the request from this context.

        That request also had these instructions and tools, and every message that is stored
        between this context and the reply.
        """
        if not isinstance(instructions, str | None):
            raise InvalidArgument(
                f"instructions must be a string, not {type(instructions).__name__}."
            )
        additions = Additions(instructions or None, converted(checked_tools(tools), self.format))
        return replace(self, _additions=additions)

    def budget_after(self, error: BaseException) -> int | None:
        """If a provider refused this request as too long, a budget that is small enough."""
        if not (refusal := too_long(error)):
            return None
        counted = ceiling_after(refusal, self._size).retry_tokens or self._size.counted // 2
        return max(1, int(counted) + self._size.bill.surplus(counted))

    def with_adapter_fields(self) -> list[Json]:
        """The messages as they were fitted, with what a framework's adapter stored in each."""
        return list(payloads_with_adapter_fields(self._shown))

    def request(self, cache: bool = False) -> dict[str, Any]:
        """The keywords for the provider's SDK call. `cache` places Anthropic's cache markers.

        The markers go at the end of the system prompt, of the previous request and of this one.
        They replace markers that were stored with the messages, and keep their `ttl`. Without
        `cache`, stored markers stay, up to Anthropic's limit of four. Past that the oldest go.
        """
        if self._excess_bytes:
            raise ContextTooLarge(
                f"The request's text is {self._excess_bytes:,} bytes more than the provider takes. "
                "Use prepare(), which compresses, or shorten the newest message."
            )
        if not self.fits:
            billed = (
                f" Of those tokens, {self._size.bill.fixed:,} are what the last usage= showed "
                "beyond the count: it must be one request's, and not a total or another context's."
            )
            raise ContextTooLarge(
                f"What must be kept takes {self.tokens.total:,} tokens, and the budget leaves "
                f"{self.tokens.budget:,}. Raise the budget, or shorten the system prompt, the "
                "tools, the pinned messages or the newest message."
                + (billed if self._size.bill.fixed > 0 else "")
            )
        messages = copy(self.messages) if cache else list(self.messages)
        format, tools = self._options.renderer.format, copy(self._options.tools)
        request = format.request(payloads_of(self._prompt), messages, tools)
        if cache:
            format.mark_cache(request, *self._places_of_asides())
        return request

    def _places_of_asides(self) -> tuple[int | None, int | None]:
        """Where among the messages the summary is, and where memory's quotation is."""
        seqs, text = [step.seq for step in self._steps if step.kind == "summary"], self.quotation
        summaries = (at for at, item in enumerate(self.items) if item.seq in seqs)
        quotations = (at for at, m in enumerate(self.messages) if text and m.get("content") == text)
        return next(summaries, None), next(quotations, None)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The private fields never change, and lead to the Store's counter and caches."""
        messages = deepcopy(self.messages, memo)
        return replace(self, messages=messages, pending_calls=list(self.pending_calls))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(seq={self.seq}, messages={len(self.messages)}, "
            f"tokens={self.tokens.total}, fits={self.fits}, omitted={self.omitted})"
        )
