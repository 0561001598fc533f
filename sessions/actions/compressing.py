"""Running compression on a session, and writing its checkpoints."""

import asyncio
import inspect
from dataclasses import replace
from functools import partial
from math import inf

from msgspec import structs

from sessions.actions.backend import Access
from sessions.actions.compression_lock import is_inside_run, is_running, running
from sessions.actions.erasure import sources
from sessions.compression.backlog import worth_rereading
from sessions.compression.live import LiveRequest
from sessions.compression.run import Compressed, Run
from sessions.compression.settings import Compression
from sessions.compression.summarizer import Summarizer
from sessions.compression.trigger import is_slow_to_count, limit_of, may_be_past, window_version
from sessions.compression.window import Strategy
from sessions.context.lazy_window import LazyWindow
from sessions.errors import CompressionError, SessionNotFound, SessionsError
from sessions.log import digest, rows, writing
from sessions.log.events import Checkpoint, checkpoint_of
from sessions.log.snapshot import Lift, Snapshot
from sessions.log.writing import Written
from sessions.messages.steps import StoredStep, size_of
from sessions.metrics import count_compression, count_tokens
from sessions.storage.database import Pooled
from sessions.storage.session_log import SessionLog
from sessions.telemetry import logger, span
from sessions.threads import off_loop_if
from sessions.tokens.usage import counts_of

DEFAULT = Compression()
_MANY = 1_000  # steps; more are looked through in a thread
_SAMPLE = 200  # steps, whose tokens stand for those of an unread backlog
_ROUNDS = 3  # that one append may spend on what others append meanwhile


async def after_append(access: Access, snapshot: Snapshot) -> None:
    """A failure is only logged: the append is committed, and the next one tries again."""
    if _may_be_past(access, snapshot):
        if _has_background(access):
            _in_background(access, snapshot)
        elif not is_running(access) and await _may_be_past_once_counted(access, snapshot):
            await _compress_until_within(access, snapshot, _ROUNDS)


async def before_request(
    access: Access, snapshot: Snapshot, room: float, budget: int | None
) -> bool:
    """Compress if the window is past a limit, or the `room` that a request leaves. True if it ran.

    `budget` is given where that alone decided the room, so that a larger one may undo this.
    """
    if access.compression and not access.compression.enabled:
        return False
    if room == inf:
        if not _may_be_past(access, snapshot):
            return False
        if _has_background(access):
            _in_background(access, snapshot)
            return False
    if is_inside_run(access):
        return False
    try:
        await _automatic(access, room, budget)
    except CompressionError as error:  # the budget still holds, by leaving steps out
        _warn(access, error)
    return True


async def manual(
    access: Access, strategy: Strategy | None, instructions: str | None, *, dry_run: bool
) -> Checkpoint | None:
    settings = access.compression or DEFAULT
    summarizer = summarizer_for(access, falls_back=False, instructions=instructions)
    # Wait for a run in flight only if it does the same job. Otherwise the first to commit wins.
    is_same_job = settings.background and strategy is None and not is_inside_run(access)
    async with running(access, waits=is_same_job or not is_running(access)):
        with span("compress", access.log.record.name):
            snapshot = await (access.log.whole() if dry_run else _to_compress(access))
            run = await run_for(access, snapshot, settings)
            summarizer.live = _live_request(access, snapshot)
            outcome = await run.outcome(strategy or settings.strategy, summarizer)
            if outcome and dry_run:
                [row] = writing.checkpoint(snapshot, outcome.steps, outcome.figures).rows
                return replace(checkpoint_of(row, 0), seq=-1)
            checkpoint = outcome and await commit(access, snapshot, outcome)
    await _notify(access, checkpoint)
    return checkpoint


def summarizer_for(
    access: Access, *, falls_back: bool, instructions: str | None = None
) -> Summarizer:
    settings = access.compression or DEFAULT
    return Summarizer(
        settings.compressor,
        access.renderer.count,
        timeout=settings.timeout,
        falls_back=falls_back,
        instructions=instructions,
    )


async def run_for(
    access: Access,
    snapshot: Snapshot,
    limits: Compression | None,
    room: float = inf,
    *,
    spares_recalls: bool = False,
) -> Run:
    settings, steps = access.compression or DEFAULT, snapshot.window.steps

    def make() -> Run:
        limit = limit_of(limits, snapshot, access.renderer, room, access.bill)
        return Run(
            snapshot, settings, limit, access.renderer, spares_recalls=spares_recalls, room=room
        )

    is_slow = len(steps) > _MANY or is_slow_to_count(steps, access.renderer)
    return await off_loop_if(is_slow, make)


async def _to_compress(access: Access) -> Snapshot:
    """A plain session gets its key first. If it got one as it committed, the plan would be lost."""
    database, snapshot = access.backend.database, await access.log.whole()
    if snapshot.digest & digest.SEALED or not database.has_key:
        return snapshot
    await database.adopt(access.log.record.key)
    return await access.log.whole()


def _live_request(access: Access, snapshot: Snapshot) -> LiveRequest | None:
    if not (last := access.backend.last_requests.get(access.log.record.key)):
        return None
    fitter = last.fitter.detached()
    prepared_at = partial(last.prepare_at, access, fitter)
    return LiveRequest(access.log.record.name, snapshot, fitter, prepared_at)


def _may_be_past(access: Access, snapshot: Snapshot) -> bool:
    settings = access.compression
    if not (settings and settings.enabled):
        return False
    return may_be_past(settings, snapshot, access.renderer, access.log.record.key)


async def _may_be_past_once_counted(access: Access, snapshot: Snapshot) -> bool:
    """A window that was just loaded may only be too long to count on the event loop."""
    steps, renderer = snapshot.window.steps, access.renderer
    if snapshot.window.unread or len(steps) > _MANY or not is_slow_to_count(steps, renderer):
        return True
    await asyncio.to_thread(renderer.tokens, steps, snapshot.strip_through)
    return _may_be_past(access, snapshot)


def _has_background(access: Access) -> bool:
    """Nothing may outlive a call that works in the application's own transaction."""
    is_asked = access.compression is not None and access.compression.background
    return is_asked and isinstance(access.backend.database, Pooled)


def _in_background(access: Access, snapshot: Snapshot) -> None:
    def forget(task: asyncio.Task[None]) -> None:
        if tasks.get(key) is task:
            del tasks[key]

    tasks, key = access.backend.background, access.log.record.key
    if key not in tasks or tasks[key].done():
        tasks[key] = asyncio.create_task(_compress_until_within(access, snapshot, inf))
        tasks[key].add_done_callback(forget)


async def _compress_until_within(access: Access, seen: Snapshot, rounds: float) -> None:
    """Compress, and again if more was appended meanwhile: those appends started no run."""
    while rounds:
        try:
            await _automatic(access, inf)
        except SessionNotFound:
            return
        except Exception as error:
            _warn(access, error)
            return
        now = access.log.cached
        if not (
            now and now.move_seq > max(seen.move_seq, now.rewind_seq) and _may_be_past(access, now)
        ):
            return
        seen, rounds = now, rounds - 1


def _warn(access: Access, error: Exception) -> None:
    """Another library's error may quote the conversation, so only its type is logged."""
    cause = error if isinstance(error, SessionsError) else f"{type(error).__name__}."
    logger.warning("Session %r could not be compressed: %s", access.log.record.name, cause)


async def _automatic(access: Access, room: float, budget: int | None = None) -> Checkpoint | None:
    async with running(access):
        snapshot, unread = _without_old_backlog(access, await _to_compress(access), room)
        run = await run_for(access, snapshot, access.compression, room, spares_recalls=True)
        is_past = _may_be_past(access, snapshot)
        if not (run.is_due() and (is_past or room < inf)):
            return None
        lift = Lift(budget) if budget and not is_past else None
        with span("compress", access.log.record.name):
            strategy = (access.compression or DEFAULT).strategy
            summarizer = summarizer_for(access, falls_back=True)
            summarizer.live = _live_request(access, snapshot)
            outcome = await run.outcome(strategy, summarizer, holds_limit=True)
            if outcome and unread:
                outcome.figures["messages_removed"] += size_of(unread)
                outcome.figures["tokens_before"] += _estimated_tokens(access, unread)
            checkpoint = outcome and await commit(access, snapshot, outcome, lift)
    await _notify(access, checkpoint)
    return checkpoint


def _without_old_backlog(
    access: Access, snapshot: Snapshot, room: float
) -> tuple[Snapshot, list[StoredStep]]:
    """An erasure can put the whole log back in the window, and the next turn must not wait for it.

    The second result is the steps that this run will drop unread.
    """
    settings, window = access.compression, snapshot.window
    if snapshot.erased_through <= snapshot.checkpoint_seq or (settings and settings.preserve):
        return snapshot, []
    limit = limit_of(settings, snapshot, access.renderer, room, access.bill)
    steps = worth_rereading(window.steps, limit)
    unread = list(set(window.steps).difference(steps))
    shorter = LazyWindow(window.prompt, tuple(steps), size=size_of(steps))
    return (structs.replace(snapshot, window=shorter) if unread else snapshot), unread


def _estimated_tokens(access: Access, steps: list[StoredStep]) -> int:
    sample = sorted(steps, key=lambda step: step.seq)[:: len(steps) // _SAMPLE + 1]
    return round(access.renderer.tokens(sample, inf) * len(steps) / len(sample))


async def commit(
    access: Access, planned: Snapshot, outcome: Compressed, lift: Lift | None = None
) -> Checkpoint | None:
    async def build(log: SessionLog, head: Snapshot) -> Written | None:
        newer = await log.since(planned, head)
        if newer is None or window_version(head) != window_version(planned):
            return None
        meanwhile = filter(None, map(rows.shown_of, newer))
        steps = LazyWindow(steps=tuple(outcome.steps)).then(meanwhile).steps
        added = access.renderer.tokens(steps, inf) - access.renderer.tokens(outcome.steps, inf)
        sizes = {name: outcome.figures[name] + added for name in ("tokens_before", "tokens_after")}
        figures = outcome.figures | sizes | {"read_all": outcome.read_all}
        written = writing.checkpoint(head, steps, figures, lift)
        await sources.record(log, head, written.rows)
        return written

    written = await access.backend.writer.write(access.log, build)
    return checkpoint_of(written.rows[0], access.log.record.key) if written else None


async def _notify(access: Access, checkpoint: Checkpoint | None) -> None:
    if checkpoint is None:
        return
    name, sizes = access.log.record.name, (checkpoint.tokens_before, checkpoint.tokens_after)
    logger.info("Session %r was compressed from %d to %d tokens.", name, *sizes)
    count_compression(checkpoint.strategy, sizes[0] - sizes[1], fell_back=bool(checkpoint.fallback))
    for usage in checkpoint.usage:
        count_tokens(partial(counts_of, usage))
    if access.compression and access.compression.on_compress:
        try:
            result = access.compression.on_compress(checkpoint)
            if inspect.isawaitable(result):
                await result
        except Exception as error:  # the checkpoint is committed, so the call has succeeded
            logger.warning("on_compress raised %s for session %r.", type(error).__name__, name)
