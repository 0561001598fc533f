"""Dates as spreadsheets write them. One that could be read in two ways is never guessed."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import cast

from dateutil import parser

from sessions.errors import InvalidMessage

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?")
_UNIX = re.compile(r"(?:\d{9,10}|\d{12,13})(?:\.\d+)?")  # seconds or milliseconds
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")  # days, where a cell has lost its format
_SERIAL_START = datetime(1899, 12, 30)
_NUMERIC = re.compile(r"(?<![\d:])(\d\d?)([-/.]) ?(\d\d?)\2 ?\d\d")
_DEFAULTS = datetime(2001, 1, 1), datetime(2002, 2, 2)  # two, to notice a part that is missing


def is_day_first(cell: str) -> bool | None:
    """What this date shows of the order of its column, if anything."""
    if not (found := _NUMERIC.search(cell)):
        return None
    if int(found[3]) > 12:
        return False
    return True if int(found[1]) > 12 or found[2] == "." else None


def moment_of(cell: str, day_first: bool | None) -> datetime:
    moment = _read(cell, day_first)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _read(cell: str, day_first: bool | None) -> datetime:
    if _UNIX.fullmatch(cell):
        seconds = float(cell)
        return datetime.fromtimestamp(seconds if seconds < 1e11 else seconds / 1000, UTC)
    if _SERIAL.fullmatch(cell):
        return _SERIAL_START + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    numeric = _NUMERIC.search(cell)
    if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
        raise InvalidMessage(
            f"In {cell[:40]!r}, the day or the month could come first. Say which, with "
            "day_first=True or day_first=False."
        )
    if numeric and day_first is not None and int(numeric[3 if day_first else 1]) > 12:
        raise InvalidMessage(f"{cell[:40]!r} has its day and month in another order than the rest.")
    unreadable = InvalidMessage(f"{cell[:40]!r} is no whole date. Write it as 2025-03-31 14:05.")
    try:
        if _ISO.fullmatch(cell):
            return datetime.fromisoformat(cell)
        first, second = (
            parser.parse(cell, default=each, dayfirst=bool(numeric and day_first), tzinfos=_zone)
            for each in _DEFAULTS
        )
    except (ValueError, OverflowError):
        raise unreadable from None
    if first != second:
        raise unreadable
    return cast(datetime, first)


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if name and offset is None:
        raise ValueError("A name such as CST means several zones.")
    return None if offset is None else timezone(timedelta(seconds=offset))
