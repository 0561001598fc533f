"""The context after every event of a log, in one pass.

Between checkpoints a context changes only at its end. So each is kept as a chain of links, one for
each step, and shares all but its last few with the context before it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from sessions.context.join import joined
from sessions.context.lazy_window import LazyWindow
from sessions.context.render import Rendered, Renderer, payloads_of
from sessions.log import rows
from sessions.log.outline import Outline
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import StoredStep, last_index
from sessions.report.reading import read_payload
from sessions.tokens.cost import PER_REQUEST


class Link(NamedTuple):
    previous: int  # -1 before the first
    seqs: list[int]  # of the stored messages that it stands for
    items: list[list[Any]]  # seq, role, text's number, tokens, whether clipped
    tokens: int  # of the whole chain
    speaker: StoredStep | None  # the newest step of the chain that takes a turn


class Point(NamedTuple):
    """The session just after an event."""

    link: int
    tokens: int
    saved: int  # by the branch's checkpoints
    settled: int  # the link before the last step, or -1 if nothing but the prompt comes before it
    snapshot: Snapshot  # with only the last step, which may still grow, and what follows it


class Timeline:
    def __init__(self, renderer: Renderer, found: Sequence[Row], erased_through: int) -> None:
        self.texts: dict[str, int] = {}
        self.links: list[Link] = []
        self.points = [Point(-1, 0, 0, -1, Snapshot(erased_through=erased_through))]
        self._renderer, self._rows = renderer, {row.seq: row for row in found}
        self._linked: dict[tuple[int, int], tuple[int, Rendered]] = {}
        for row in found:
            self.points.append(self._after(row))

    def number(self, text: str) -> int:
        """Each text stands in the page once."""
        return self.texts.setdefault(text, len(self.texts))

    def _after(self, row: Row) -> Point:
        _, _, saved, settled, before = self.points[row.parent]
        if row.kind == rows.CHECKPOINT and not (figures := rows.fields(row)).get("erased"):
            snapshot = Outline.read(row).restore(self._rows, {})
            snapshot = replace(snapshot, erased_through=before.erased_through)
            saved, settled = saved + figures["tokens_before"] - figures["tokens_after"], -1
        else:
            snapshot = before.then([row])
        prompt, steps = snapshot.window.prompt, snapshot.window.steps
        cut, link = max(0, last_index(steps)), settled
        if settled < 0:
            for step, rendered in zip(prompt, self._renderer.prompt(prompt), strict=True):
                link = self._link(link, step, rendered, None)
        if cut:
            link = settled = self._chain(link, steps, range(cut), snapshot.strip_through)
        link = self._chain(link, steps, range(cut, len(steps)), snapshot.strip_through)
        tokens = snapshot.surplus + (self.links[link].tokens + PER_REQUEST if link >= 0 else 0)
        snapshot = replace(snapshot, window=LazyWindow(prompt, steps[cut:]))
        return Point(link, tokens, saved, settled, snapshot)

    def _chain(self, link: int, steps: Sequence[StoredStep], span: range, strip: int) -> int:
        """How a step is shown, and whether a stand-in comes first, depends on its neighbours."""
        renderer, opening = self._renderer, self._renderer.opening
        for at in span:
            step, speaker = steps[at], self.links[link].speaker if link >= 0 else None
            before = [speaker] if speaker else []
            if not (rendered := renderer.render(step, strip)).items:
                link = self._link(link, step, rendered, speaker)
                continue
            if step.kind == "system":
                shown = joined([*before, *steps[at : at + 2]], renderer, strip)
                rendered = next(each for each in shown if each.items[0][0] == step.seq)
            elif step.kind == "assistant":
                added = len(joined([*before, step], renderer, strip))
                if added > len(joined(before, renderer, strip)) + 1:
                    link = self._link(link, None, opening, speaker)
            is_silent = step.kind == "system" and renderer.format.lists_system
            link = self._link(link, step, rendered, speaker if is_silent else step)
        return link

    def _link(
        self, previous: int, step: StoredStep | None, rendered: Rendered, speaker: StoredStep | None
    ) -> int:
        key = previous, id(rendered)
        if key not in self._linked:
            items, payloads = [], payloads_of([rendered])
            for (seq, tokens, clipped), payload in zip(rendered.items, payloads, strict=True):
                role, text = read_payload(payload, self._renderer.format.name)
                shown_as = step.kind if step and step.kind not in ("assistant", "tool") else role
                items.append([seq, shown_as, self.number(text), tokens, int(clipped)])
            total = rendered.tokens + (self.links[previous].tokens if previous >= 0 else 0)
            seqs = [message.seq for message in step.messages] if step else []
            self.links.append(Link(previous, seqs, items, total, speaker))
            self._linked[key] = len(self.links) - 1, rendered  # held, so that its id stays its own
        return self._linked[key][0]
