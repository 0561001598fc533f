"""Carrying whole sessions out of one database and into another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sessions.actions.backend import Access, Scope
from sessions.errors import InvalidMessage
from sessions.limits import check_name
from sessions.log import archive, writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage, Written
from sessions.messages.codec import encode_object
from sessions.messages.message import micros_of
from sessions.messages.parts import FormatName, Json
from sessions.storage import catalog
from sessions.storage.catalog import SessionInfo
from sessions.storage.driver import Driver
from sessions.storage.tables import escape, unescape
from sessions.storage.writer.queue import store


class Arrival(NamedTuple):
    """A session that has been checked and is ready to be stored."""

    id: str
    format: FormatName
    written: Written
    user_id: str | None = None
    agent_id: str | None = None
    metadata: str = "{}"
    state: str = "{}"
    beginning: dict[str, int] | None = None


async def export(access: Access) -> list[Json]:
    """The header, then every event. A fork's are all there, so it will stand alone."""
    log, record = access.log, access.log.record
    head, events = await log.current(), []
    async for row, message in log.events((1, head.tip)):
        # A fork doesn't inherit keys, and may use them again.
        key = unescape(row.name) if row.name and record.owner_of(row.seq) == record.key else None
        events.append(archive.record_of(row, message, key))
    info = await catalog.describe(log.db, record.key, record.name)
    header = {
        archive.MARK: archive.VERSION,
        **{name: getattr(info, name) for name in ("id", "user_id", "agent_id", "format")},
        "created_at": info.created_at.isoformat(),
        "metadata": info.metadata,
        "state": await log.state(Snapshot()),
        "events": head.tip,
        "erased_through": head.erased_through,
    }
    is_overtaken = (await log.current()).erasures != head.erasures
    return await export(access) if is_overtaken else [header, *events]


def from_messages(id: str, format: FormatName, new_messages: Sequence[NewMessage]) -> Arrival:
    return Arrival(id, format, writing.messages(Snapshot(), new_messages, keep=0))


def from_archive(records: Iterator[Any]) -> Arrival:
    header, rebuilder = archive.read_header(next(records)), archive.Rebuilder(escape)
    for record in records:
        rebuilder.add(record)
    written = rebuilder.written
    if len(written.rows) != header.events:
        raise InvalidMessage(
            f"The export ends after {len(written.rows):,} events, and its header says "
            f"{header.events:,}. Export the session again."
        )
    beginning = {
        "created_at": micros_of("created_at", header.created_at),
        "erased_through": min(header.erased_through, header.events),
    }
    metadata, state = (
        encode_object(header.metadata, "metadata"),
        encode_object(header.state, "state"),
    )
    owners = header.user_id, header.agent_id
    return Arrival(header.id, header.format, written, *owners, metadata[0], state[0], beginning)


def check_names(arrival: Arrival) -> Arrival:
    for what in ("id", "user_id", "agent_id"):
        if (name := getattr(arrival, what)) is not None:
            check_name(what, name)
    return arrival


async def restore(
    scope: Scope,
    arrivals: Sequence[Arrival],
    watch: Callable[[Sequence[Arrival]], Iterable[Arrival]] = iter,
) -> list[SessionInfo]:
    """Store all of them or none."""

    async def add(db: Driver, arrival: Arrival) -> SessionInfo:
        columns = arrival._asdict()
        name, written = columns.pop("id"), columns.pop("written")
        info = await catalog.add(db, scope.namespace, name, **columns)
        await store(db, info._key, Snapshot(), written)
        return await catalog.describe(db, info._key, name)

    async def work(db: Driver) -> list[SessionInfo]:
        return [await add(db, arrival) for arrival in watch(arrivals)]

    return await (await scope.backend()).database.transaction(work)
