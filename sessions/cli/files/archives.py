"""Reading what `export --full` wrote."""

import json
from collections.abc import Iterator
from typing import Any

from sessions.actions import transfer
from sessions.cli.files.source import Source
from sessions.errors import InvalidArgument, InvalidMessage
from sessions.log import archive
from sessions.messages.codec import decode

_EXACT = "$exact"  # wraps a record that holds what JSON can't, such as bytes


def is_archive(source: Source) -> bool:
    first = source.values[0].data
    return isinstance(first, dict) and (archive.MARK in first or _EXACT in first)


def read_archive(source: Source) -> transfer.Arrival:
    reading = source.values[0]

    def records() -> Iterator[Any]:
        nonlocal reading
        for value in source.values:
            reading = value
            yield _unwrapped(value.data)

    try:
        return transfer.from_archive(records())
    except (InvalidMessage, InvalidArgument) as error:
        raise source.refusal(reading, str(error)) from None


def _unwrapped(data: Any) -> Any:
    if not (isinstance(data, dict) and _EXACT in data):
        return data
    try:
        return decode(json.dumps(data, separators=(",", ":")))
    except (TypeError, ValueError):
        raise InvalidMessage("This record is damaged.") from None
