"""Choosing the steps that fit a budget, and joining them into a context."""

import marshal
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from sessions.context.clip import clipped
from sessions.context.render import Rendered, Renderer
from sessions.context.repair import Variant
from sessions.context.result import Context, PendingCall, Tokens
from sessions.context.window import Steps
from sessions.errors import InvalidArgument
from sessions.limits import check_count
from sessions.messages.codec import encode, sendable
from sessions.messages.parts import Opaque
from sessions.messages.steps import Step, always_kept, last_index
from sessions.tokens.cost import PER_REQUEST, tools_tokens


class Fitter:
    """The options of one request, checked, and the fitting of windows to them."""

    def __init__(
        self,
        renderer: Renderer,
        *,
        budget: int | None,
        reserve_for_output: int,
        tools: Iterable[Any] | None,
        system_prompt: str | None,
        keep_reasoning: bool,
    ) -> None:
        self.renderer, self.keep_reasoning = renderer, keep_reasoning
        reserve = check_count("reserve_for_output", reserve_for_output)
        self.budget = None if budget is None else check_count("budget", budget, least=1) - reserve
        if self.budget is not None and self.budget < 0:
            raise InvalidArgument(
                f"reserve_for_output ({reserve:,}) is more than the budget ({budget:,}). The "
                "budget is for the prompt and the reply together."
            )
        self.tools: list[Any] = []
        if tools is not None:
            if isinstance(tools, str | dict) or not isinstance(tools, Iterable):
                raise InvalidArgument(f"tools must be a list, not {type(tools).__name__}.")
            self.tools = sendable(encode(list(tools), "tools")[1])
        self.tools_tokens = tools_tokens(self.tools, renderer.format.name, renderer.count_repeated)
        self._prompt = None if system_prompt is None else _prompt_steps(system_prompt, renderer)

    def room(self, window: Steps) -> float:
        """The tokens that the budget leaves for the window's steps."""
        if self.budget is None:
            return inf
        system = sum([each.tokens for each in self.renderer.prompt(self._prompt_of(window))])
        return self.budget - system - self.tools_tokens - PER_REQUEST

    def fit(
        self, window: Steps, *, seq: int, strip_through: float = 0, surplus: int = 0, keep: int = 0
    ) -> Context | None:
        """None if more of the window must be read first. The last `keep` steps always stay."""
        steps, room = window.steps, self.room(window) - surplus
        if room == inf and window.unread:
            return None
        strip = 0 if self.keep_reasoning else strip_through
        kept = always_kept(steps).union(range(len(steps) - keep, len(steps)))
        chosen = self._choose(window, kept, room, strip)
        if chosen and self.renderer.format.signs_prefix and not self.keep_reasoning:
            shown = sum([len(steps[at].messages) for at in chosen])
            if shown < window.size:
                strip = inf
                chosen = self._choose(window, kept, room, strip)
        if chosen is None:
            return None
        return self._context(window, [steps[at] for at in chosen], strip, seq, surplus)

    def squeezed(self, window: Steps, surplus: int) -> Steps:
        """The window with its last step's results clipped, so that what is kept fits."""
        steps, renderer, last = window.steps, self.renderer, last_index(window.steps)
        if last < 0:
            return window
        others = [steps[at] for at in always_kept(steps) - {last}]
        room = self.room(window) - surplus - renderer.tokens(others) - renderer.opening.tokens
        if summary := window.summary:
            tokens = renderer.render(summary).tokens
            room -= tokens if 2 * tokens <= room else 0
        share = int(max(room, 0))
        while True:
            step = clipped(steps[last], share, renderer)
            tokens = renderer.render(step).tokens
            if tokens <= room or not share:
                return window._replace(steps=(*steps[:last], step, *steps[last + 1 :]))
            share = max(0, min(int(share * room / tokens), share * 19 // 20))

    def _prompt_of(self, window: Steps) -> Sequence[Step]:
        return window.prompt if self._prompt is None else self._prompt

    def _choose(self, window: Steps, kept: set[int], room: float, strip: float) -> list[int] | None:
        """The places of the steps to show. The oldest go first, and the summary last."""
        steps, render = window.steps, self.renderer.render
        if room == inf:
            return list(range(len(steps)))
        room -= sum([render(steps[at], strip).tokens for at in kept])
        summaries = [at for at, step in enumerate(steps) if step.kind == "summary"]
        taken = [at for at in summaries if at not in kept]
        room -= sum([render(steps[at]).tokens for at in taken])
        if room < 0:
            return sorted(kept)
        for at in range(len(steps) - 1, window.tail - 1, -1):
            if at not in kept and at not in summaries:
                if (tokens := render(steps[at], strip).tokens) > room:
                    break
                room -= tokens
                taken.append(at)
        else:
            if window.unread:
                return None
        while True:  # a stand-in opening needs room too
            chosen = sorted([*kept, *taken])
            opens = self._needs_opening((steps[at] for at in chosen), strip)
            if not (taken and opens and room < self.renderer.opening.tokens):
                return chosen
            room += render(steps[taken.pop()], strip).tokens

    def _needs_opening(self, steps: Iterable[Step], strip: float) -> bool:
        format = self.renderer.format
        for step in steps:
            is_silent = step.kind == "system" and format.lists_system
            if not is_silent and self.renderer.render(step, strip).items:
                is_compaction = step.compacts and step.messages[0].format == format.name
                return step.kind == "assistant" and not (is_compaction and format.lists_system)
        return False

    def _context(
        self, window: Steps, steps: list[Step], strip: float, seq: int, surplus: int
    ) -> Context:
        renderer, format = self.renderer, self.renderer.format
        prompt_steps = self._prompt_of(window)
        prompt = renderer.prompt(prompt_steps)
        shown = [renderer.render(step, strip) for step in steps]
        if not format.repeats_ids:
            self._fit_neighbours(steps, shown, strip)
        if self._needs_opening(steps, strip):
            shown.insert(0, renderer.opening)
        system = sum([each.tokens for each in prompt])
        tokens = sum([each.tokens for each in shown]) + surplus
        tokens += PER_REQUEST if prompt or shown else 0
        if format.lists_system:
            prompt, shown = [], prompt + shown
        messages = []
        for each in shown:
            messages += marshal.loads(each.payloads)
        summary = next((step for step in steps if step.kind == "summary"), None)
        total = system + tokens + self.tools_tokens
        return Context(
            messages=messages,
            seq=seq,
            system_prompt="\n\n".join([step.messages[0].text for step in prompt_steps]) or None,
            tokens=Tokens(system, tokens, self.tools_tokens, total, self.budget),
            omitted=window.size - sum([len(step.messages) for step in steps]),
            summary=summary.messages[0].text if summary else None,
            pending_calls=_pending(steps),
            _format=format,
            _prompt=prompt,
            _shown=shown,
            _tools=self.tools,
            _steps=[*window.prompt, *steps],
        )

    def _fit_neighbours(self, steps: list[Step], shown: list[Rendered], strip: float) -> None:
        """Anthropic's rules between steps: no call id twice, and where `system` may stand."""
        renderer = self.renderer
        used: set[str] = set()
        for at, step in enumerate(steps):
            if step.kind == "system" and _is_more_than_text(step, renderer):
                before = steps[at - 1] if at else None
                is_after_user = before and (before.kind == "user" or before.messages[-1].results)
                if is_after_user and all(s.kind == "assistant" for s in steps[at + 1 : at + 2]):
                    shown[at] = renderer.variant(step, Variant(keep_system=True))
            taken: frozenset[str] = frozenset()
            while not used.isdisjoint(shown[at].call_ids):
                taken |= shown[at].call_ids & used
                shown[at] = renderer.variant(step, Variant(renderer.strips(step, strip), taken))
            used |= shown[at].call_ids


def _is_more_than_text(step: Step, renderer: Renderer) -> bool:
    """Only newer models take such blocks, so a model that is sent them takes the role too."""
    message = step.messages[0]
    return message.format == renderer.format.name and any(type(p) is Opaque for p in message.parts)


def _pending(steps: list[Step]) -> list[PendingCall]:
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


def _prompt_steps(text: object, renderer: Renderer) -> list[Step]:
    if not isinstance(text, str):
        raise InvalidArgument(f"system_prompt must be a string, not {type(text).__name__}.")
    return [renderer.prompt_step(text)] if text.strip() else []
