"""Storing a history in one transaction, a conversation at a time."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

from sessions.actions import transfer
from sessions.actions.backend import Scope
from sessions.actions.owners.checking import Member
from sessions.actions.owners.restoring import Restorer
from sessions.actions.transfer import Archive
from sessions.errors import SessionExists
from sessions.importing.conversation import Conversation, micros
from sessions.importing.history import History, Progress
from sessions.importing.merging import merge
from sessions.importing.source import Found
from sessions.limits import check_name
from sessions.messages.codec import encode_object
from sessions.storage import catalog
from sessions.storage.catalog import SessionInfo
from sessions.storage.driver import Driver
from sessions.storage.sealing.adopting import adopt


@dataclass(frozen=True)
class Imported:
    """`sessions` has every session that the file holds, whether or not it was there before."""

    source: str
    sessions: list[SessionInfo]
    added: dict[str, int]  # messages by session id, or events for a full export
    passed_over: dict[str, int]


async def import_history(
    scope: Scope,
    file: History | str | PathLike[str],
    id: str | None,
    user_id: str | None,
    progress: Progress | None,
) -> Imported:
    history = file if isinstance(file, History) else await asyncio.to_thread(History, file)
    is_cancelled = False

    async def add_all(db: Driver) -> Imported:
        imported = Imported(history.source, [], {}, dict(history.passed_over))
        restorer, unread = Restorer(db, scope.namespace), _named(history, id, progress)
        while found := await asyncio.to_thread(list, islice(unread, 1)):
            if is_cancelled:  # a transaction outlives its caller, and this one may take minutes
                raise asyncio.CancelledError
            [(name, each)] = found
            if isinstance(each, Member):
                if not (restored := await restorer.add(each, name, user_id)):
                    continue
                info, added = restored, restored.seq - each.inherited
            elif isinstance(each, Archive):
                info = await transfer.add(db, scope.namespace, each.renamed(name, user_id=user_id))
                added = info.seq
            else:
                info = await _session(db, scope.namespace, name, each, user_id, history.source)
                added = await merge(db, info, each)
                info = await catalog.describe(db, info._key, name)
            imported.sessions.append(info)
            imported.added[name] = added
        return imported

    try:
        database = (await scope.backend()).database
        users = (
            await asyncio.to_thread(_users, history, user_id)
            if database.keyring.has_service
            else ()
        )
        owners = [catalog.owner_of(scope.namespace, user) for user in users]
        return await database.transaction(add_all, owners=owners)
    finally:
        is_cancelled = True


def _users(history: History, given: str | None) -> set[str | None]:
    """The owners, whose keys are fetched first. A key missing later would restart the import."""
    return {each.user_id for each in history.read()} if given is None else {given}


def _named(
    history: History, given: str | None, progress: Progress | None
) -> Iterator[tuple[str, Found]]:
    """A conversation keeps its own id. One without is named after the file, and numbered."""
    taken: Counter[str] = Counter()
    for number, each in enumerate(history.read(progress), 1):
        if isinstance(each, Member) and each.id is None:  # it was deleted, and gets no name
            yield "", each
            continue
        name = each.id
        if given is not None or name is None:
            stem = Path(history.name).stem if given is None else given
            name = f"{stem}-{each.id or number}" if history.conversations > 1 else stem
        if isinstance(each, Conversation) and each.thread:
            each.metadata["sub_agent_of"] = name
            name = f"{name}-{each.thread}"
        taken[name] += 1
        yield check_name("id", name if taken[name] == 1 else f"{name}-{taken[name]}"), each


async def _session(
    db: Driver, namespace: str, name: str, new: Conversation, user_id: str | None, source: str
) -> SessionInfo:
    """The session that an earlier import made, or else a new one."""
    owner = new.user_id if user_id is None else user_id
    if info := await catalog.find(db, namespace, name):
        if info.user_id != owner or not info.seq:
            raise SessionExists(name)
        if db.has_key:  # now, or the import would start again for it
            await adopt(info._key, db)
        return info
    about = {"title": new.title, "imported_from": new.known_by and source, **new.metadata}
    metadata = {key: value for key, value in about.items() if value}
    times = [each.micros for each in new.entries if each.micros is not None]
    times += [] if new.started is None else [micros(new.started)]
    return await catalog.add(
        db,
        namespace,
        name,
        user_id=owner,
        agent_id=new.agent_id,
        format=new.format,
        metadata=encode_object(metadata, "metadata")[0],
        state=encode_object(new.state, "The state")[0],
        created_at=min(times, default=None),
    )
