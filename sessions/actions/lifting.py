"""Undoing checkpoints that were made only to meet a budget, once a larger one has room.

The session's own limits must have room too, and with no budget they alone decide. Where there is no
limit at all the checkpoint stays, since nothing says that the model could take everything.
"""

import asyncio
from collections.abc import Sequence
from math import inf

from sessions.actions import compressing
from sessions.actions.backend import Access
from sessions.compression.plan import Target
from sessions.compression.run import Compressed
from sessions.compression.trigger import limit_of
from sessions.context.fit import Fitter
from sessions.log import rows
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import StoredStep, size_of
from sessions.storage.filling import filled
from sessions.storage.loading import fold
from sessions.storage.session_log import EVERYTHING, SessionLog

STRATEGY = "Lift"
# A checkpoint's saving was counted for another request. At least this share of it should return.
_LEAST_RETURN = 0.75


async def lift(access: Access, snapshot: Snapshot, fitter: Fitter) -> bool:
    """For a window that has been read whole. True if it tried to write a checkpoint."""
    settings, window, budget = access.compression, snapshot.window, fitter.budget or inf
    if not (snapshot.lift and budget > snapshot.lift.budget and window.steps):
        return False
    if fitter.is_limited_by_refusal or (settings and not settings.enabled):
        return False
    # With no limit at all, nothing says that the model could take the whole history.
    if budget == inf and not settings:
        return False
    # The window only grows until the next checkpoint, so what found no room needn't try again.
    memo, own_limits = window.steps[0].memo, settings and (settings.max_tokens, settings.threshold)
    attempt = lift, snapshot.checkpoint_seq, access.renderer, budget, own_limits
    if attempt in memo:
        return False
    limit = limit_of(settings, snapshot, access.renderer, fitter.room(window), fitter.bill)
    tokens = access.renderer.tokens(window.steps, inf)
    for base in reversed(await _bases(access.log, snapshot, budget, tokens, limit)):
        base = await access.log.widened(base, EVERYTHING)
        steps = await _without_checkpoints(access.log, base, snapshot)
        restored = await asyncio.to_thread(access.renderer.tokens, steps, inf)
        if limit.allows(restored, size_of(steps)):
            figures = {
                "strategy": STRATEGY,
                "tokens_before": tokens,
                "tokens_after": restored,
                "messages_removed": _originals(window.steps) - _originals(steps),
            }
            await compressing.commit(access, snapshot, Compressed(steps, figures, False), base.lift)
            return True
    memo[attempt] = True
    return False


async def _bases(
    log: SessionLog, snapshot: Snapshot, budget: float, tokens: float, limit: Target
) -> list[Snapshot]:
    """The session before each checkpoint that there may be room to undo, newest first."""
    bases, lift, messages = [], snapshot.lift, snapshot.window.size
    while lift and lift.budget < budget:
        tokens, messages = tokens + _LEAST_RETURN * lift.tokens, messages + lift.messages
        if not limit.allows(tokens, messages - 1):  # the summary is one of them
            break
        bases.append(await log.at(lift.before, snapshot))
        lift = bases[-1].lift
    return bases


async def _without_checkpoints(log: SessionLog, base: Snapshot, head: Snapshot) -> list[StoredStep]:
    """The window as it would be, had there been no checkpoint since `base`."""
    since = (await log.branches(head)).spans(head.tip, after=base.tip)
    found = [row for row in await log.rows(since) if row.kind != rows.CHECKPOINT]
    window = (await filled(log.db, await fold(log.db, log.record, base, found), EVERYTHING)).window
    shown = {step.seq for step in head.window.steps}  # a recall lasts until the next checkpoint
    return [step for step in window.steps if step.kind != "recall" or step.seq in shown]


def _originals(steps: Sequence[StoredStep]) -> int:
    return size_of([step for step in steps if step.kind not in ("summary", "recall")])
