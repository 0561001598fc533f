"""Bringing the index by meaning up to date, and embedding a query."""

import asyncio
from collections.abc import Sequence
from functools import partial
from math import inf

import numpy as np

from sessions.actions.backend import Backend
from sessions.actions.search.reach import Reach
from sessions.actions.search.shelf import Shelf, batches
from sessions.errors import EmbedderError, SessionsError
from sessions.log import rows
from sessions.messages.codec import sendable
from sessions.recall import vectors
from sessions.recall.content import content_of
from sessions.recall.embedders import Embedder
from sessions.recall.matching import Meaning
from sessions.recall.words import Array
from sessions.storage import searched
from sessions.storage.database import Pooled
from sessions.storage.search_index import Block
from sessions.storage.tables import escape
from sessions.telemetry import warn
from sessions.threads import result_of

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
        found, seen = await searched.events_in(shelf.backend.database, pieces)
        texts = {
            (key, row.seq): text
            for key, events in found.items()
            for row in events
            if row.kind == rows.MESSAGE
            and (text := content_of(rows.message_of(row)).strip()[:_MAX_CHARS])
        }
        made = await _of_messages(shelf, embedder, list(texts.values()))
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
    loop, shelf = asyncio.get_running_loop(), Shelf(backend, reach, kind_of(embedder))
    deadline = loop.time() + seconds
    try:
        async with asyncio.timeout_at(deadline):
            [vector] = await _embedded(embedder, [query])
        await shelf.load()
        indexed = await shelf.opened(vectors.Vectors)
        indexed.blocks.check_fits(vector)
        # The question is mostly a message too, whose turn to be embedded comes next.
        backend.index_cache.put(
            (shelf.kind, hash(query)), vector, vector.nbytes, [reach.sources[-1].key]
        )
        if next(shelf.gaps(_BATCH), None):
            await _wait_for(backend, Shelf(backend, reach, shelf.kind), embedder, deadline)
            await shelf.load()
            indexed = await shelf.opened(vectors.Vectors)
            indexed.blocks.check_fits(vector)
    except (EmbedderError, TimeoutError) as error:
        warn("A query was not matched by meaning", error)
        return None
    return Meaning(vector, indexed)


async def _wait_for(backend: Backend, shelf: Shelf, embedder: Embedder, deadline: float) -> None:
    """Calls that overlap share one task. Its last batch is stored even if none waits for it."""
    tasks, owner = backend.background, shelf.reach.owner
    key = shelf.kind, *(owner.values() if owner else [shelf.reach.sources[0].key])
    if key not in tasks:
        tasks[key] = asyncio.create_task(_fill(shelf, embedder, deadline))
        tasks[key].add_done_callback(lambda _: tasks.pop(key))
    task = tasks[key]
    try:
        await asyncio.wait([task], timeout=max(0, deadline - asyncio.get_running_loop().time()))
    finally:
        if not isinstance(backend.database, Pooled):  # nothing may outlive a call through using()
            task.cancel()
            await asyncio.wait([task])


async def _fill(shelf: Shelf, embedder: Embedder, deadline: float) -> None:
    try:
        await shelf.survey()
        await catch_up(shelf, embedder, deadline)
    except SessionsError as error:
        warn("Messages were not embedded", error)


async def _of_messages(shelf: Shelf, embedder: Embedder, texts: Sequence[str]) -> Array:
    known = [shelf.backend.index_cache.get((shelf.kind, hash(text))) for text in texts]
    unknown = [text for text, vector in zip(texts, known, strict=True) if vector is None]
    new = iter(await _embedded(embedder, unknown) if unknown else ())
    made = [next(new) if vector is None else vector for vector in known]
    return vectors.checked(made, len(texts)) if texts else np.empty((0, 0))


async def _embedded(embedder: Embedder, texts: Sequence[str]) -> Array:
    try:
        answer = await result_of(partial(embedder.embed, sendable(list(texts))))
    except SessionsError:
        raise
    except Exception as error:  # its message may quote the texts
        raise EmbedderError(
            f"The embedder {embedder.name!r} raised {type(error).__name__}. Check its model and "
            "its server. What it had embedded is stored."
        ) from error
    return vectors.checked(answer, len(texts))
