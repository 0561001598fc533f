"""Learning from a reply's usage how much more is billed than counted."""

from collections.abc import Sequence
from math import ceil, inf

from msgspec.structs import replace

from sessions.actions.backend import Access
from sessions.context.lazy_window import LazyWindow
from sessions.context.result import Context
from sessions.context.size import RequestSize
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage
from sessions.messages.parts import Json, Opaque
from sessions.storage.session_log import EVERYTHING
from sessions.tokens.cost import PER_REQUEST
from sessions.tokens.learned import Bill
from sessions.tokens.usage import prompt_tokens


async def bill_of(
    access: Access,
    messages: Sequence[NewMessage],
    usage: Json,
    after: int | None,
    context: Context | None,
) -> Bill | None:
    """The messages end with the reply. None where the usage says nothing about the prompt."""
    billed, start = prompt_tokens(usage), len(messages)
    while start and messages[start - 1].role == "assistant":
        start -= 1
    reply = (part for message in messages[start:] for part in message.parts)
    if not billed or any(type(part) is Opaque for part in reply):  # hosted tools inflate it
        return None
    access = replace(access, format=access.renderers[messages[-1].format].format)
    if context and context._options.counts:
        size = context._size
    else:  # no context was given, or one that was made without counting
        size = await size_of_request(access, after, billed)
        size = replace(size, model=context.model) if context else size
    # What is appended with the reply was part of its request.
    asked = LazyWindow().then(new.message(seq) for seq, new in enumerate(messages[:start], 1))
    added = access.renderer.tokens(asked.steps) + access.renderer.prompt_tokens(asked.prompt)
    return learned_from(replace(size, counted=size.counted + added), billed)


def learned_from(size: RequestSize, billed: int) -> Bill:
    bill = replace(size.bill, format=size.format, model=size.model)
    bill = bill.after(ceil(size.counted), billed)  # a user's counter may give fractions
    if size.has_linked_files:
        bill = replace(bill, with_files=max(bill.fixed, 0), files_through=size.seq)
    return bill


async def size_of_request(access: Access, after: int | None, billed: int | None) -> RequestSize:
    """The size of the request that was most likely just made, for when no context was passed.

    Only a context knows the model, tools, system prompt and budget that went into a request. So
    it is one that this process made since the last message, or else the whole window.
    """
    log, format = access.log, access.format.name
    entry = log.cache_entry
    last_move = entry.snapshot.move_seq if entry.snapshot else None
    made_at = last_move if after is None else after
    if sizes := [size for moved, size in entry.context_sizes if moved == made_at]:
        if billed is None:
            return sizes[-1]
        in_format = [size for size in reversed(sizes) if size.format == format]
        return min(in_format or sizes, key=lambda size: abs(billed - size.counted))
    head = await log.current()
    snapshot = head if after is None else await log.at(after, head)
    return await _size_of_window(access, snapshot, billed or inf)


async def _size_of_window(access: Access, snapshot: Snapshot, enough: float) -> RequestSize:
    """It reads back only until `enough` tokens are counted."""
    renderer, format = access.renderer, access.format.name
    snapshot = await access.log.filled(snapshot, int(min(enough * 4, EVERYTHING)))
    while True:
        window = snapshot.window
        tokens = PER_REQUEST + renderer.prompt_tokens(window.prompt)
        tokens += renderer.tokens(window.steps, snapshot.strip_through)
        if tokens >= enough or not window.unread:
            break
        snapshot = await access.log.widened(snapshot)
    shown = (renderer.render(step, snapshot.strip_through) for step in window.steps)
    has_files = any(weight.linked_files for each in shown for weight in each.attachments)
    bill = snapshot.learned.newest_bill(format)
    return RequestSize(format, None, snapshot.tip, tokens, bill, has_linked_files=has_files)
