"""Learning from a reply's usage how much more was billed than counted."""

from collections.abc import Sequence
from math import ceil

from sessions.actions.backend import Access
from sessions.context.window import Steps
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Draft
from sessions.messages.parts import Json, Opaque
from sessions.tokens.cost import PER_REQUEST
from sessions.tokens.usage import prompt_tokens


async def surplus_of(
    access: Access, drafts: Sequence[Draft], usage: Json, after: int | None
) -> int | None:
    """For drafts that end with the reply. None where the usage says nothing about the prompt."""
    billed, start = prompt_tokens(usage), len(drafts)
    while start and drafts[start - 1].role == "assistant":
        start -= 1
    reply = (part for draft in drafts[start:] for part in draft.parts)
    if not billed or any(type(part) is Opaque for part in reply):  # hosted tools inflate it
        return None
    if start:
        asked = Steps().then(draft.message(seq) for seq, draft in enumerate(drafts[:start], 1))
        billed -= access.renderer.tokens(asked.steps) + access.renderer.prompt_tokens(asked.prompt)
    log = access.log
    memory = log.memory
    since = after if after is not None else memory.snapshot.moved if memory.snapshot else None
    # Only a context knows the tools, system prompt and budget that went into the request.
    counts = [n for moved, n in memory.handed_out if moved == since]
    if not counts:
        head = await log.current()
        snapshot = head if after is None else await log.at(after, head)
        counts = [await _window_tokens(access, snapshot, billed)]
    nearest = min(counts, key=lambda count: abs(billed - count))
    return max(0, ceil(billed - nearest))  # a user's counter may give fractions


async def _window_tokens(access: Access, snapshot: Snapshot, enough: int) -> int:
    while True:
        window = snapshot.window
        tokens = PER_REQUEST + access.renderer.prompt_tokens(window.prompt)
        tokens += access.renderer.tokens(window.steps, snapshot.strip_through)
        if tokens >= enough or not window.unread:
            return tokens
        snapshot = await access.log.widened(snapshot)
