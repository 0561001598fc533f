"""Options that several commands share, and the reading of their values."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Argument, BadParameter, Option

DEFAULT_DB = "sessions.db"
DB_HELP = f"A SQLite file or a postgresql:// URL. By default $SESSIONS_DB, else {DEFAULT_DB}."
NAMESPACE_HELP = "Work within a scoped store's namespace. Repeat it for nested ones."
POINT_HELP = "An event's seq (0 is the start), or a label."

# A default is never shown: it may be a URL with a password.
Db = Annotated[str, Option(metavar="TARGET", help=DB_HELP, show_default=False)]
Namespace = Annotated[
    list[str] | None, Option(metavar="NAME", help=NAMESPACE_HELP, show_default=False)
]
AllNamespaces = Annotated[
    bool, Option("--all-namespaces", help="Also cover every namespace below this one.")
]
Embedder = Annotated[
    str | None,
    Option(metavar="MODEL", help="Also by meaning, with this model from Hugging Face or a folder."),
]
Id = Annotated[str, Argument(metavar="ID", help="The session's id.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Don't ask first.")]
At = Annotated[str | None, Option(metavar="POINT", help=POINT_HELP)]
Limit = Annotated[
    int | None, Option("--limit", "-n", min=0, metavar="N", help="Only the newest N.")
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="By default, stdout.")
]
FileFormat = Annotated[
    str | None, Option(metavar="NAME", help="The file's source or format, if it could be two.")
]
Columns = Annotated[
    list[str] | None,
    Option(metavar="WHAT=NAME", help="A table's column, as in role=Who or text=Said."),
]
Roles = Annotated[
    list[str] | None, Option(metavar="NAME=ROLE", help="A table's speaker, as in Ann=user.")
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How a table's 01/02/2025 is meant.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Where it isn't Unicode, as in cp1252.")
]
Format = Literal["openai", "responses", "anthropic", "gemini"]
StrategyName = Literal["hybrid", "summary", "truncate", "clip"]
Provider = Literal["openai", "anthropic"]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def point(text: str | None) -> int | str | None:
    """Digits are a seq, which may be written as the commands print it: #12."""
    found = re.fullmatch(r"#?([0-9]{1,18})", text or "")
    return int(found[1]) if found else text


def strategy(name: str) -> str:
    if name not in get_args(StrategyName):
        raise BadParameter(f"Write one of {', '.join(get_args(StrategyName))}.")
    return name


def duration(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([0-9]{1,7})\s*([smhdw])", text.strip())):
        raise BadParameter("Write a number and one of s, m, h, d or w, as in 90d.")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})
