"""Reading what `export --full` wrote."""

import json
from collections.abc import Iterator
from typing import Any

from sessions.actions import transfer
from sessions.cli.files.source import Source, Value
from sessions.errors import InvalidArgument, InvalidMessage
from sessions.log import archive
from sessions.messages.codec import EXACT_KEY, decode


def is_archive(source: Source) -> bool:
    first = _records(source)[0][1]
    return isinstance(first, dict) and (archive.MARK in first or EXACT_KEY in first)


def read_archive(source: Source) -> transfer.Arrival:
    listed = _records(source)
    reading = listed[0]

    def records() -> Iterator[Any]:
        nonlocal reading
        for each in listed:
            reading = each
            yield _unwrapped(each[1])

    try:
        return transfer.from_archive(records())
    except (InvalidMessage, InvalidArgument) as error:
        raise source.refusal(reading[0], str(error), reading[1]) from None


def _records(source: Source) -> list[tuple[Value, Any]]:
    """They stand one on a line, unless a tool has gathered them into a list."""
    return [
        (value, data)
        for value in source.values
        for data in (value.data if isinstance(value.data, list) and value.data else [value.data])
    ]


def _unwrapped(data: Any) -> Any:
    if not (isinstance(data, dict) and EXACT_KEY in data):
        return data
    try:
        return decode(json.dumps(data, separators=(",", ":")))
    except (TypeError, ValueError, RecursionError):
        raise InvalidMessage("This record is damaged.") from None
