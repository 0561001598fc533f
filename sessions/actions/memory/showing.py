"""Putting a turn's quotation into the window of a request."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sessions.actions.backend import Access
from sessions.actions.memory import turns
from sessions.actions.memory.by_default import wants_memory
from sessions.actions.memory.room import Room, turn_in
from sessions.context.fit import Fitter
from sessions.context.lazy_window import LazyWindow
from sessions.context.result import Context
from sessions.errors import SessionNotFound
from sessions.log.snapshot import Snapshot
from sessions.messages.hit import Hit
from sessions.messages.message import Message, now
from sessions.messages.steps import StoredStep, last_index, size_of
from sessions.recall import quotation
from sessions.recall.quotation import Passage
from sessions.storage import quotations
from sessions.telemetry import warn


class Quoted(NamedTuple):
    """What one request shows of its turn's quotation."""

    passages: Sequence[Passage] = ()
    record: tuple[int, str] | None = None  # see `Request.quoted`
    displaced: int = 0  # messages that gave way to it

    def noted_in(self, context: Context) -> Context:
        best_first = sorted(self.passages, key=lambda each: -each.reference.score)
        return dataclasses.replace(
            context,
            recalled=[Hit(p.message, p.reference.score, p.session_id, p.text) for p in best_first],
            _quoted=self.record,
            _omitted=context.omitted + self.displaced,
        )


async def with_memory(
    access: Access,
    snapshot: Snapshot,
    fitter: Fitter,
    fitted: Context,
    *,
    chooses: bool,
    upcoming: str | None = None,
) -> tuple[Snapshot, Quoted] | None:
    """A snapshot to fit in this one's place, or None if memory changes nothing in `fitted`.

    `upcoming` is the text of a user's message that isn't stored yet, and begins the turn.
    """
    log, window = access.log, snapshot.window
    is_on = not access.memory or access.memory.enabled
    chooses &= is_on and bool(snapshot.checkpoint_seq or fitted.omitted or access.draws_on_others)
    has_any = log.cache_entry.has_quoted or len(log.record.owners) > 1
    if not (has_any or chooses):
        return None
    if upcoming is not None:
        message = Message.of_text(snapshot.tip + 1, upcoming, now(), "message")
        snapshot = replace(snapshot, window=window.then([message]))
    steps = snapshot.window.steps
    if (turn := turn_in(steps)) < 0 or (upcoming is not None and len(steps) == len(window.steps)):
        return None
    stored, stale, passages = None, 0, None
    if has_any:
        stored, stale = await turns.stored_for(
            access, steps, await log.branches(snapshot), snapshot.digest
        )
    room = Room(access, snapshot, fitter, turn)
    if chooses and not stored and turn == last_index(steps):
        passages = await _chosen(access, snapshot, room, turn)
    if passages is not None:
        stored = await turns.store(
            access, steps[turn].messages[0], own := quotation.encoded(passages), snapshot
        )
        passages = passages if stored.refs == own else None
    references = quotation.decoded(stored.refs) if stored else []
    if passages is None:
        passages = await turns.resolved(access, references) if references and is_on else []
    if len(passages) < len(references):  # the turn's replies were written with more before them
        stale = snapshot.tip
    passages, text, layout = room.laid_out(passages)
    if not (stored and passages):
        is_changed = stale > snapshot.strip_through
        return (
            (replace(snapshot, window=window, requoted_through=stale), Quoted())
            if is_changed
            else None
        )

    staying, displaced = list(layout.steps), size_of(steps) - size_of(layout.steps)
    at = staying.index(steps[turn])
    staying[at : at + (upcoming is not None)] = [_step_of(text)]
    # What gave way is left out of the size, or fitting would take all reasoning for stale.
    window = LazyWindow(window.prompt, tuple(staying), size=window.size + 1 - displaced)
    shown = {each.reference for each in passages}
    bits = sum([1 << at for at, each in enumerate(references) if each in shown])
    return (
        replace(
            snapshot,
            window=window,
            requoted_through=max(stale, layout.stale_through),
            displaced=displaced,
        ),
        Quoted(passages, (stored.seq, f"{bits:x}"), displaced),
    )


async def as_recorded(
    access: Access, window: LazyWindow, record: tuple[int, str] | None
) -> tuple[LazyWindow, Quoted]:
    """A past request's window with the quotation that it had, less what has been erased since."""
    if not record:
        return window, Quoted()
    log, (seq, bits) = access.log, (record[0], int(record[1], 16))
    found = await quotations.newest(log.db, log.record, seq, seq, seq)
    references = quotation.decoded(found[0].refs) if found else []
    shown = [each for at, each in enumerate(references) if bits >> at & 1]
    if not (passages := await turns.resolved(access, shown, rewound_too=True)):
        return window, Quoted()
    steps = list(window.steps)
    at = next((at for at, s in enumerate(steps) if s.kind == "user" and s.seq >= seq), len(steps))
    steps.insert(at, _step_of(quotation.written(passages)))
    return replace(window, steps=tuple(steps), size=window.size + 1), Quoted(passages, record)


def _step_of(text: str) -> StoredStep:
    step = StoredStep.of([Message.of_text(0, text, 0, "recall")])
    step.pinned = True
    return step


async def _chosen(
    access: Access, snapshot: Snapshot, room: Room, turn: int
) -> list[Passage] | None:
    """None if there is no choice to store, since making it again would give the same."""
    try:
        if not wants_memory(access, snapshot):
            return None
        await access.backend.load_search()
        from sessions.actions.memory.choosing import chosen

        return await chosen(access, snapshot, room, turn)
    except SessionNotFound:
        raise
    except Exception as error:  # the request is worth more than its memory
        warn(f"Session {access.log.record.name!r} got no memory", error)
        return []
