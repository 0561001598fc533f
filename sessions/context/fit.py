"""Choosing the steps that fit a budget, and joining them into a context."""

from collections.abc import Sequence
from math import inf
from operator import attrgetter

from msgspec.structs import replace

from sessions.context.attachment_limits import LEFT_AFTER_CUT, bytes_left
from sessions.context.clip import clipped
from sessions.context.compaction import without_ignored
from sessions.context.join import Joined
from sessions.context.lazy_window import LazyWindow
from sessions.context.newest import NewestFirst
from sessions.context.options import Options
from sessions.context.render import payloads_of
from sessions.context.result import Context, PendingCall, Tokens
from sessions.context.size import RequestSize
from sessions.messages.codec import sendable
from sessions.messages.parts import COMPACTION
from sessions.messages.steps import StoredStep, always_kept, last_index, size_of
from sessions.tokens.cost import PER_REQUEST

_REASONS = attrgetter("reasons")
_MOST_BYTES_A_TOKEN = 128  # a request with too few tokens to pass the limit isn't measured
_TOOL_BYTES_A_TOKEN = 8  # a generous guess, for tool definitions


class Fitter(Options):
    """Fits windows to one request's options."""

    def fit(
        self, window: LazyWindow, *, seq: int, strip_through: float = 0, keep: int = 0
    ) -> Context | None:
        """The context, or None if more of the window must be read first.

        Signed reasoning is left out up to the seq `strip_through`. The last `keep` steps always
        stay.
        """
        room = self.room(window) - self.bill.hidden
        if room < inf:
            window = without_ignored(window, self.renderer.format)
        elif window.unread:
            return None
        # Leaving a step out voids the signatures of all later reasoning, so then all is stripped.
        strip, strip_if_cut = (0, 0) if self.keeps_reasoning else (strip_through, inf)
        if room == inf:
            return self._context(window, self._joined(window, window.steps, strip), seq)
        joined = self._select(window, _kept(window.steps, keep), room, strip_if_cut)
        if joined is None:
            return None
        is_whole = len(joined.steps) == len(window.steps) and size_of(joined.steps) == window.size
        if is_whole and joined.stale_through == inf and strip < inf:
            # Nothing was left out after all, so the reasoning goes back in if there is room.
            if not any(map(_REASONS, joined.steps)):
                joined.stale_through = max(strip, joined.changed_at)
            elif (whole := self._joined(window, joined.steps, strip)).tokens <= room:
                joined = whole
        return self._context(window, joined, seq)

    def holds(self, context: Context) -> bool:
        """Whether it fits, and is also as small as a refusal has shown that it must be."""
        return context.fits and context._size.counted + self.bill.hidden <= self.most_tokens

    @property
    def keeps_reasoning(self) -> bool:
        rule = self.renderer.rules.reasoning
        return self.keep_reasoning or rule in ("kept", "required")

    def squeezed(self, window: LazyWindow, spared: int, keep: int = 0) -> LazyWindow:
        """The window with its last step's results clipped, so that what is kept fits.

        `spared` tokens are left over for the other steps.
        """
        steps, renderer, last = window.steps, self.renderer, last_index(window.steps)
        if last < 0:
            return window
        kept = _kept(steps, keep)
        strip = inf if len(kept) < len(steps) + window.unread and not self.keeps_reasoning else 0
        least = self._joined(window, [steps[at] for at in sorted(kept)], strip)
        others = least.tokens - renderer.render(steps[last], strip).tokens
        room = self.room(window) - self.bill.hidden - spared - others
        if summary := window.summary:
            tokens = renderer.render(summary).tokens
            room -= tokens if 2 * tokens <= room else 0
        share = int(max(room, 0))
        while True:
            step = clipped(steps[last], share, renderer)
            tokens = renderer.render(step, strip).tokens
            if tokens <= room or not share:
                self.clipped_steps += [step] if step is not steps[last] else []
                return replace(window, steps=(*steps[:last], step, *steps[last + 1 :]))
            share = max(0, min(int(share * room / tokens), share * 19 // 20))

    def _select(
        self, window: LazyWindow, kept: set[int], room: float, strip: float
    ) -> Joined | None:
        """The kept steps, the summary, and as many of the newest steps as there is room for."""
        steps, renderer = window.steps, self.renderer
        summary = [at for at, s in enumerate(steps) if s.kind == "summary" and at not in kept]
        placed = kept.union(summary)
        left = self._room_beside(window, [steps[at] for at in sorted(placed)], room, strip)
        newest, is_all = NewestFirst(renderer, strip).within(left, window, placed)
        if is_all and window.unread:
            return None
        joined = self._joined_within(window, kept, summary + newest, room, strip)
        if is_all or not joined.bytes:
            return joined
        # Just after a cut, fewer attachments are sent than were allowed for, so all may yet fit.
        _, may_all_fit = NewestFirst(renderer, strip, LEFT_AFTER_CUT).within(left, window, placed)
        if not may_all_fit:
            return joined
        if window.unread:
            return None
        whole = self._joined(window, steps, strip)
        return whole if whole.tokens <= room else joined

    def _room_beside(
        self, window: LazyWindow, placed: Sequence[StoredStep], room: float, strip: float
    ) -> float:
        """The tokens that the `placed` steps leave for the others."""
        left, opening = room - self.renderer.tokens(placed, strip), self.renderer.opening
        if left < 0 or any(step.hosted or COMPACTION in step.settings for step in placed):
            # Side by side they may take less, as what precedes a compaction is not counted.
            least = self._joined(window, placed, strip)
            return max(left, room - least.tokens + (opening in least.shown) * opening.tokens)
        return left

    def _joined_within(
        self, window: LazyWindow, kept: set[int], optional: list[int], room: float, strip: float
    ) -> Joined:
        """Join the steps. While stand-ins make them too large, drop `optional` from its end."""
        steps, renderer = window.steps, self.renderer
        while True:
            joined = self._joined(window, [steps[at] for at in sorted([*kept, *optional])], strip)
            excess = joined.tokens - room
            if excess <= 0 or not optional:
                return joined
            while optional and excess > 0:  # each may take a stand-in with it
                step = steps[optional.pop()]
                excess -= renderer.render(step, strip).tokens + renderer.opening.tokens

    def _joined(self, window: LazyWindow, steps: Sequence[StoredStep], strip: float) -> Joined:
        other_bytes = self._other_bytes(window)
        return Joined(
            steps, self.renderer, strip, other_bytes, keeps_reasoning=self.keeps_reasoning
        )

    def _other_bytes(self, window: LazyWindow) -> int:
        """The bytes of the system prompt and the tools."""
        prompt = self.renderer.prompt(self.prompt_of(window))
        return sum([each.text_bytes for each in prompt], _TOOL_BYTES_A_TOKEN * self.tools_tokens)

    def _context(self, window: LazyWindow, joined: Joined, seq: int) -> Context:
        renderer, steps, shown = self.renderer, joined.steps, joined.shown
        prompt_steps = self.prompt_of(window)
        prompt = renderer.prompt(prompt_steps)
        system = sum([each.tokens for each in prompt])
        counted = (
            system + joined.tokens + self.tools_tokens + (PER_REQUEST if prompt or shown else 0)
        )
        total = counted + self.bill.surplus(counted)
        excess_bytes = 0.0
        if counted * _MOST_BYTES_A_TOKEN > renderer.rules.max_request_bytes:
            text_bytes = sum([each.text_bytes for each in shown], self._other_bytes(window))
            excess_bytes = max(0, -bytes_left(renderer.rules, text_bytes))
        if renderer.lists_prompt:
            prompt, shown = [], prompt + shown
        stale_through = 0 if self.keeps_reasoning else joined.stale_through
        return Context(
            messages=payloads_of(shown),
            seq=seq,
            system_prompt=_text_of(prompt_steps),
            tokens=Tokens(
                system, total - system - self.tools_tokens, self.tools_tokens, total, self.budget
            ),
            summary=_text_of([step for step in steps if step.kind == "summary"]),
            pending_calls=_pending(steps),
            _omitted=window.size - size_of(steps),
            _size=RequestSize(
                renderer.format.name,
                self.model_name,
                seq,
                counted,
                self.bill,
                self.budget,
                joined.has_linked_files,
                joined.bytes,
            ),
            _excess_bytes=int(excess_bytes),
            _stale_through=inf if renderer.rules.reasoning == "refused" else stale_through,
            _options=self,
            _prompt=prompt,
            _shown=shown,
            _steps=[*window.prompt, *steps],
        )


def _kept(steps: Sequence[StoredStep], keep: int) -> set[int]:
    return always_kept(steps).union(range(max(len(steps) - keep, 0), len(steps)))


def _text_of(steps: Sequence[StoredStep]) -> str | None:
    text = "\n\n".join([step.messages[0].text for step in steps])
    return (text if text.isascii() else sendable(text)) or None


def _pending(steps: Sequence[StoredStep]) -> list[PendingCall]:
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
