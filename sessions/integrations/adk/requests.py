"""Which request a model's event answers.

A reply has no record if its request was shortened, or if ADK showed only a branch or a part of the
events. ADK's own wording may differ from the record, as where it quotes another agent.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from google.adk import sessions as adk
from google.adk.events import Event

from sessions import Context, Model, Session

_MAX_WAITING = 4096


class Asked(NamedTuple):
    """What is known of a request, beside the session's events."""

    model: str | Model | None = None
    instructions: str | None = None
    tools: Sequence[Any] = ()
    is_whole: bool = True  # it showed all of the session's window


class Requests:
    """What the plugin saw of the requests that have no reply yet."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, ...], Asked] = {}
        self._last: dict[str, Asked] = {}  # by app

    def note(self, session: adk.Session, agent: str, asked: Asked) -> None:
        if len(self._waiting) > _MAX_WAITING:  # requests that failed are never taken
            self._waiting.clear()
        self._waiting[session.app_name, session.user_id, session.id, agent] = asked
        self._last[session.app_name] = asked

    def last(self, session: adk.Session) -> Asked:
        """The app's last request, whose instructions and tools the next is likely to have too."""
        return self._last.get(session.app_name, Asked())

    def take(self, session: adk.Session, events: list[Event]) -> Asked | None:
        """None unless the events begin with a model's reply."""
        reply = events[0]
        if not (reply.content and reply.content.role == "model"):
            return None
        asked = self._waiting.pop(
            (session.app_name, session.user_id, session.id, reply.author), Asked()
        )
        # On a branch, or in a scope, ADK shows the model only some of the events.
        return asked._replace(is_whole=False) if reply.branch or reply.isolation_scope else asked


async def context_of(session: Session, seq: int, asked: Asked) -> Context:
    """The request that was made when that event was the newest."""
    context = await session.prepare(at=seq, format="gemini", model=asked.model, count=False)
    return context.extended(instructions=asked.instructions, tools=asked.tools)
