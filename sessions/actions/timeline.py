"""The context after every event of a log, in one pass.

Between checkpoints a context changes only at its end. So each is kept as a chain of links, one for
each step, and shares all but its last few with the context before it.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from sessions.actions.backend import Access
from sessions.context.join import Joined
from sessions.context.lazy_window import LazyWindow
from sessions.context.render import Item, Rendered, Renderer, payloads_of
from sessions.log import requests, rows
from sessions.log.events import Abandoned, Event, MessageEvent, event_of
from sessions.log.outline import Outline
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep, last_index
from sessions.storage import quotations
from sessions.storage.session_log import SessionLog
from sessions.tokens.cost import PER_REQUEST


@dataclass(frozen=True, slots=True, eq=False)
class Link:
    """One step of a context. Contexts that begin alike share the same links."""

    previous: "Link | None" = field(repr=False)
    kind: str  # a role, "summary", "recall" or "note"
    seqs: list[int]  # of the events that it stands for
    shown: list[tuple[Item, Message]]  # as the model is sent them
    tokens: int  # of the chain up to here
    _speaker: StoredStep | None = field(repr=False)  # the chain's newest step that takes a turn


class Moment(NamedTuple):
    """A session just after one event."""

    event: Event
    last_link: Link | None
    tokens: int
    saved: int  # tokens, by the branch's checkpoints
    billed: int  # of `tokens`, those that a reply's usage added
    clipped: list[int]  # for a checkpoint, the seqs of the results that it shows shortened
    has_quotation: bool = False  # memory chose one for the turn that begins here

    @property
    def has_request(self) -> bool:
        """Whether this is a reply that recorded its request."""
        return isinstance(self.event, MessageEvent) and requests.KEY in self.event.message.extra


async def timeline(access: Access, read_abandoned: Abandoned) -> list[Moment]:
    log, head = access.log, await access.log.current()
    found = [each async for each in log.events((1, head.tip))]

    quoted = await _turns_with_quotations(log, head.tip)

    def moments() -> list[Moment]:
        folder = _Folder(access.renderer, found, head.erased_through)
        return [
            folder.after(row, event_of(row, log.record.owner_of(row.seq), message, read_abandoned))
            for row, message in found
        ]

    made = await asyncio.to_thread(moments)
    return [each._replace(has_quotation=each.event.seq in quoted) for each in made]


async def _turns_with_quotations(log: SessionLog, tip: int) -> set[int]:
    seqs: set[int] = set()
    last = tip
    while page := await quotations.newest(log.db, log.record, 1, tip + 1, last):
        # Each ancestor gives that many, so there may be gaps among the rest.
        seqs.update(each.seq for each in page[: quotations.PAGE])
        last = min(seqs) - 1
    return seqs


class _Progress(NamedTuple):
    """What the events that follow one event are worked out from."""

    saved: int
    settled: Link | None  # the link before the last step, if more than the prompt comes before it
    snapshot: Snapshot  # with only the last step, which may still grow, and what follows it


class _Folder:
    def __init__(
        self, renderer: Renderer, found: Sequence[tuple[Row, Message | None]], erased_through: int
    ) -> None:
        self._renderer, self._rows = renderer, {row.seq: row for row, _ in found}
        self._messages = {row.seq: message for row, message in found if message}
        self._progress = {0: _Progress(0, None, Snapshot(erased_through=erased_through))}
        self._links: dict[tuple[Link | None, int], tuple[Link, Rendered]] = {}

    def after(self, row: Row, event: Event) -> Moment:
        saved, settled, before = self._progress[row.parent]
        clipped = []
        if row.kind == rows.CHECKPOINT and not (stored := rows.fields(row)).get("erased"):
            snapshot = Outline.read(row).restore(self._rows, self._messages)
            snapshot = replace(snapshot, erased_through=before.erased_through)
            saved, settled = saved + stored["tokens_before"] - stored["tokens_after"], None
            clipped = [seq for seq, _ in stored.get("clips", ())]
        elif row.kind == rows.PIN:
            snapshot, settled = (
                replace(self._whole(row), erased_through=before.erased_through),
                None,
            )
        else:
            snapshot = before.then([self._messages.get(row.seq, row)])
        prompt, steps = snapshot.window.prompt, snapshot.window.steps
        cut, link = max(0, last_index(steps)), settled
        if not settled:
            for step, rendered in zip(prompt, self._renderer.prompt(prompt), strict=True):
                link = self._link(link, step, rendered, None)
        if cut:
            link = settled = self._chain(link, steps, range(cut), snapshot.strip_through)
        link = self._chain(link, steps, range(cut, len(steps)), snapshot.strip_through)
        rest = replace(snapshot, window=LazyWindow(prompt, steps[cut:]))
        self._progress[row.seq] = _Progress(saved, settled, rest)
        counted = link.tokens + PER_REQUEST if link else 0
        billed = snapshot.learned.newest_bill(self._renderer.format.name).surplus(counted)
        return Moment(event, link, counted + billed, saved, billed, clipped)

    def _whole(self, row: Row) -> Snapshot:
        """A pin may change any step of the window, so all of it is folded again."""
        later: list[Row | Message] = []
        start, seq = Snapshot(), row.seq
        while seq:
            if (row := self._rows[seq]).kind == rows.CHECKPOINT and row.outline:
                start = Outline.read(row).restore(self._rows, self._messages)
                break
            later.append(self._messages.get(seq, row))
            seq = row.parent
        return start.then(reversed(later), self._rows)

    def _chain(
        self, link: Link | None, steps: Sequence[StoredStep], span: range, strip: int
    ) -> Link | None:
        """How a step is shown, and whether a stand-in comes first, depends on its neighbours."""
        renderer = self._renderer
        for at in span:
            step, speaker = steps[at], link._speaker if link else None
            before = [speaker] if speaker else []
            if not (rendered := renderer.render(step, strip)).items:
                link = self._link(link, step, rendered, speaker)
                continue
            if step.hosted and at == len(steps) - 1:
                rendered = Joined([step], renderer, strip).shown[-1]
            if step.kind == "system":
                shown = Joined([*before, *steps[at : at + 2]], renderer, strip).shown
                rendered = next((each for each in shown if each.items[0][0] == step.seq), rendered)
            elif step.kind == "assistant":
                added = len(Joined([*before, step], renderer, strip).shown)
                if added > len(Joined(before, renderer, strip).shown) + 1:
                    link = self._link(link, None, renderer.opening, speaker)
            is_silent = step.kind == "system" and renderer.format.lists_system
            link = self._link(link, step, rendered, speaker if is_silent else step)
        return link

    def _link(
        self,
        previous: Link | None,
        step: StoredStep | None,
        rendered: Rendered,
        speaker: StoredStep | None,
    ) -> Link:
        key, format = (previous, id(rendered)), self._renderer.format
        if key not in self._links:
            shown = []
            for item, payload in zip(rendered.items, payloads_of([rendered]), strict=True):
                role, parts = format.read(payload)
                shown.append((Item(*item), Message(0, role, format.name, parts, payload, 0, {})))
            kind, seqs = (step.kind, [m.seq for m in step.messages]) if step else ("user", [])
            tokens = rendered.tokens + (previous.tokens if previous else 0)
            # `rendered` is held too, so that no other object takes its id.
            self._links[key] = Link(previous, kind, seqs, shown, tokens, speaker), rendered
        return self._links[key][0]
