"""Listing sessions for a sidebar, and counting them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sessions.actions.backend import Scope
from sessions.actions.updating import has_values
from sessions.errors import InvalidArgument, LimitExceeded
from sessions.limits import MAX_WHERE_KEYS, check_flag
from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import encode_object, sendable
from sessions.messages.parts import Json
from sessions.storage import listing
from sessions.storage.catalog import SessionInfo, Unset, info_of, metadata_of
from sessions.storage.driver import Runner
from sessions.storage.listing import Place
from sessions.storage.statements import DESCRIBED
from sessions.threads import off_loop_if

PREVIEW_CHARS = 200
_CURSOR = re.compile(r"(-?[0-9a-f]{1,15})_([0-7]?[0-9a-f]{1,15})")
_KEY, _METADATA, _ACTIVE_AT = map(DESCRIBED.index, ("id", "metadata", "active_at"))
_FIRST_GUESS = 5  # sessions read for each that a filter is to find
_MOST_AT_ONCE = 20_000  # sessions, where that was too few
_MANY = 1_000  # rows; more are decoded in a thread
_LOOK_BACK = 16  # messages, where the last has nothing to show


@dataclass(frozen=True, slots=True)
class Stats:
    """What a namespace holds. An event that forks share counts once."""

    sessions: int
    forks: int
    users: int
    events: int
    formats: dict[str, int]  # sessions, by format


async def list_sessions(
    scope: Scope,
    user_id: str | Unset | None,
    agent_id: str | None,
    limit: int,
    after: object,
    where: object,
    preview: object,
) -> list[SessionInfo]:
    place = _place_of(after)
    wanted = {} if where is None else encode_object(where, "where")[1]
    if len(wanted) > MAX_WHERE_KEYS:
        raise LimitExceeded(f"where has {len(wanted):,} keys; the limit is {MAX_WHERE_KEYS}.")
    check_flag("preview", preview)
    db, infos = (await scope.backend()).database, list[SessionInfo]()
    # Metadata is content, which SQL never looks into, so it is filtered here.
    size = min(_FIRST_GUESS * limit, _MOST_AT_ONCE) if wanted else limit
    while len(infos) < limit:
        found = await listing.page(db, scope.namespace, user_id, agent_id, size, place)
        matching = partial(_matching, found, wanted, limit - len(infos))
        infos += await off_loop_if(len(found) > _MANY, matching)
        if len(found) < size:
            break
        place, size = Place(found[-1][_ACTIVE_AT], found[-1][_KEY]), _MOST_AT_ONCE
    if not preview:
        return infos
    texts = await _previews(db, [info._key for info in infos if info.seq])
    return [replace(info, preview=texts.get(info._key, "")) for info in infos]


async def stats(scope: Scope) -> Stats:
    found = await listing.totals((await scope.backend()).database, scope.namespace)
    sessions, forks, events = (sum(int(row[at]) for row in found) for at in (1, 2, 3))
    users = found[0][4] if found else 0
    return Stats(sessions, forks, users, events, {row[0]: row[1] for row in found})


def _place_of(after: object) -> Place:
    if after is None:
        return Place()
    cursor = after.cursor if isinstance(after, SessionInfo) else after
    if not (isinstance(cursor, str) and (found := _CURSOR.fullmatch(cursor))):
        raise InvalidArgument(
            "after must be the last SessionInfo of the page before, or its .cursor unchanged."
        )
    return Place(int(found[1], 16), int(found[2], 16))


def _matching(found: Sequence[Any], wanted: Json, limit: int) -> list[SessionInfo]:
    infos: list[SessionInfo] = []
    for row in found:
        if not wanted or has_values(metadata_of(row[_METADATA]), wanted):
            infos.append(info_of(row))
            if len(infos) == limit:
                break
    return infos


async def _previews(db: Runner, keys: list[int]) -> dict[int, str]:
    texts: dict[int, str] = {}
    for count in (1, _LOOK_BACK):
        lacking = [key for key in keys if key not in texts]
        for at in range(0, len(lacking), _MANY):
            found = await listing.last_messages(db, lacking[at : at + _MANY], count)
            texts |= await off_loop_if(len(found) > _MANY, partial(_first_shown, found))
    return texts


def _first_shown(found: Sequence[tuple[int, Row]]) -> dict[int, str]:
    """A system message is the application's own, so no sidebar shows it."""
    texts: dict[int, str] = {}
    for key, row in found:
        if key not in texts and (message := rows.message_of(row)).role != "system":
            text = message.text if message.text.strip() or message.calls else message.transcript
            if text := text.strip():
                texts[key] = sendable(text[:PREVIEW_CHARS])
    return texts
