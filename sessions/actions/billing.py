"""Learning from a reply's usage how much more was billed than counted."""

from collections.abc import Sequence
from math import ceil

from sessions.actions.backend import Access
from sessions.context.lazy_window import LazyWindow
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage
from sessions.messages.parts import Json, Opaque
from sessions.tokens.cost import PER_REQUEST
from sessions.tokens.usage import prompt_tokens


async def surplus_of(
    access: Access, new_messages: Sequence[NewMessage], usage: Json, after: int | None
) -> int | None:
    """The messages end with the reply. None where the usage says nothing about the prompt."""
    billed, start = prompt_tokens(usage), len(new_messages)
    while start and new_messages[start - 1].role == "assistant":
        start -= 1
    reply = (part for new_message in new_messages[start:] for part in new_message.parts)
    if not billed or any(type(part) is Opaque for part in reply):  # hosted tools inflate it
        return None
    if start:
        asked = LazyWindow().then(
            new_message.message(seq) for seq, new_message in enumerate(new_messages[:start], 1)
        )
        billed -= access.renderer.tokens(asked.steps) + access.renderer.prompt_tokens(asked.prompt)
    log = access.log
    entry = log.cache_entry
    since = after if after is not None else entry.snapshot.move_seq if entry.snapshot else None
    # Only a context knows the tools, system prompt and budget that went into the request.
    counts = [n for moved, n in entry.context_sizes if moved == since]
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
