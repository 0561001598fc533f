"""How much room a quotation gets, and which of the window's steps give way to it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from math import ceil, inf
from typing import NamedTuple

from sessions.actions.backend import Access
from sessions.compression.trigger import limit_of
from sessions.context.fit import Fitter
from sessions.context.newest import NewestFirst
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import StoredStep, always_kept, last_index
from sessions.recall.quotation import Passage, Reference, written
from sessions.recall.references import seqs_in
from sessions.tokens.cost import PER_MESSAGE

MOST_TOKENS = 3_000  # by default; more of the next best messages add little
UNLIMITED_TOKENS = 2_000  # where neither a budget nor compression limits tokens
SHARE = 0.7  # of the room for the window
LEAST_SHARE = 0.25  # also the most where tools are in use, as their results will need room
TALK_SHARE, LEAST_FOR_TALK = 1 / 6, 250  # of a question's room, for any other message
_CUTS = 16  # the window gives way by this fraction of its room, so the prompt cache rarely breaks


class Layout(NamedTuple):
    steps: Sequence[StoredStep]  # that stay
    stale_through: int  # the last reply that was written when the window was cut elsewhere


class Room:
    """The window of one request, with the turn's user message at index `turn`."""

    def __init__(self, access: Access, snapshot: Snapshot, fitter: Fitter, turn: int) -> None:
        self._snapshot, self._fitter, self._turn = snapshot, fitter, turn
        self._steps, self._count = snapshot.window.steps, access.renderer.count
        self._frame = PER_MESSAGE + fitter.renderer.opening.tokens  # around the text
        self._budgeted = fitter.room(snapshot.window) - fitter.bill.hidden
        settings = access.compression if access.compression and access.compression.enabled else None
        limit = limit_of(settings, snapshot, fitter.renderer, bill=fitter.bill).tokens
        self._limit = min(self._budgeted, limit or inf)
        given = access.memory.max_tokens if access.memory else None
        self._max_text = None if given is None else given - PER_MESSAGE
        self._last: tuple[list[Reference], str, int] = [], "", 0  # written, and its tokens

    @cached_property
    def _kept(self) -> set[int]:
        return always_kept(self._steps)

    @cached_property
    def _costs(self) -> list[int]:
        counter = NewestFirst(self._fitter.renderer, self._snapshot.strip_through)
        return [counter.tokens(step) for step in reversed(self._steps)][::-1]

    @property
    def _needed(self) -> int:
        return sum([self._costs[at] for at in self._kept])

    def laid_out(
        self, passages: Sequence[Passage], most: float = inf
    ) -> tuple[list[Passage], str, Layout]:
        """The passages that fit and aren't shown anyway, their text, and the steps beside it."""
        passages = list(passages)
        while passages:
            most, references = min(most, self._most()), [each.reference for each in passages]
            if references != self._last[0]:
                self._last = references, (text := written(passages)), self._count(text)
            _, text, tokens = self._last
            layout = self.beside(min(tokens, most))
            shown = seqs_shown(layout.steps)
            left = [p for p in passages if p.reference.session or p.reference.seq not in shown]
            excess = len(text) * (1 - most / tokens) if len(left) == len(passages) and tokens else 0
            while left and excess > 0:  # in characters, from the weakest hit up
                excess -= len(left.pop().text)
            if len(left) == len(passages):
                return passages, text, layout
            passages = left
        return [], "", Layout(self._steps, 0)

    def _most(self) -> float:
        """The most tokens for the text. Large results are clipped to fit beside it."""
        most = inf if self._max_text is None else self._max_text
        if self._budgeted == inf:
            return most
        last, needed = last_index(self._steps), float(self._needed)
        if self._steps[last].messages[-1].role == "tool":
            needed -= max(0, self._costs[last] - self._budgeted * LEAST_SHARE)
        return min(most, self._budgeted - needed - self._frame)

    def allowances(self) -> tuple[int, int]:
        """The tokens for the text of a question's quotation, and for that of other talk."""
        steps, limit, given = self._steps, self._limit, self._max_text
        tokens: float = UNLIMITED_TOKENS if given is None else given
        if limit < inf:
            # The summary and the turn before this one matter more than the weakest hits.
            spared = self._kept.union(range(max(self._turn - 2, 0), self._turn))
            spared.update(at for at, step in enumerate(steps) if step.kind == "summary")
            left = limit - sum([self._costs[at] for at in spared]) - self._frame
            if given is None:
                has_tools = self._fitter.tools or any(s.messages[-1].role == "tool" for s in steps)
                tokens = min(MOST_TOKENS, limit * (LEAST_SHARE if has_tools else SHARE))
            tokens = min(tokens, max(left, limit * LEAST_SHARE), limit - self._needed - self._frame)
        tokens = max(tokens, 0)
        return int(tokens), int(min(tokens, max(tokens * TALK_SHARE, LEAST_FOR_TALK)))

    def beside(self, tokens: float) -> Layout:
        """The steps that stay beside a quotation with that much text. The oldest go first."""
        if self._limit == inf:
            return Layout(self._steps, 0)
        steps, costs = self._steps, self._costs
        total = sum(costs)
        # A window that is past compression's limit already is compression's to shorten.
        free = min(self._budgeted, max(self._limit, total)) - tokens - self._frame
        if total <= free:
            return Layout(steps, 0)
        unit = self._limit / _CUTS

        def cut_for(size: float) -> float:
            return max(0, ceil((size - free) / unit) * unit)

        staying, dropped, cut = [], 0, cut_for(total)
        for at, step in enumerate(steps):
            is_optional = at not in self._kept and step.kind != "summary"
            is_newest = at >= self._turn - 2 and total - dropped <= free
            if is_optional and dropped < cut and not is_newest:
                dropped += costs[at]
            else:
                staying.append(step)
        if not dropped:
            return Layout(staying, 0)
        sizes = list(accumulate(costs, initial=0))  # of the request before each step
        stale = [
            step.messages[-1].seq
            for at, step in enumerate(steps[self._turn :], self._turn)
            if at == self._turn or cut_for(sizes[at]) != cut or dropped < cut
        ]
        return Layout(staying, stale[-1])


def seqs_shown(steps: Sequence[StoredStep]) -> set[int]:
    """The messages that these show whole, or that an explicit `recall()` among them quotes."""
    shown = {m.seq for step in steps for m in step.messages if m.seq not in step.clips}
    return shown.union(*(seqs_in(s.messages[0].text) for s in steps if s.kind == "recall"))


def turn_in(steps: Sequence[StoredStep]) -> int:
    """Where the newest user message is, or -1."""
    return next((at for at in range(len(steps) - 1, -1, -1) if steps[at].kind == "user"), -1)
