"""Indexing every session of a namespace at once, for `Store.index()`."""

from collections.abc import Callable

from sessions.actions.backend import Backend
from sessions.actions.search import by_meaning
from sessions.actions.search.by_words import WordIndexing
from sessions.actions.search.reach import Reach, Source, whole
from sessions.actions.search.shelf import MAX_EVENTS, Shelf, batches
from sessions.storage import searched
from sessions.storage.search_index import WORDS

_MOST_SESSIONS = 200  # in one transaction


async def index_all(
    backend: Backend, namespace: str, progress: Callable[[int, int], object] | None
) -> int:
    """Returns how many messages it indexed. `progress` gets the events done, and their total."""
    sources = map(whole, await searched.sessions_below(backend.database, namespace))
    pieces = [
        (key, start, min(start + MAX_EVENTS - 1, last))
        for key, first, last, _ in sources
        for start in range(first, last + 1, MAX_EVENTS)
    ]
    total = sum(last - first + 1 for _, first, last in pieces)
    done = indexed = 0
    for batch in batches(pieces, MAX_EVENTS // 8):
        for start in range(0, len(batch), _MOST_SESSIONS):
            part = [Source(*piece, []) for piece in batch[start : start + _MOST_SESSIONS]]
            indexed += await _caught_up(backend, Reach(part, len(part)))
            done += sum(source.last - source.first + 1 for source in part)
            if progress:
                progress(done, total)
    return indexed


async def _caught_up(backend: Backend, reach: Reach) -> int:
    shelf = Shelf(backend, reach, WORDS)
    indexing = WordIndexing(shelf, must_store=True)
    await shelf.survey()
    await indexing.catch_up()
    if backend.embedder is None:
        return indexing.messages
    shelf = Shelf(backend, reach, by_meaning.kind_of(backend.embedder))
    await shelf.survey()
    return max(indexing.messages, await by_meaning.catch_up(shelf, backend.embedder))
