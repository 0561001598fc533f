"""Contexts for adapters, which read no token counts."""

from typing import Any

from sessions import Context, Session
from sessions.actions import viewing
from sessions.messages import get_format
from sessions.messages.parts import FormatName
from sessions.telemetry import span


async def prepared(
    session: Session, format: FormatName, budget: int | None, **limits: Any
) -> Context:
    """`prepare`, but with no text counted unless the budget or a compression needs that."""
    if budget is not None or (session._compression and session._compression.enabled):
        return await session.prepare(format=format, budget=budget, **limits)
    with span("context", session.id):
        return await viewing.uncounted(await session._access(), get_format(format), **limits)
