"""Users' text and the library's errors, made fit for a terminal."""

import re

import typer

from sessions import SessionExists, SessionNotFound
from sessions.wording import inert

# The library's advice is for Python.
_IN_A_SHELL = {
    'Pass forks="keep"': "Add --keep-forks",
    "forks=True": "--forks",
    ", or pass migrate=True": "",
    "Take a seq from append(), history() or events()": "`sessions log` shows the seqs",
    "Set one with label()": "`sessions log` shows the labels",
    "Use rewind(0)": "Rewind to 0",
    "undo=": "--undo ",
    "encoding='cp1252'": "--encoding cp1252",
    "day_first=True or day_first=False": "--day-first or --month-first",
    "columns={'role': 'Who', 'text': 'Said'}": "--column role=Who --column text=Said",
    "reserve_for_output": "--reserve",
}
_MAPPING = re.compile(r"(column|role)s=\{'([^']{0,99})': '([^']{0,99})'\}")
_FORMAT = re.compile(r"\(format='([\w-]{1,20})'\)")


def one_line(text: str, width: int = 400) -> str:
    line = " ".join(text[: 4 * width].split())
    return inert(line if len(line) <= width else line[: width - 1] + "…")


def some(names: list[str], most: int = 5) -> str:
    return ", ".join([one_line(name) for name in names[:most]] + ["…"] * (len(names) > most))


def explained(error: Exception) -> str:
    match error:
        case SessionNotFound():
            reason = f"There is no session {error.session_id!r}. `sessions list` shows the ids."
        case SessionExists():
            reason = (
                f"A session {error.session_id!r} already exists, and nothing was stored. "
                "Choose another id with --id."
            )
        case OSError() if error.filename:
            reason = f"{error.filename}: {error.strerror}."
        case typer.TyperException():
            reason = error.format_message()
        case _:
            reason = str(error)
            for python, shell in _IN_A_SHELL.items():
                reason = reason.replace(python, shell)
            reason = _MAPPING.sub(r"--\1 '\2=\3'", _FORMAT.sub(r"(--format \1)", reason))
    return one_line(reason, 1_000)
