"""Reading what `export --full` wrote."""

from collections.abc import Iterator
from typing import Any

from sessions import Archive, InvalidArgument, InvalidMessage
from sessions.cli.files.source import Source, Value


def is_archive(source: Source) -> bool:
    return Archive.is_header(_records(source)[0][1])


def read_archive(source: Source) -> Archive:
    listed = _records(source)
    current = listed[0]

    def records() -> Iterator[Any]:
        nonlocal current
        for each in listed:
            current = each
            yield each[1]

    try:
        return Archive.of_records(records())
    except (InvalidMessage, InvalidArgument) as error:
        raise source.refusal(current[0], str(error), current[1]) from None


def _records(source: Source) -> list[tuple[Value, Any]]:
    """An export has one record on each line, unless a tool has gathered them into a list."""
    return [
        (value, data)
        for value in source.values
        for data in (value.data if isinstance(value.data, list) and value.data else [value.data])
    ]
