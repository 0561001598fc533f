"""Several SELECTs as one, since asyncpg can't send different statements in one round trip.

Each row of the result belongs to one of them. It begins with that one's number, and has NULL in
the columns of the others.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any

_PARAMETER = re.compile(r"(?<=\$)\d+")


@cache
def joined(selects: tuple[str, ...]) -> str:
    """Its parameters are those of each in turn. Unlike a UNION, the join needs no column types."""
    parts, taken = [], 0
    for number, sql in enumerate(selects):
        parts.append(f"(SELECT {number} AS part, * FROM ({_shifted(sql, taken)}) _) _{number}")
        taken += len(set(_PARAMETER.findall(sql)))
    which = ", ".join(f"_{number}.part" for number in range(len(parts)))
    joins = "".join(f" FULL JOIN {part} ON false" for part in parts[1:])
    return f"SELECT coalesce({which}), * FROM {parts[0]}{joins}"


def parted(rows: Sequence[Any], widths: Sequence[int]) -> list[list[Any]]:
    """The rows of each SELECT, given how many columns each has."""
    ends = list(accumulate([width + 1 for width in widths], initial=1))[1:]
    columns = [slice(end - width, end) for width, end in zip(widths, ends, strict=True)]
    found: list[list[Any]] = [[] for _ in widths]
    for row in rows:
        found[row[0]].append(row[columns[row[0]]])
    return found


def _shifted(sql: str, by: int) -> str:
    return _PARAMETER.sub(lambda number: str(int(number[0]) + by), sql)
