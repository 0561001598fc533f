"""The options of one request, checked, and the room that they leave for the window."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache
from math import inf
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from sessions.context.lazy_window import LazyWindow
from sessions.context.render import Renderer
from sessions.context.tools import checked_tools, converted
from sessions.errors import InvalidArgument
from sessions.limits import MAX_VALUE_BYTES, check_count, check_text
from sessions.messages.formats import Format
from sessions.messages.steps import StoredStep
from sessions.models import Model, as_model, input_limit, rules_for
from sessions.tokens.cost import PER_REQUEST
from sessions.tokens.learned import NO_BILL, Bill, Learned


class Origin(NamedTuple):
    """The session that a context was made from, as it was then."""

    session: int  # its key
    name: str
    window: LazyWindow
    checkpoint_seq: int
    move_seq: int


class Options:
    """`budget` is in tokens as the provider bills them, less the reserve.

    `room()` and `most_tokens` are in tokens as our counter counts them.
    """

    def __init__(
        self,
        renderer: Renderer,
        *,
        model: str | Model | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
        tools: Iterable[Any] | None = None,
        system_prompt: str | None = None,
        keep_reasoning: bool = False,
    ) -> None:
        format = renderer.format.name
        self.model = None if model is None else as_model(model)
        self.model_name = self.model.name if self.model else None
        self.renderer = renderer.under(rules_for(format, self.model)) if self.model else renderer
        self.budget = _budget(model, budget, check_count("reserve_for_output", reserve_for_output))
        self.keep_reasoning, self.counts = keep_reasoning, True
        self.tools = [] if tools is None else converted(checked_tools(tools), format)
        self.tools_tokens = renderer.costs.tools(self.tools)
        self.system_prompt = system_prompt
        self._prompt = None if system_prompt is None else _prompt_steps(system_prompt, renderer)
        ratio = self.renderer.rules.token_ratio
        self.bill = NO_BILL if ratio == 1 else Bill(ratio=ratio)
        # Limits that a refusal showed, in the provider's tokens and in ours. Unlike the budget,
        # they are only aimed for: a request that misses them is still sent.
        self._most_billed = self._most_counted = inf
        self._disregards_fixed_cost = False
        self.origin: Origin | None = None
        self.clipped_steps: list[StoredStep] = []  # those clipped for this request alone

    def skip_counting(self) -> None:
        """Count all text as 0 tokens, since counting is nearly half of a session's first read."""
        self._counting_renderer, self.counts = self.renderer, False
        self.renderer = _renderer_without_counts(self.renderer.format).under(self.renderer.rules)

    def apply(self, learned: Learned) -> None:
        """Allow for what earlier bills and refusals showed about this model and format."""
        format, changes = self.renderer.format.name, {}
        if bill := learned.bill(format, self.model_name):
            self.bill = replace(bill, fixed=0) if self._disregards_fixed_cost else bill
        if ceiling := learned.ceiling(format, self.model_name):
            if not self.counts and (ceiling.tokens or ceiling.retry_tokens):
                self.renderer, self.counts = self._counting_renderer, True
            self.aim_for(ceiling.retry_tokens or inf)
            if ceiling.retry_tokens or ceiling.binds(self.model_name, self.budget):
                self._most_billed = ceiling.tokens or inf
                if ceiling.bytes:
                    changes["max_request_bytes"] = ceiling.bytes
        if self.bill.with_files > self._limit:  # links and uploads alone cost too much: name them
            changes["linked_files_after"] = self.bill.files_through
            self.bill = replace(self.bill, fixed=max(0, self.bill.fixed - self.bill.with_files))
        if changes:
            self.renderer = self.renderer.under(replace(self.renderer.rules, **changes))

    def aim_for(self, tokens: float) -> None:
        """Keep the whole request within that count, as far as leaving things out can."""
        self._most_counted = min(self._most_counted, tokens)

    def disregard_fixed_cost(self) -> None:
        """From the next `apply` on, ignore what was billed beyond the count and its ratio."""
        self._disregards_fixed_cost = True

    def detached(self, *, limited: bool = True) -> Self:
        """A copy that holds no session's messages. Unless `limited`, it leaves nothing out."""
        options = copy(self)
        options.origin, options.clipped_steps = None, []
        if not limited:
            options.budget, options._most_billed, options._most_counted = None, inf, inf
        return options

    @property
    def is_limited_by_budget(self) -> bool:
        """Whether there is a budget, and no refusal has shown a lower limit."""
        return self.budget is not None and not self.is_limited_by_refusal

    @property
    def is_limited_by_refusal(self) -> bool:
        """Whether the provider takes less than the budget allows."""
        return self._most_billed < (self.budget or inf) or self._most_counted < inf

    @property
    def most_tokens(self) -> float:
        """The limit on the request's counted tokens plus the bill's `hidden` ones."""
        by_bill = (
            self._limit
            if self.bill.ratio == 1 or self._limit == inf
            else self._limit // self.bill.ratio
        )
        return min(by_bill, self._most_counted + self.bill.hidden)

    def room(self, window: LazyWindow) -> float:
        """The tokens that are left for the window's steps and the bill's `hidden` ones."""
        if (most := self.most_tokens) == inf:
            return inf
        system = self.renderer.prompt_tokens(self.prompt_of(window))
        return most - system - self.tools_tokens - PER_REQUEST

    def prompt_of(self, window: LazyWindow) -> Sequence[StoredStep]:
        return window.prompt if self._prompt is None else self._prompt

    @property
    def _limit(self) -> float:
        return self._most_billed if self.budget is None else min(self.budget, self._most_billed)


def _budget(given: str | Model | None, budget: int | None, reserve: int) -> int | None:
    """What the prompt may take."""
    limit = None
    if given is not None and (model := as_model(given)).sets_budget:
        limit = input_limit(model, looks_further=budget is None)
        if limit is None and budget is None and isinstance(given, str):
            raise InvalidArgument(
                f"The model {given!r} is not known, so its input limit isn't either. Pass a "
                f"budget=, or model=Model({given!r}, input_tokens=...)."
            )
    whole = limit if budget is None else check_count("budget", budget, least=1)
    if whole is None:
        return None
    if reserve > whole:
        raise InvalidArgument(
            f"reserve_for_output ({reserve:,}) is more than the budget ({whole:,}). The "
            "budget is for the prompt and the reply together."
        )
    return min(whole - reserve, limit or whole)


@cache
def _renderer_without_counts(format: Format) -> Renderer:
    return Renderer(format, SimpleNamespace(count=lambda text: 0))


def _prompt_steps(text: object, renderer: Renderer) -> list[StoredStep]:
    prompt = check_text("system_prompt", text, MAX_VALUE_BYTES)
    return [renderer.prompt_step(prompt)] if prompt.strip() else []
