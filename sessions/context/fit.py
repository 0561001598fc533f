"""Choosing the steps that fit a budget, and joining them into a context."""

from collections.abc import Iterable, Sequence
from functools import cache
from math import inf
from types import SimpleNamespace
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sessions.context.clip import clipped
from sessions.context.join import joined
from sessions.context.lazy_window import LazyWindow
from sessions.context.render import Rendered, Renderer, payloads_of
from sessions.context.result import Context, PendingCall, Tokens
from sessions.errors import InvalidArgument
from sessions.limits import check_count
from sessions.messages.codec import encode, sendable
from sessions.messages.formats import Format
from sessions.messages.steps import StoredStep, always_kept, last_index, size_of
from sessions.tokens.cost import PER_REQUEST


class _Selection(Struct, frozen=True):
    steps: list[StoredStep]
    shown: list[Rendered]
    tokens: int


class Fitter:
    """The options of one request, checked, and the fitting of windows to them."""

    def __init__(
        self,
        renderer: Renderer,
        *,
        budget: int | None = None,
        reserve_for_output: int = 0,
        tools: Iterable[Any] | None = None,
        system_prompt: str | None = None,
        keep_reasoning: bool = False,
    ) -> None:
        self.renderer, self.keep_reasoning = renderer, keep_reasoning
        self.counts = True
        reserve = check_count("reserve_for_output", reserve_for_output)
        self.budget = None if budget is None else check_count("budget", budget, least=1) - reserve
        if self.budget is not None and self.budget < 0:
            raise InvalidArgument(
                f"reserve_for_output ({reserve:,}) is more than the budget ({budget:,}). The "
                "budget is for the prompt and the reply together."
            )
        self.tools = [] if tools is None else _tools(tools)
        self.tools_tokens = renderer.costs.tools(self.tools)
        self._prompt = None if system_prompt is None else _prompt_steps(system_prompt, renderer)

    def skip_counting(self) -> None:
        """Take all text for no tokens. Counting it is nearly half of a session's first read."""
        self.renderer, self.counts = _renderer_without_counts(self.renderer.format), False

    def room(self, window: LazyWindow) -> float:
        """The tokens that the budget leaves for the window's steps."""
        if self.budget is None:
            return inf
        system = self.renderer.prompt_tokens(self._prompt_of(window))
        return self.budget - system - self.tools_tokens - PER_REQUEST

    def fit(
        self,
        window: LazyWindow,
        *,
        seq: int,
        strip_through: float = 0,
        surplus: int = 0,
        keep: int = 0,
    ) -> Context | None:
        """The context, or None if more of the window must be read first.

        Signed reasoning is left out up to the seq `strip_through`. `surplus` is what the provider
        bills beyond our count. The last `keep` steps always stay.
        """
        steps, room = window.steps, self.room(window) - surplus
        if room == inf and window.unread:
            return None
        strip = 0 if self.keep_reasoning else strip_through
        kept = _kept(steps, keep)
        selection = self._select(window, kept, room, strip)
        if selection and not self.keep_reasoning and size_of(selection.steps) < window.size:
            strip = inf  # leaving a step out changes the history of all that follows
            if self._binds_reasoning:
                selection = self._select(window, kept, room, strip)
        return self._context(window, selection, seq, surplus, strip) if selection else None

    @property
    def _binds_reasoning(self) -> bool:
        return self.renderer.format.signs_prefix and not self.keep_reasoning

    def squeezed(self, window: LazyWindow, surplus: int, keep: int = 0) -> LazyWindow:
        """The window with its last step's results clipped, so that what is kept fits."""
        steps, renderer, last = window.steps, self.renderer, last_index(window.steps)
        if last < 0:
            return window
        kept = _kept(steps, keep)
        strip = inf if self._binds_reasoning and len(kept) < len(steps) + window.unread else 0
        least = joined([steps[at] for at in sorted(kept)], renderer, strip)
        others = sum([each.tokens for each in least]) - renderer.render(steps[last], strip).tokens
        room = self.room(window) - surplus - others
        if summary := window.summary:
            tokens = renderer.render(summary).tokens
            room -= tokens if 2 * tokens <= room else 0
        share = int(max(room, 0))
        while True:
            step = clipped(steps[last], share, renderer)
            tokens = renderer.render(step, strip).tokens
            if tokens <= room or not share:
                return replace(window, steps=(*steps[:last], step, *steps[last + 1 :]))
            share = max(0, min(int(share * room / tokens), share * 19 // 20))

    def _prompt_of(self, window: LazyWindow) -> Sequence[StoredStep]:
        return window.prompt if self._prompt is None else self._prompt

    def _select(
        self, window: LazyWindow, kept: set[int], room: float, strip: float
    ) -> _Selection | None:
        """The kept steps, the summary, and as many of the newest steps as there is room for."""
        steps, render = window.steps, self.renderer.render
        if room == inf:
            return self._joined(list(steps), strip)
        optional = [
            at for at, step in enumerate(steps) if step.kind == "summary" and at not in kept
        ]
        placed = kept.union(optional)
        left = room - sum([render(steps[at], strip).tokens for at in placed])
        for at in range(len(steps) - 1, window.tail - 1, -1) if left >= 0 else ():
            if at not in placed:
                if (left := left - render(steps[at], strip).tokens) < 0:
                    break
                optional.append(at)
        else:
            if window.unread and left >= 0:
                return None
        while True:
            selection = self._joined([steps[at] for at in sorted([*kept, *optional])], strip)
            excess = selection.tokens - room
            if excess <= 0 or not optional:
                return selection
            # Joining added stand-ins, so more steps must go. Each may take a stand-in with it.
            while optional and excess > 0:
                excess -= render(steps[optional.pop()], strip).tokens + self.renderer.opening.tokens

    def _joined(self, steps: list[StoredStep], strip: float) -> _Selection:
        shown = joined(steps, self.renderer, strip)
        return _Selection(steps, shown, sum([each.tokens for each in shown]))

    def _context(
        self, window: LazyWindow, selection: _Selection, seq: int, surplus: int, strip: float
    ) -> Context:
        format, steps, shown = self.renderer.format, selection.steps, selection.shown
        prompt_steps = self._prompt_of(window)
        prompt = self.renderer.prompt(prompt_steps)
        system = sum([each.tokens for each in prompt])
        tokens = selection.tokens + surplus + (PER_REQUEST if prompt or shown else 0)
        if format.lists_system:
            prompt, shown = [], prompt + shown
        summaries = [step for step in steps if step.kind == "summary"]
        total = system + tokens + self.tools_tokens
        return Context(
            messages=payloads_of(shown),
            seq=seq,
            system_prompt=_text_of(prompt_steps),
            tokens=Tokens(system, tokens, self.tools_tokens, total, self.budget),
            summary=_text_of(summaries),
            pending_calls=_pending(steps),
            _omitted=window.size - size_of(steps),
            _surplus=surplus,
            _stale_through=strip,
            _format=format,
            _prompt=prompt,
            _shown=shown,
            _tools=self.tools,
            _steps=[*window.prompt, *steps],
        )


@cache
def _renderer_without_counts(format: Format) -> Renderer:
    return Renderer(format, SimpleNamespace(count=lambda text: 0))


def _kept(steps: Sequence[StoredStep], keep: int) -> set[int]:
    return always_kept(steps).union(range(max(len(steps) - keep, 0), len(steps)))


def _text_of(steps: Sequence[StoredStep]) -> str | None:
    text = "\n\n".join([step.messages[0].text for step in steps])
    return (text if text.isascii() else sendable(text)) or None


def _pending(steps: list[StoredStep]) -> list[PendingCall]:
    last = last_index(steps)
    if last < 0 or not steps[last].waiting:
        return []
    waiting = set(map(id, steps[last].waiting))
    return [
        PendingCall(message.seq, call.id, call.name, call.arguments)
        for message in steps[last].messages
        for call in message.calls
        if id(call) in waiting
    ]


def _tools(given: object) -> list[Any]:
    if isinstance(given, str | dict) or not isinstance(given, Iterable):
        raise InvalidArgument(f"tools must be a list, not {type(given).__name__}.")
    tools: list[Any] = sendable(encode(list(given), "tools")[1])
    if not all(isinstance(tool, dict) for tool in tools):
        raise InvalidArgument("Each of tools must be a definition: a dict or an SDK's object.")
    return tools


def _prompt_steps(text: object, renderer: Renderer) -> list[StoredStep]:
    if not isinstance(text, str):
        raise InvalidArgument(f"system_prompt must be a string, not {type(text).__name__}.")
    return [renderer.prompt_step(text)] if text.strip() else []
