"""The table of sessions: making, finding and listing them."""

import secrets
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple

from sqlalchemy import select

from sessions.errors import Busy, SessionExists, SessionNotFound
from sessions.log import digest
from sessions.log.branches import Span
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import decode
from sessions.messages.message import moment, now
from sessions.messages.parts import FormatName
from sessions.messages.private import Private, keep
from sessions.storage import names, statements
from sessions.storage.clauses import (
    IS_LIVE,
    THIS_SESSION,
    Statement,
    Values,
    namespace_values,
)
from sessions.storage.driver import Driver, Duplicate, Runner
from sessions.storage.expressions import among, listed
from sessions.storage.sealing.columns import Unopened, Unreadable
from sessions.storage.sealing.key_table import Owner
from sessions.storage.settling import settle
from sessions.storage.tables import escape, sessions, unescape

LARGEST = 2**63 - 1

s = sessions.c
_FORK, _ROLL = map(statements.DESCRIBED.index, ("forked_from", "rolled_from"))
_names_of = Statement(lambda: select(s.id, s.name).where(among(s.id, "keys"), IS_LIVE))
_parent = Statement(lambda: select(s.id, s.forked_from, s.source_seq).where(THIS_SESSION))


class Unset(Enum):
    """No `user_id` was passed, which is not the same as passing None."""

    UNSET = 0

    def __repr__(self) -> str:
        return "..."


UNSET = Unset.UNSET


class LogVersion(NamedTuple):
    """The columns of a session that change with its log."""

    head: int
    erasures: int
    erased_through: int
    digest: int

    @property
    def token(self) -> str:
        """As applications are given it, for `still_holds()`."""
        return f"{self.head}-{self.digest:x}"


_NO_LOG = LogVersion(0, 0, 0, 0)


@dataclass(frozen=True)
class SessionInfo:
    """A session's own record. `source_seq` is where a fork or rollover began in its source.

    `cursor` is its place in a listing, for `list_sessions(after=)`. It is safe in a URL.
    """

    id: str
    user_id: str | None
    agent_id: str | None
    format: FormatName
    metadata: dict[str, Any] = field(repr=False)
    created_at: datetime
    updated_at: datetime
    seq: int
    forked_from: str | None
    rolled_over_from: str | None
    source_seq: int | None
    cursor: str = field(repr=False)
    preview: str | None = field(default=None, repr=False)  # if `list_sessions` was asked for it
    _key: Private[int] = 0
    _first_key: Private[int] = 0  # the same after `clear()`, unlike `_key`
    _is_fork: Private[bool] = False  # even if its parent was deleted
    _version: Private[LogVersion] = _NO_LOG

    def __post_init__(self, *private: object) -> None:
        keep(self, ("_key", "_first_key", "_is_fork", "_version"), private)

    @property
    def erasures(self) -> int:
        """How many erasures have reached its log."""
        return self._version.erasures

    @property
    def version(self) -> str:
        """Stands for all of its events. Keep it with a cache of them, for `still_holds()`."""
        return self._version.token


class Record(NamedTuple):
    """What never changes about a session: who it is, and whose rows make up its log."""

    key: int  # the internal id
    name: str
    owners: tuple[int, ...]  # its ancestors by fork, oldest first, and itself
    ends: tuple[int, ...]  # the last seq that it shares with each

    def owner_of(self, seq: int) -> int:
        return self.owners[bisect_left(self.ends, seq)]

    def pieces(self, spans: Iterable[Span]) -> list[Values]:
        """Ranges of seqs, cut where they pass from one session's rows to another's."""
        pieces: list[Values] = []
        for first, last in spans:
            at = bisect_left(self.ends, first)
            while first <= last:
                end = min(last, self.ends[at])
                if first <= end:
                    pieces.append({"session": self.owners[at], "first": first, "last": end})
                first, at = end + 1, at + 1
        return pieces

    def forked(self, key: int, name: str, seq: int) -> "Record":
        ends = [min(end, seq) for end in self.ends]
        return Record(key, name, (*self.owners, key), (*ends, LARGEST))


def root(key: int, name: str) -> Record:
    return Record(key, name, (key,), (LARGEST,))


def new_key() -> int:
    return secrets.randbelow(LARGEST - 1) + 1


async def add(
    db: Driver,
    namespace: str,
    name: str,
    *,
    user_id: str | None,
    agent_id: str | None,
    format: str,
    metadata: str = "{}",
    state: str = "{}",
    beginning: Mapping[str, int] | None = None,
    source: str | None = None,
    created_at: int | None = None,
) -> SessionInfo:
    """For a fork or a rollover, `beginning` holds the columns that differ from a new session's,
    and `source` is the name of the session that it came from.
    """
    key, time = (beginning or {}).get("id") or new_key(), now()
    values = {
        **dict.fromkeys((*statements.LOG_VERSION, "erasing", "source_seq", "deleted"), 0),
        **dict.fromkeys(("forked_from", "rolled_from", "cleared_from")),
        **dict.fromkeys(("data_key", "plain_through")),
        **dict.fromkeys(("has_drafts", "followed_until"), 0),
        "has_sources": 1,
        "id": key,
        "active_at": time if created_at is None else min(created_at, time),
        "created_at": time if created_at is None else created_at,
        "namespace": namespace,
        "name": escape(name),
        "user_id": _stored(user_id),
        "agent_id": _stored(agent_id),
        "format": format,
        "metadata": metadata,
        "state": state,
        **(beginning or {}),
    }
    origin = (beginning and (beginning.get("forked_from") or beginning.get("rolled_from"))) or None
    if data_key := await db.vault.key_for_new(key, owner_of(namespace, user_id), origin):
        values["data_key"] = data_key.id
        if not (beginning or {}).get("digest", 0) & digest.SEALED:
            values["digest"] = digest.SEALED
    try:
        [(in_names,)] = await db.run(statements.add_session, batch := [{**values, "session": key}])
        if in_names:
            await db.run(names.add, batch)
    except Duplicate:
        raise SessionExists(name) from None
    return info_of([*(values[column] for column in statements.DESCRIBED), _stored(source)])


async def find(db: Runner, namespace: str, name: str) -> SessionInfo | None:
    asked, missing = [{"namespace": namespace, "name": escape(name)}], None
    if not db.is_distributed:
        found = await db.run(statements.session_named, asked)
        return info_of(found[0]) if found else None
    while named := await db.run(names.key_named, asked):
        if found := await db.run(statements.session_by_id, [{"session": named[0][0]}]):
            return info_of((await with_sources(db, found))[0])
        if named[0][0] == missing:
            raise Busy(f"Session {name!r} is being made or deleted. Retry in a new transaction.")
        missing = named[0][0]
        await settle(db)
    return None


async def describe(db: Runner, key: int, name: str) -> SessionInfo:
    found = await db.run(statements.session_by_id, [{"session": key}])
    if not found:
        raise SessionNotFound(name)
    return info_of((await with_sources(db, found))[0])


async def with_sources(db: Runner, found: Sequence[Any]) -> Sequence[Any]:
    """Rows of `statements.described`, which on a cluster lack the name of their source."""
    keys = [row[_FORK] or row[_ROLL] for row in found] if db.is_distributed else []
    if not any(keys):
        return found
    named = dict(map(tuple, await db.run(_names_of, [{"keys": listed(set(filter(None, keys)))}])))
    return [(*row[:-1], named.get(key)) for row, key in zip(found, keys, strict=True)]


async def record_of(db: Runner, info: SessionInfo) -> Record:
    return (
        await record_by_key(db, info._key, info.id) if info._is_fork else root(info._key, info.id)
    )


async def record_by_key(db: Runner, key: int, name: str) -> Record:
    found: dict[int, Any] = {}
    owners, ends, owner, end = [], [], key, LARGEST
    while owner:
        if owner not in found:  # on a cluster, each generation may be on another shard
            statement = _parent if db.is_distributed else statements.lineage
            found |= {row[0]: row for row in await db.run(statement, [{"session": owner}])}
        if owner not in found:
            raise SessionNotFound(name)
        owners.append(owner)
        ends.append(end)
        _, owner, seq = found[owner]
        end = min(end, seq)
    return Record(key, name, tuple(owners[::-1]), tuple(ends[::-1]))


async def tenants(db: Runner, namespace: str) -> list[str]:
    found = await db.run(statements.namespaces_below, [namespace_values(namespace)])
    return sorted({unescape(path[len(namespace) :].split("/")[1]) for (path,) in found})


def info_of(row: Any) -> SessionInfo:
    """From the columns of `statements.DESCRIBED`, and the name of the session that it came from."""
    key, name, user, agent, format, metadata, created, active, fork, roll, seq, *rest = row
    first_key, *columns, source = rest
    version, source = LogVersion(*columns), source and unescape(source)
    return SessionInfo(
        id=unescape(name),
        user_id=user and unescape(user),
        agent_id=agent and unescape(agent),
        format=format,
        metadata=metadata_of(metadata),
        created_at=moment(created),
        updated_at=moment(active),
        seq=version.head,
        forked_from=source if fork else None,
        rolled_over_from=source if roll else None,
        source_seq=seq if fork or roll else None,
        cursor=f"{active:x}_{key:x}",
        _key=key,
        _first_key=first_key or key,
        _is_fork=bool(fork),
        _version=version,
    )


def metadata_of(column: str) -> Any:
    return Unreadable(column.error) if isinstance(column, Unopened) else decode(column)


def empty_log(new: SessionInfo) -> Snapshot:
    return Snapshot(digest=new._version.digest)


def owner_of(namespace: str, user_id: str | None) -> Owner:
    return Owner(namespace, _stored(user_id))


def _stored(name: str | None) -> str | None:
    return None if name is None else escape(name)
