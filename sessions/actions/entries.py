"""Reading and writing a session's entries."""

import re
from collections.abc import Mapping

from sessions.actions.backend import Access
from sessions.errors import InvalidArgument, LimitExceeded, SessionNotFound
from sessions.limits import MAX_BATCH_BYTES, check_count
from sessions.log.branches import Span
from sessions.messages.codec import decode, encode_object
from sessions.messages.message import now
from sessions.messages.parts import Json
from sessions.storage import entries
from sessions.storage.catalog import LARGEST, LogVersion
from sessions.storage.driver import Driver
from sessions.storage.session_log import SessionLog

_MAX_NAME_CHARS = 1_000
_LAST = 2**53  # no seq is greater, and JSON holds it exactly
_PRINTABLE = re.compile(f"[ -~]{{0,{_MAX_NAME_CHARS}}}")


async def read(
    log: SessionLog, prefix: str, before: str | None, limit: int | None
) -> dict[str, Json]:
    end = _checked(prefix) + entries.AFTER_EVERY_NAME
    end = end if before is None else min(end, _checked(before))
    count = LARGEST if limit is None else min(check_count("limit", limit), LARGEST)
    found = await entries.read(log.db, log.record.key, prefix, end, count)
    if not found:
        await log.current()  # raises if that is because the session is gone
    return {name: decode(body) for name, body in found.items()}


async def write(
    access: Access,
    values: Mapping[str, Json | None],
    erasures: int | None,
    sources: Mapping[str, range] | None,
) -> str | None:
    if not isinstance(values, Mapping):
        raise InvalidArgument(f"Pass a dict of entries by name, not {type(values).__name__}.")
    if not isinstance(sources, Mapping | None):
        raise InvalidArgument(
            f"sources must be a dict of ranges by an entry's name, not {type(sources).__name__}."
        )
    if erasures is not None:
        check_count("erasures", erasures)
    record = access.log.record
    dropped = [_checked(name) for name, value in values.items() if value is None]
    bodies = encoded({name: value for name, value in values.items() if value is not None})
    spans = {name: _span(seqs) for name, seqs in (sources or {}).items()}
    if unknown := spans.keys() - bodies.keys():
        raise InvalidArgument(f"sources names {min(unknown)!r}, which this call doesn't set.")
    if sum(map(len, bodies.values())) > MAX_BATCH_BYTES:
        raise LimitExceeded(f"One call takes at most {MAX_BATCH_BYTES:,} bytes. Split it.")

    async def work(db: Driver) -> str | None:
        found = await db.run(entries.touch, [{"session": record.key, "now": now()}])  # the lock
        if not found:
            raise SessionNotFound(record.name)
        version = LogVersion(*found[0])
        if erasures is not None and erasures != version.erasures:
            return None
        await entries.write(db, record.key, bodies, spans)
        await entries.drop(db, record.key, dropped)
        return version.token

    return await access.backend.database.transaction(work, record.key)


def encoded(values: Mapping[str, Json]) -> dict[str, str]:
    return {_checked(name): encode_object(value, "An entry")[0] for name, value in values.items()}


def _span(seqs: object) -> Span:
    if not (isinstance(seqs, range) and seqs.step == 1 and 0 < seqs.start < min(seqs.stop, _LAST)):
        raise InvalidArgument(f"An entry's sources are a range of one or more seqs, not {seqs!r}.")
    return seqs.start, min(seqs.stop - 1, _LAST)


def _checked(name: object) -> str:
    if not (isinstance(name, str) and _PRINTABLE.fullmatch(name)):
        raise InvalidArgument(
            f"An entry's name must be up to {_MAX_NAME_CHARS:,} printable ASCII characters."
        )
    return name
