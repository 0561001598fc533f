"""Searching a session, and putting what was found back into its window."""

import asyncio
from collections.abc import Callable

from sessions.actions import history
from sessions.actions.backend import Access, Backend
from sessions.actions.erasure import sources
from sessions.actions.memory.room import seqs_shown
from sessions.actions.search import reach
from sessions.errors import EventNotFound, InvalidArgument
from sessions.limits import MAX_LITERAL_CHARS, MAX_QUERY_CHARS, check_count, check_flag, check_text
from sessions.log import rows, writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.message import Message
from sessions.recall import Hit, quote_hits
from sessions.storage.clauses import Values
from sessions.storage.session_log import SessionLog
from sessions.tokens.cost import PER_MESSAGE

_LEAST_HIT_TOKENS = 20


async def search(access: Access, query: str, limit: int, *, literal: bool) -> list[Hit]:
    _check(query, limit, literal)
    await access.backend.load_search()
    from sessions.actions.search import finding

    covered = await reach.of_session(access, await access.log.current())
    found = await finding.search(access.backend, covered, query, limit, literal=literal)
    return [hit for hit, _ in found]


async def search_owner(
    backend: Backend, owner: Values, query: str, limit: int, *, literal: bool
) -> list[Hit]:
    _check(query, limit, literal)
    await backend.load_search()
    from sessions.actions.search import finding

    covered = await reach.of_owner(backend, owner)
    return [hit for hit, _ in await finding.search(backend, covered, query, limit, literal=literal)]


async def search_for_model(access: Access, query: str, limit: int) -> tuple[list[Hit], list[int]]:
    """The hits, and for each that is from another session the key of the one that stores it."""
    await access.backend.load_search()
    from sessions.actions.search import finding

    covered = await reach.with_others(
        access, await reach.of_session(access, await access.log.current())
    )
    found = await finding.search(
        access.backend, covered, query, limit, wanted=finding.Finder.for_history_tools
    )
    return [hit for hit, _ in found], [0 if each.is_own else each.owner for _, each in found]


async def index(
    backend: Backend, namespace: str, progress: Callable[[int, int], object] | None
) -> int:
    if not (progress is None or callable(progress)):
        raise InvalidArgument("progress must be a function of the events done and their total.")
    await backend.load_search()
    from sessions.actions.search.indexing_all import index_all

    return await index_all(backend, namespace, progress)


def _check(query: object, limit: object, literal: object = False) -> None:
    check_flag("literal", literal)
    check_text("query", query, MAX_LITERAL_CHARS if literal else MAX_QUERY_CHARS)
    check_count("limit", limit)


async def message_on_branch(access: Access, seq: int) -> Message:
    """For the model, to which a rewound message never happened."""
    log = access.log
    head = await log.current()
    if not (await log.branches(head)).leads_to(seq, head.tip):
        raise EventNotFound(f"Seq {seq} is not on the current branch of {log.record.name!r}.")
    return await history.message(log, seq)


async def recall(access: Access, query: str, max_tokens: int) -> list[Hit]:
    check_count("max_tokens", max_tokens, least=1)
    _check(query, 0)
    while (hits := await _attempt(access, query, max_tokens)) is None:
        pass
    return hits


async def _attempt(access: Access, query: str, max_tokens: int) -> list[Hit] | None:
    """None when a rewind or an erasure overtook it."""
    if not (await access.log.current()).checkpoint_seq:  # nothing is outside the window
        return []
    await access.backend.load_search()
    from sessions.actions.search import finding

    seen = await access.log.whole()
    shown = seqs_shown((*seen.window.prompt, *seen.window.steps))
    covered, limit = await reach.of_session(access, seen), max_tokens // _LEAST_HIT_TOKENS + 1
    best = await finding.search(
        access.backend, covered, query, limit, wanted=lambda finder: finder.all_but(shown)
    )
    found = [hit for hit, _ in best]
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
