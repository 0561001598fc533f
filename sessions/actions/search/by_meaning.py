"""Bringing the index by meaning up to date, and embedding a query."""

import asyncio
from collections.abc import Coroutine, Sequence
from math import inf
from typing import Any

import numpy as np

from sessions.actions.backend import Backend
from sessions.actions.search.reach import Reach
from sessions.actions.search.shelf import Shelf, batches
from sessions.errors import EmbedderError, SessionsError
from sessions.log import rows
from sessions.messages.codec import sendable
from sessions.recall import vectors
from sessions.recall.content import content_of
from sessions.recall.embedders import Embedder, called
from sessions.recall.matching import Meaning
from sessions.recall.words import Array
from sessions.storage import search_index
from sessions.storage.database import Pooled
from sessions.storage.search_index import Block
from sessions.storage.tables import escape
from sessions.telemetry import warn

_BATCH = 64  # events, and so texts in one call
_MAX_CHARS = 2_000  # of a message, which every embeddings API takes


def kind_of(embedder: Embedder) -> str:
    return f"vectors of {escape(embedder.name)}"


async def catch_up(shelf: Shelf, embedder: Embedder, deadline: float = inf) -> int:
    """Newest first, starting no batch after the loop's time `deadline`. Returns the messages."""
    embedded = 0
    for pieces in batches([*shelf.gaps(_BATCH)], _BATCH):
        if asyncio.get_running_loop().time() > deadline:
            break
        found, seen = await search_index.events_in(shelf.backend.database, pieces)
        texts = {
            (key, row.seq): text
            for key, events in found.items()
            for row in events
            if row.kind == rows.MESSAGE
            and (text := content_of(rows.message_of(row)).strip()[:_MAX_CHARS])
        }
        made = await _embedded(embedder, list(texts.values())) if texts else np.empty((0, 0))
        new = []
        for key, first, last in pieces:
            own = {
                seq: at for at, (of, seq) in enumerate(texts) if of == key and first <= seq <= last
            }
            data = vectors.block_of(list(own), made[list(own.values())])
            new += [Block.of(key, shelf.kind, first, last, data)] if key in found else []
        await shelf.store(await shelf.add(new, seen))
        embedded += len(texts)
    return embedded


async def meaning_of(backend: Backend, reach: Reach, query: str, seconds: float) -> Meaning | None:
    """The query's vector, and those of the messages that are embedded within the time allowed."""
    embedder = backend.embedder
    if embedder is None or not query.strip():
        return None
    deadline, kind = asyncio.get_running_loop().time() + seconds, kind_of(embedder)
    asking = asyncio.create_task(_embedded(embedder, [query]))
    # Asked first, so that the query doesn't wait behind the messages.
    key = kind, *(reach.owner.values() if reach.owner else [reach.sources[0].key])
    filling = None
    try:
        await asyncio.wait([asking], timeout=seconds)
        filling = _in_background(
            backend, key, _fill(Shelf(backend, reach, kind), embedder, deadline)
        )
        await asyncio.wait([filling], timeout=max(0, deadline - asyncio.get_running_loop().time()))
    finally:
        is_late = asking.cancel()
        if filling and not isinstance(backend.database, Pooled):
            filling.cancel()  # nothing may outlive a call in the application's transaction
            await asyncio.wait([filling])
    if is_late or asking.exception():
        warn("A query was not embedded", TimeoutError() if is_late else asking.exception())
        return None
    shelf = Shelf(backend, reach, kind)
    await shelf.load()
    return Meaning(asking.result()[0], [await asyncio.to_thread(shelf.opened(vectors.Vectors))])


def _in_background(
    backend: Backend, key: tuple[Any, ...], work: Coroutine[Any, Any, None]
) -> asyncio.Task[None]:
    """One task for each key, so that calls which overlap don't embed the same messages."""
    tasks = backend.background
    if key in tasks:
        work.close()
    else:
        tasks[key] = asyncio.create_task(work)
        tasks[key].add_done_callback(lambda _: tasks.pop(key))
    return tasks[key]


async def _fill(shelf: Shelf, embedder: Embedder, deadline: float) -> None:
    try:
        await shelf.survey()
        await catch_up(shelf, embedder, deadline)
    except SessionsError as error:
        warn("Messages were not embedded", error)


async def _embedded(embedder: Embedder, texts: Sequence[str]) -> Array:
    try:
        answer = await called(embedder.embed, sendable(list(texts)))
    except SessionsError:
        raise
    except Exception as error:  # its message may quote the texts
        raise EmbedderError(
            f"The embedder {embedder.name!r} raised {type(error).__name__}. Check its model and "
            "its server. What it had embedded is stored."
        ) from error
    return vectors.checked(answer, len(texts))
