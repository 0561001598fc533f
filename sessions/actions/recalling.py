"""Searching a session, and putting what was found back into its window."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sessions.actions import history
from sessions.actions.backend import Access
from sessions.actions.erasure import sources
from sessions.errors import EventNotFound
from sessions.limits import check_count
from sessions.log import rows, writing
from sessions.log.branches import Span, as_spans
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.message import Message
from sessions.recall import Hit, quote_hits
from sessions.storage.session_log import SessionLog
from sessions.tokens.cost import PER_MESSAGE

_TOKENS_A_HIT = 20  # the least that one takes


@dataclass(frozen=True)
class _Branch:
    log: SessionLog
    key: int
    edition: object
    spans: tuple[Span, ...]

    async def between(self, first: int, last: int) -> Iterable[Message]:
        found = await self.log.rows([(first, last)])
        return (rows.message_of(row) for row in found if row.kind == rows.MESSAGE)

    async def messages(self, seqs: Sequence[int]) -> list[Message]:
        return await self.log.messages(await self.log.rows(as_spans(seqs)))


async def search(
    access: Access,
    head: Snapshot,
    query: str,
    limit: int,
    wanted: Callable[[int], bool] | None = None,
) -> list[Hit]:
    log = access.log
    spans = tuple((await log.branches(head)).spans(head.tip))
    seen, edition = log.cache_entry.searched or (None, None)
    if seen is None or await log.since(seen, head) is None:
        edition = object()
    log.cache_entry.searched = Snapshot(tip=head.tip, digest=head.digest), edition
    branch = _Branch(log, log.record.key, edition, spans)
    return await access.backend.searcher.search(branch, query, limit=limit, wanted=wanted)


async def message_on_branch(access: Access, seq: int) -> Message:
    """For the model, to which a rewound message never happened."""
    log = access.log
    head = await log.current()
    if not (await log.branches(head)).leads_to(seq, head.tip):
        raise EventNotFound(f"Seq {seq} is not on the current branch of {log.record.name!r}.")
    return await history.message(log, seq)


async def recall(access: Access, query: str, max_tokens: int) -> list[Hit]:
    check_count("max_tokens", max_tokens, least=1)
    while (hits := await _attempt(access, query, max_tokens)) is None:
        pass
    return hits


async def _attempt(access: Access, query: str, max_tokens: int) -> list[Hit] | None:
    """None when a rewind or an erasure overtook it."""
    seen = await access.log.current()
    if not seen.checkpoint_seq:  # nothing is outside the window
        return await search(access, seen, query, 0)
    seen = await access.log.whole()
    steps = (*seen.window.prompt, *seen.window.steps)
    shown = {m.seq for step in steps for m in step.messages if m.seq not in step.clips}
    for row in await access.log.rows(as_spans(s.seq for s in steps if s.kind == "recall")):
        shown.update(rows.fields(row)["seqs"])
    limit = max_tokens // _TOKENS_A_HIT + 1
    found = await search(access, seen, query, limit, lambda seq: seq not in shown)
    room, count = max_tokens - PER_MESSAGE, access.renderer.count
    text, hits = await asyncio.to_thread(
        quote_hits, found, max_tokens=room, count=count, query=query
    )
    if not hits:
        return []

    async def build(log: SessionLog, head: Snapshot) -> Written | None:
        if head.rewind_seq != seen.rewind_seq or await log.since(seen, head) is None:
            return None
        body = {"seqs": [hit.message.seq for hit in hits], "text": text}
        written = writing.event(head, rows.RECALL, body)
        await sources.record(log, head, written.rows)
        return written

    return hits if await access.backend.writer.write(access.log, build) else None
