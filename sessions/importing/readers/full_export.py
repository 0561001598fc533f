"""What `Session.export()` wrote: a header, and then the session's events."""

from collections.abc import Iterator
from typing import Any

from sessions.actions.transfer import Archive
from sessions.importing.source import Source

TITLE = "a full export"


def recognises(record: Any) -> bool:
    return Archive.is_header(record)


def read(source: Source) -> Iterator[Archive]:
    yield Archive.of_records(source)
