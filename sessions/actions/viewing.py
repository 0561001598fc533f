"""Making contexts."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from math import inf

from msgspec.structs import replace

from sessions.actions import compressing, lifting, signatures
from sessions.actions.backend import Access
from sessions.actions.live import lapsed
from sessions.actions.memory.likely_reads import likely_reads
from sessions.actions.memory.showing import Quoted, with_memory
from sessions.compression.keyfacts import KeyFacts
from sessions.compression.large_results import MOST_OF_ROOM, tokens_of_last_results
from sessions.compression.trigger import is_slow_to_count
from sessions.context.fit import Fitter
from sessions.context.options import Origin
from sessions.context.result import Context
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import always_kept, last_index
from sessions.storage.driver import ReadOnly
from sessions.storage.read_ahead import ReadAhead
from sessions.storage.session_log import EVERYTHING
from sessions.telemetry import warn
from sessions.threads import off_loop_if

_CHARACTERS_A_TOKEN = 4  # a first guess at how much of the log to read
_MANY = 2_000  # steps; more are fitted in a thread


async def context(access: Access, fitter: Fitter, at: int | None) -> Context:
    with _reading_ahead(access, at, chooses=False) as access:
        snapshot, fitted = await _fitted(access, await _snapshot(access, fitter, at), fitter)
        if remembered := await with_memory(access, snapshot, fitter, fitted, chooses=False):
            fitted = await _refitted(*remembered, fitter, may_clip=fitted.fits) or fitted
    return _handed_out(access, snapshot, fitted)


async def prepare(
    access: Access, fitter: Fitter, at: int | None = None, upcoming: str | None = None
) -> Context:
    if at is None and access.compression and type(access.compression.compressor) is not KeyFacts:
        access.backend.last_requests.remember(access.log.record.key, fitter, _prepared_at)
    with _reading_ahead(access, at, chooses=True, has_upcoming=upcoming is not None) as access:
        return _handed_out(access, *await _prepared(access, fitter, at, upcoming))


@contextmanager
def _reading_ahead(
    access: Access, at: int | None, *, chooses: bool, has_upcoming: bool = False
) -> Iterator[Access]:
    if at is None and (reads := likely_reads(access, chooses=chooses, has_upcoming=has_upcoming)):
        db = ReadAhead(access.log.db, reads)
        try:
            yield replace(access, log=access.log.on(db))
        finally:
            db.discard()
    else:
        yield access


async def _prepared_at(access: Access, fitter: Fitter, at: int) -> Context:
    return (await _prepared(access, fitter, at))[1]


async def _prepared(
    access: Access, fitter: Fitter, at: int | None, upcoming: str | None = None
) -> tuple[Snapshot, Context]:
    """Fit the window. If it doesn't fit, compress it; if it still doesn't, clip the last step.

    At a point of the past, nothing is compressed.
    """
    snapshot = await _snapshot(access, fitter, at)
    if at is None and access.log.cache_entry.has_drafts and await lapsed.recover_for_reader(access):
        snapshot = await _snapshot(access, fitter, at)
    snapshot, fitted = await _fitted(access, snapshot, fitter)
    if not fitter.holds(fitted):
        snapshot, fitted = await _with_feasible_aim(access, snapshot, fitter, fitted)
    try:
        if at is None and await _checkpointed(access, snapshot, fitter, fitted):
            snapshot, fitted = await _fitted(access, await access.log.current(), fitter)
    except ReadOnly as error:  # the budget still holds, by leaving steps out
        warn(f"Session {access.log.record.name!r} could not be compressed", error)
    remembered = await with_memory(
        access, snapshot, fitter, fitted, chooses=at is None, upcoming=upcoming
    )
    refitted = remembered and await _refitted(*remembered, fitter, may_clip=True)
    return snapshot, refitted or await _clipped(snapshot, fitter, fitted)


async def _clipped(snapshot: Snapshot, fitter: Fitter, fitted: Context) -> Context:
    """With the last step's results clipped, if that is needed and helps."""
    if not fitter.holds(fitted) or (fitted.omitted and _crowds_out_the_rest(snapshot, fitter)):
        shorter = await asyncio.to_thread(_squeezed, snapshot, fitter)
        if shorter and shorter.fits:
            return shorter
    return fitted


async def _refitted(
    snapshot: Snapshot, quoted: Quoted, fitter: Fitter, *, may_clip: bool
) -> Context | None:
    """The context of a snapshot that memory has changed. None if it doesn't fit."""
    fit = partial(_fit, snapshot, fitter, least=True)
    fitted = await off_loop_if(_is_slow_to_fit(snapshot, fitter), fit)
    if fitted and may_clip:
        fitted = await _clipped(snapshot, fitter, fitted)
    return quoted.noted_in(fitted) if fitted and fitted.fits else None


async def _snapshot(access: Access, fitter: Fitter, at: int | None) -> Snapshot:
    if at is None:
        return await access.log.current(_reach(fitter))
    return await access.log.at(at, await access.log.current(), _reach(fitter))


async def _with_feasible_aim(
    access: Access, snapshot: Snapshot, fitter: Fitter, fitted: Context
) -> tuple[Snapshot, Context]:
    """For a context that is too large. Nothing is given up for an aim that can't be met."""
    if fitted._excess_bytes:  # tokens are all that compression knows
        most = fitter.renderer.rules.max_request_bytes
        fitter.aim_for(fitted._size.counted * most // (2 * (most + fitted._excess_bytes)))
    elif fitter.bill.hidden:
        shorter = await asyncio.to_thread(_squeezed, snapshot, fitter)
        if shorter and fitter.holds(shorter):
            return snapshot, fitted
        fitter.disregard_fixed_cost()
    else:
        return snapshot, fitted
    return await _fitted(access, snapshot, fitter)


async def _checkpointed(
    access: Access, snapshot: Snapshot, fitter: Fitter, fitted: Context
) -> bool:
    """Compress, or undo what a smaller budget compressed. True if the window may have changed."""
    is_over = fitted.omitted > 0 or not fitter.holds(fitted)
    if not (is_over or access.compression or snapshot.lift):
        return False
    format = fitter.renderer.format
    renderers = {**access.renderers, format.name: fitter.renderer}
    access = replace(access, format=format, renderers=renderers, bill=fitter.bill)
    if not (is_over or snapshot.window.unread) and await lifting.lift(access, snapshot, fitter):
        return True
    room = fitter.room(snapshot.window) if is_over else inf
    if room <= 0:  # no compression can make it fit, so nothing is given up for it
        room = inf
    budget = fitter.budget if fitter.is_limited_by_budget else None
    return await compressing.before_request(access, snapshot, room, budget)


def _crowds_out_the_rest(snapshot: Snapshot, fitter: Fitter) -> bool:
    tokens = tokens_of_last_results(snapshot.window.steps, fitter.renderer)
    return tokens > MOST_OF_ROOM * fitter.room(snapshot.window)


def _squeezed(snapshot: Snapshot, fitter: Fitter) -> Context | None:
    """With the last step's results clipped, so that what led up to them stays.

    If that would take more than `MOST_OF_ROOM`, its newest part gets half of the room.
    """
    steps, tokens = snapshot.window.steps, fitter.renderer.tokens
    kept = always_kept(steps)
    free = fitter.room(snapshot.window) - fitter.bill.hidden
    free -= tokens([steps[at] for at in kept - {last_index(steps)}])
    others = tokens([s for at, s in enumerate(steps) if at not in kept and s.kind != "summary"])
    summary = tokens([step for step in steps if step.kind == "summary"])
    stays_whole = others + summary <= MOST_OF_ROOM * free and not snapshot.window.unread
    spared = others if stays_whole else int(max(0, min(others, free / 2 - summary)))
    window = fitter.squeezed(snapshot.window, spared)
    return _fit(replace(snapshot, window=window), fitter, least=True)


def _reach(fitter: Fitter) -> int:
    return EVERYTHING if fitter.budget is None else fitter.budget * _CHARACTERS_A_TOKEN


async def _fitted(access: Access, snapshot: Snapshot, fitter: Fitter) -> tuple[Snapshot, Context]:
    """The context, and the snapshot with as much of its window read as that took."""
    fitter.apply(snapshot.learned)
    if snapshot.lacks_bytes:
        snapshot = await access.log.filled(snapshot, _reach(fitter))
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
        strip_through=signatures.stale_through(snapshot, fitter),
    )


def _handed_out(access: Access, snapshot: Snapshot, fitted: Context) -> Context:
    entry, key = access.log.cache_entry, access.log.record.key
    fitted._options.origin = Origin(
        key, access.log.record.name, snapshot.window, snapshot.checkpoint_seq, snapshot.move_seq
    )
    access.log.cache.note_renderer(key, fitted._options.renderer)
    entry.note_need(len(fitted.messages), omits=fitted.omitted > 0)
    if fitted._options.counts:
        entry.context_sizes = [*entry.context_sizes[-3:], (snapshot.move_seq, fitted._size)]
    return fitted
