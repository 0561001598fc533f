"""SQL that each database writes in its own way. Their folders have the translations."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import BigInteger, Boolean, ColumnElement
from sqlalchemy.sql.functions import FunctionElement, GenericFunction

from sessions.storage.clauses import text_param


class IsAmong(FunctionElement[bool]):
    """Whether a number is in a list, which is one parameter whatever its length."""

    inherit_cache = True
    type = Boolean()


class OutlinedSeqs(FunctionElement[str]):
    """The seqs that an outline is restored from, as a list for `IsAmong`."""

    inherit_cache = True


class Clock(FunctionElement[int]):
    """The database's time in microseconds, on which all processes agree."""

    inherit_cache = True
    type = BigInteger()


class Announcement(FunctionElement[str]):
    """Of a session's key and its `followed_until`: tells any followers, once this commits."""

    inherit_cache = True


class OnOneServer(FunctionElement[Any]):
    """A value from another session's row. On a cluster, which can't join the two, it is NULL."""

    inherit_cache = True


class greatest(GenericFunction[int]):
    inherit_cache = True
    _register = False  # the application's own `func.greatest` stays as it is


def among(column: ColumnElement[int], name: str) -> ColumnElement[bool]:
    """The parameter's value is made by `listed`."""
    return IsAmong(column, text_param(name)).as_comparison(1, 2)


def listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))
