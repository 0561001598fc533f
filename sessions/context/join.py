"""The rules that hold between steps, which no step can meet by itself."""

from collections.abc import Sequence
from operator import attrgetter
from time import time
from typing import Any

from msgspec.structs import replace

from sessions.context.attachment_limits import Cuts
from sessions.context.compaction import in_reading_order
from sessions.context.render import Rendered, Renderer
from sessions.context.repair import is_directive
from sessions.context.stand_ins import with_stand_ins
from sessions.context.step_writer import Variant
from sessions.messages.steps import StoredStep

_ITEMS, _ATTACHMENTS = attrgetter("items"), attrgetter("attachments")
_SECONDS_TO_SEND = 120  # allowed for a request to reach the provider, and for clocks that differ


class Joined:
    """Steps as they are shown side by side, in `shown`.

    Signed reasoning is left out up to the seq `strip`, or further if naming an attachment changed
    the history: `stale_through` says how far. `other_bytes` are those of the rest of the request.
    """

    def __init__(
        self,
        steps: Sequence[StoredStep],
        renderer: Renderer,
        strip: float,
        other_bytes: int = 0,
        *,
        keeps_reasoning: bool = False,
    ) -> None:
        self.steps, self._renderer, self.stale_through = steps, renderer, strip
        self.changed_at = 0  # the seq of the step whose arrival last made an attachment be named
        self.has_linked_files, self.bytes = False, 0  # measured only where there are attachments
        self._variants: dict[StoredStep, Variant] = {}
        # Most requests have no such step, and are spared the rules that only these need.
        special = [
            s for s in steps if s.settings or s.has_loose_ends or s.expires_at or s.kind == "system"
        ]
        format = renderer.format
        self._steps, ignored = in_reading_order(steps, format) if special else ([*steps], 0)
        self.shown = [renderer.render(step, strip) for step in self._steps]
        if any(map(_ATTACHMENTS, self.shown)):
            self._limit_attachments(other_bytes, keeps_reasoning=keeps_reasoning)
        if not format.repeats_ids:
            self._tell_calls_apart()
        if not format.repeats_item_ids:
            self._tell_items_apart()
        if special:
            self._link_late_results()
            self._transcribe_expired_audio()
        if steps and self._steps[-1].hosted:
            self._vary(-1, is_last=True)
        if special:
            self._count_nothing_before(ignored)
            self._expire_temporary()
        if not all(map(_ITEMS, self.shown)):
            self._steps = [s for s, each in zip(self._steps, self.shown, strict=True) if each.items]
            self.shown = [each for each in self.shown if each.items]
        if special and renderer.rules.system in ("after_user", "directives"):
            self._place_system()
        self.shown = with_stand_ins(self._steps, self.shown, renderer, is_special=bool(special))
        self.tokens = sum([each.tokens for each in self.shown])

    def _vary(self, at: int, **changes: Any) -> None:
        step = self._steps[at]
        changes["strip_reasoning"] = self._renderer.strips(step, self.stale_through)
        variant = self._variants[step] = self._variants.get(step, Variant())._replace(**changes)
        self.shown[at] = self._renderer.variant(step, variant)

    def _limit_attachments(self, other_bytes: int, *, keeps_reasoning: bool) -> None:
        cuts = Cuts(self._renderer.rules, other_bytes)
        for at, each in enumerate(self.shown):
            cuts.add(at, each.text_bytes, each.attachments)
        self.has_linked_files = cuts.total.linked_files > 0
        self.bytes = cuts.total.bytes + cuts.text_bytes
        if cuts.named:
            self.changed_at = max([step.seq for step in self._steps[: cuts.last_cut + 1]])
            if not keeps_reasoning:
                self.stale_through = max(self.stale_through, self.changed_at)
            self.shown = [self._renderer.render(step, self.stale_through) for step in self._steps]
            for at, count in cuts.named.items():
                self._vary(at, named_media=count)

    def _tell_calls_apart(self) -> None:
        used: set[str] = set()
        for at in [at for at, each in enumerate(self.shown) if each.call_ids]:
            taken: frozenset[str] = frozenset()
            while not used.isdisjoint(self.shown[at].call_ids):
                taken |= used.intersection(self.shown[at].call_ids)
                self._vary(at, taken_ids=taken)
            used.update(self.shown[at].call_ids)

    def _tell_items_apart(self) -> None:
        """A step that repeats an item's id is written anew, without ids."""
        used: set[str] = set()
        for at in [at for at, each in enumerate(self.shown) if each.item_ids]:
            expected = len(used) + len(ids := self.shown[at].item_ids)
            used.update(ids)
            if len(used) < expected:
                self._vary(at, is_converted=True)

    def _transcribe_expired_audio(self) -> None:
        """A spoken reply is sent as its id only while the provider still has the sound."""
        arrival = time() + _SECONDS_TO_SEND
        for at, step in enumerate(self._steps):
            if 0 < step.expires_at < arrival:
                self._vary(at, is_converted=True)

    def _count_nothing_before(self, end: int) -> None:
        """The provider doesn't read or bill what precedes its own compaction."""
        for at in range(end):
            items = [(seq, 0, clipped) for seq, _, clipped in self.shown[at].items]
            self.shown[at] = replace(self.shown[at], tokens=0, items=items)

    def _link_late_results(self) -> None:
        """A result may come steps after its call, which then has to be among those shown."""
        format, open_calls = self._renderer.format, dict[str, bool]()
        for at, step in enumerate(self._steps):
            if not step.has_loose_ends:
                continue
            results = [result for message in step.messages for result in message.results]
            if late := [(r.id, open_calls[r.id]) for r in results if r.id in open_calls]:
                self._vary(at, open_calls=tuple(late))
            is_native = (
                format.takes_late_results
                and all(message.format == format.name for message in step.messages)
                and not self._variants.get(step, Variant()).is_converted
            )
            running = {r.id: r.running for r in results} | {c.id: c.is_async for c in step.waiting}
            for id, is_running in running.items():
                if not is_running:
                    open_calls.pop(id, None)
                elif id not in open_calls:
                    open_calls[id] = is_native and id in self.shown[at].call_ids

    def _expire_temporary(self) -> None:
        """Anthropic's server does this itself, for a message that has kept its role."""
        format, steps = self._renderer.format, self._steps
        last_turn = max([at for at, s in enumerate(steps) if s.kind != "system"], default=0)
        for at, step in enumerate(steps[:last_turn]):
            is_servers_job = format.name == "anthropic" and self.shown[at].first_role == "system"
            if step.is_temporary and not is_servers_job:
                self.shown[at] = Rendered()

    def _place_system(self) -> None:
        """The system role can stand only between the user and the model.

        Elsewhere, text becomes the user's. A directive waits until the user has spoken.
        """
        steps, shown = self._steps, self.shown
        for at in reversed([at for at, each in enumerate(shown) if each.first_role == "system"]):
            if is_directive(steps[at], self._renderer.format):
                end = at + 1
                while end < len(shown) and shown[end].first_role in ("user", "tool"):
                    end += 1
                steps.insert(end - 1, steps.pop(at))
                shown.insert(end - 1, shown.pop(at))
                continue
            follows_user = at > 0 and shown[at - 1].last_role != "assistant"
            if not follows_user or any(
                s.first_role in ("user", "tool") for s in shown[at + 1 : at + 2]
            ):
                self._vary(at, keep_system=False)
