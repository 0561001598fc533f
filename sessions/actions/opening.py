"""A new session's id, and finding a session by its id."""

from uuid import uuid4

from sessions.actions.backend import Backend
from sessions.errors import SessionNotFound
from sessions.limits import check_name
from sessions.storage import catalog
from sessions.storage.catalog import Record, SessionInfo
from sessions.storage.session_log import SessionLog


def new_id(given: str | None) -> str:
    return uuid4().hex if given is None else check_name("id", given)


async def find(backend: Backend, namespace: str, name: str) -> tuple[SessionInfo, Record] | None:
    """If this process has seen it before, the same round trip reads what others have added."""
    database, cache = backend.database, backend.cache
    if record := cache.record_named(namespace, name):
        try:
            return await SessionLog(database, record, cache).described(), record
        except SessionNotFound:  # another session may have the id by now
            cache.forget(record.key)
    if not (info := await catalog.find(database, namespace, name)):
        return None
    cache.note_name(namespace, record := await catalog.record_of(database, info))
    return info, record
