"""What `Session.export()` or `Store.export_user()` wrote."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from sessions.actions.owners.checking import Member, members_of
from sessions.actions.transfer import Archive, decoded
from sessions.errors import InvalidMessage
from sessions.importing.source import Source
from sessions.log.archive import owners

TITLE = "a full export"


def recognises(record: Any) -> bool:
    return Archive.is_header(record) or _is_opening(record)


def read(source: Source) -> Iterator[Archive | Member]:
    records = iter(source)
    if not _is_opening(opening := decoded(first := next(records, None))):
        yield Archive.of_records(chain([first], records))
        return
    yield from members_of(opening, map(decoded, records))
    for _ in records:
        raise InvalidMessage("This comes after the export's end. Put each in a file of its own.")


def _is_opening(record: Any) -> bool:
    return isinstance(record, dict) and owners.MARK in record
