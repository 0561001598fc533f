"""Making contexts."""

import asyncio
from itertools import takewhile
from math import inf

from msgspec.structs import replace

from sessions.actions import compressing
from sessions.actions.backend import Access
from sessions.compression.trigger import is_slow_to_count
from sessions.context.fit import Fitter
from sessions.context.result import Context
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import always_kept, last_index
from sessions.storage.session_log import EVERYTHING

_CHARACTERS_A_TOKEN = 4  # a first guess at how much of the log to read
_MANY = 2_000  # steps; more are fitted in a thread


async def context(access: Access, fitter: Fitter, at: int | None) -> Context:
    if at is None:
        return _handed_out(access, *await _current(access, fitter))
    snapshot = await access.log.at(at, await access.log.current(), _reach(fitter))
    return _handed_out(access, *await _fitted(access, snapshot, fitter))


async def prepare(access: Access, fitter: Fitter) -> Context:
    snapshot, fitted = await _current(access, fitter)
    is_over = fitted.omitted > 0 or not fitted.fits
    room = fitter.room(snapshot.window) if is_over else inf
    if room <= 0:  # no compression can make it fit, so nothing is given up for it
        room = inf
    access = replace(access, format=fitter.renderer.format)
    if await compressing.before_request(access, snapshot, room):
        snapshot, fitted = await _fitted(access, await access.log.current(), fitter)
    if not fitted.fits:
        shorter = await asyncio.to_thread(_squeezed, snapshot, fitter)
        if shorter and shorter.fits:
            fitted = shorter
    return _handed_out(access, snapshot, fitted, is_counted=fitter.counts)


def _squeezed(snapshot: Snapshot, fitter: Fitter) -> Context | None:
    """With the last step's results clipped. What led up to them gets up to half of the room."""
    steps, tokens = snapshot.window.steps, fitter.renderer.tokens
    kept = always_kept(steps)
    free = fitter.room(snapshot.window) - snapshot.surplus
    free -= tokens([steps[at] for at in kept - {last_index(steps)}])
    others = tokens([s for at, s in enumerate(steps) if at not in kept and s.kind != "summary"])
    summary = tokens([step for step in steps if step.kind == "summary"])
    spared = int(max(0, min(others, free / 2 - summary)))
    window = fitter.squeezed(snapshot.window, snapshot.surplus + spared)
    return _fit(replace(snapshot, window=window), fitter, least=True)


def _reach(fitter: Fitter) -> int:
    return EVERYTHING if fitter.budget is None else fitter.budget * _CHARACTERS_A_TOKEN


async def _current(access: Access, fitter: Fitter) -> tuple[Snapshot, Context]:
    return await _fitted(access, await access.log.current(_reach(fitter)), fitter)


async def _fitted(access: Access, snapshot: Snapshot, fitter: Fitter) -> tuple[Snapshot, Context]:
    while True:
        if _is_slow_to_fit(snapshot, fitter):
            fitted = await asyncio.to_thread(_fit, snapshot, fitter)
        else:
            fitted = _fit(snapshot, fitter)
        if fitted:
            return snapshot, fitted
        snapshot = await access.log.widened(snapshot, _reach(fitter))


def _is_slow_to_fit(snapshot: Snapshot, fitter: Fitter) -> bool:
    steps, renderer = snapshot.window.steps, fitter.renderer
    # A budget may never reach the older steps, so only those that are new count there.
    new = takewhile(lambda step: not renderer.knows(step), reversed(steps))
    return len(steps) > _MANY or is_slow_to_count(steps if fitter.budget is None else new, renderer)


def _fit(snapshot: Snapshot, fitter: Fitter, *, least: bool = False) -> Context | None:
    """With `least`, it makes do with what has been read."""
    window = snapshot.window
    return fitter.fit(
        window.only(len(window.steps)) if least else window,
        seq=snapshot.tip,
        strip_through=snapshot.strip_through,
        surplus=snapshot.surplus,
    )


def _handed_out(
    access: Access, snapshot: Snapshot, fitted: Context, *, is_counted: bool = True
) -> Context:
    entry = access.log.cache_entry
    entry.note_need(len(fitted.messages), omits=fitted.omitted > 0)
    if is_counted:
        counted = snapshot.move_seq, fitted.tokens.total - snapshot.surplus
        entry.context_sizes = [*entry.context_sizes[-3:], counted]
    return fitted
