"""The conversation's own request, for a summariser whose provider has it in its prompt cache.

The messages are sent as a transcript instead:

- if this process has had no `prepare(model=)` for the session, or only an adapter's, whose
  framework adds a prompt of its own;
- if the window has tool calls and `prepare()` was given no tools;
- if the last reply is over five minutes old, as the cache may have lapsed;
- if the last request quoted another session, or lacked over half of what is being replaced;
- for a backlog, a rollover, a rewind's note, and the sections of `Topics` and `Hierarchical`;
- after a reply that is no summary, such as a tool call or an answer to the conversation.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from sessions.context.fit import Fitter
from sessions.context.lazy_window import LazyWindow
from sessions.context.result import Context
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message, now
from sessions.messages.steps import StoredStep, size_of

_CACHE_LIFETIME = 300_000_000  # microseconds: the shortest that providers keep a prompt
_MOST_MISSING = 0.5  # of the replaced text; if the request lacks more, quoting it all is as cheap


class LiveRequest:
    """The request that the newest reply answered, of a snapshot whose window has been read whole.

    `fitter` holds what `prepare()` was last given, and `prepared_at` makes the request of a seq.
    """

    def __init__(
        self,
        session_id: str,
        snapshot: Snapshot,
        fitter: Fitter,
        prepared_at: Callable[[int], Awaitable[Context]],
    ) -> None:
        self._session_id = session_id
        self._snapshot, self._fitter, self._prepared_at = snapshot, fitter, prepared_at
        self.model, self.format = fitter.model_name, fitter.renderer.format.name
        self._steps: list[StoredStep] = []
        self._stale_through = 0.0
        self.quoted: list[int] = []  # the seqs that memory quotes in it
        self.was_used = False

    async def load(self, replaced: Sequence[Message]) -> list[Message] | None:
        """Those of the `replaced` messages that it left out, or None if it is of no use."""
        window = self._snapshot.window
        reply = next((s.messages[0] for s in reversed(window.steps) if s.kind == "assistant"), None)
        if self.was_used or not reply or reply.seq < self._snapshot.checkpoint_seq:
            return None
        if now() - reply.micros > _CACHE_LIFETIME:
            return None
        has_calls = any(step.messages[-1].role == "tool" for step in window.steps)
        if has_calls and not self._fitter.tools:  # they were sent, but not given to prepare()
            return None
        context = await self._prepared_at(reply.seq - 1)
        # Text from another session must not find its way into this one's summary.
        if not context.fits or any(hit.session_id != self._session_id for hit in context.recalled):
            return None
        steps = list(context._steps[len(window.prompt) :])
        shown = {message.seq for step in steps for message in step.messages}
        missing = [m for m in replaced if m.seq < reply.seq and m.seq not in shown]
        if sum(m.size for m in missing) > _MOST_MISSING * sum(m.size for m in replaced):
            return None
        last = max(message.seq for message in replaced)
        self._steps = steps + [step for step in window.steps if reply.seq <= step.seq <= last]
        self._stale_through = context._stale_through
        self.quoted = sorted({hit.message.seq for hit in context.recalled})
        return missing

    def keywords(self, instruction: str) -> dict[str, Any]:
        """What was loaded, with one more message, for the SDK's call."""
        seq = self._snapshot.tip
        asking = StoredStep.of([Message.of_text(seq + 1, instruction, now(), "message")])
        steps = (*self._steps, asking)
        window = LazyWindow(self._snapshot.window.prompt, steps, size=size_of(steps))
        fitter = self._fitter.detached(limited=False)
        context = fitter.fit(window, seq=seq, strip_through=self._stale_through)
        assert context  # the window has no unread part
        return context.request(cache=True)
