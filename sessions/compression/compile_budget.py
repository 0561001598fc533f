"""A plain list of messages fitted to a budget, with no database."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import inf
from sys import maxsize
from typing import Any, Literal, get_args

from msgspec.structs import replace

from sessions import tokens
from sessions.compression.keyfacts import KeyFacts, without_seqs
from sessions.compression.run import Run, planned
from sessions.compression.settings import Compression
from sessions.compression.strategies import Summary
from sessions.compression.summarizer import Compressor, Summarizer, function_of
from sessions.compression.window import Plan, Target
from sessions.context.fit import Fitter
from sessions.context.lazy_window import LazyWindow
from sessions.context.list_reader import ListReader
from sessions.context.render import Renderer
from sessions.context.result import Context
from sessions.errors import InvalidArgument
from sessions.limits import check_count
from sessions.log.snapshot import Snapshot
from sessions.messages import get_format
from sessions.messages.formats import Format
from sessions.messages.parts import FormatName
from sessions.messages.steps import recent_turns
from sessions.models import Model

BudgetStrategy = Literal["drop-oldest", "sliding-window", "summarize"]
STRATEGIES = get_args(BudgetStrategy)
SLIDING_TURNS = 10
_SUMMARY_SHARE = 0.25  # of the room for messages
_MANY = 1_000  # messages; more are read and counted in a thread
_TOKENS_A_MESSAGE = 80  # a first guess at how much of the list to read


@dataclass(frozen=True, repr=False, kw_only=True)
class Compiled(Context):
    """A `Context` whose seqs are places in the list, from 1."""

    strategy: BudgetStrategy
    _reader: ListReader = field(compare=False)

    @cached_property
    def dropped(self) -> list[Any]:
        """The messages that were left out or summarised, as they were given."""
        return self._reader.left_out(self._steps) if self._omitted else []

    @property
    def omitted(self) -> int:
        """How many messages were left out or summarised."""
        return len(self.dropped)


async def compile_budget(
    messages: Iterable[Any],
    *,
    model: str | Model | None = None,
    budget: int | None = None,
    reserve_for_output: int = 0,
    system_prompt: str | None = None,
    tools: Iterable[Any] | None = None,
    format: FormatName = "openai",
    strategy: BudgetStrategy = "drop-oldest",
    summarizer: Compressor | None = None,
    keep_recent: int | None = None,
    counter: tokens.Counter | None = None,
    keep_reasoning: bool = False,
    clip: bool = False,
) -> Compiled:
    """The valid request that `context()` would make of these messages.

    The last `keep_recent` turns stay even if they don't fit; `sliding-window` keeps only those.
    With `clip`, a last step that is too large has its tool results clipped, as by `prepare()`.

    Without `keep_recent`, `sliding-window` keeps as much of the last 10 turns as fits. If your
    `summarizer` fails, `KeyFacts` takes over. The list is read from its end and only as far as the
    budget reaches, so a malformed message further back goes unnoticed.
    """
    if strategy not in STRATEGIES:
        raise InvalidArgument(f"strategy must be one of {', '.join(STRATEGIES)}, not {strategy!r}.")
    if isinstance(messages, str | dict) or not isinstance(messages, Iterable):
        raise InvalidArgument(f"messages must be a list, not {type(messages).__name__}.")
    is_sliding = strategy == "sliding-window"
    held = 0 if keep_recent is None else check_count("keep_recent", keep_recent)
    turns = SLIDING_TURNS if is_sliding and keep_recent is None else held
    compressor = KeyFacts() if summarizer is None else summarizer
    function_of(compressor)  # a wrong one is refused now, not when the history has grown
    if counter is None:
        renderer = _default_renderer(get_format(format))
    else:
        renderer = Renderer(get_format(format), tokens.counter_or_default(counter))
        await tokens.load(counter)
    fitter = Fitter(
        renderer,
        model=model,
        budget=budget,
        reserve_for_output=reserve_for_output,
        tools=tools,
        system_prompt=system_prompt,
        keep_reasoning=keep_reasoning,
    )
    if fitter.model is None and budget is None:
        raise InvalidArgument("compile_budget() needs a budget, or a model to take one from.")
    renderer = fitter.renderer
    reader = ListReader(list(messages), renderer.format, turns)
    seq = len(reader.given)

    def recent(window: LazyWindow, turns: int) -> int:
        return len(window.steps) - recent_turns(window.steps, turns)

    def fitted(window: LazyWindow) -> Context | None:
        among = window.only(recent(window, turns)) if is_sliding else window
        return fitter.fit(among, seq=seq, keep=recent(window, held))

    async def read(reach: int) -> LazyWindow:
        if min(reach, seq) <= _MANY:
            return reader.window(reach)
        return await asyncio.to_thread(_counted, reader, reach, renderer)

    room = int(max(min(fitter.room(reader.window(0)), maxsize), 0))
    reach = 0 if is_sliding else room // _TOKENS_A_MESSAGE
    while (context := fitted(window := await read(reach))) is None:
        reach = reach * 5 // 4 + 8
    summarizes = strategy == "summarize" and context._omitted > 0
    if summarizes:
        window = await read(seq)
    if clip and not context.fits:
        spared = int(room * _SUMMARY_SHARE) if summarizes else 0
        squeezed = fitter.squeezed(window, spared, recent(window, held))
        if (shorter := fitted(squeezed.only(len(squeezed.steps)))) and shorter.fits:
            window, context = squeezed, shorter
    if summarizes and context._omitted and context.fits:
        context = fitted(await _summarized(window, fitter, compressor, turns)) or context
    shown = {name: getattr(context, name) for name in context.__dataclass_fields__}
    return Compiled(**shown, strategy=strategy, _reader=reader)


def _counted(reader: ListReader, reach: int, renderer: Renderer) -> LazyWindow:
    window = reader.window(reach)
    renderer.tokens(window.steps)  # each step remembers its count
    return window


@cache
def _default_renderer(format: Format) -> Renderer:
    """Shared between calls, since it remembers the counts of recent system prompts and tools."""
    return Renderer(format, tokens.Estimate())


async def _summarized(
    window: LazyWindow, fitter: Fitter, compressor: Compressor, turns: int
) -> LazyWindow:
    """Nothing carries over to the next call, so the whole budget is used."""
    room, renderer = int(fitter.room(window)), fitter.renderer
    settings = Compression(compressor=compressor, keep_recent=turns)
    summarizer = Summarizer(compressor, renderer.count, timeout=settings.timeout, falls_back=True)
    whole = Run(Snapshot(window), settings, Target(room), renderer).window(summarizer, inf)
    kept = sum(step.tokens for step in whole.steps if step.protected)
    share = min(int(room * _SUMMARY_SHARE), room - kept)
    shorter = await planned(whole, Summary(max(share, 1)), Target(room))
    if shorter.summary:  # a model can't look up a place in the list
        shorter = shorter.apply(Plan(summary=without_seqs(shorter.summary)))
    return replace(
        window, steps=tuple(shorter._as_stored()), size=window.size + bool(shorter.summary)
    )
