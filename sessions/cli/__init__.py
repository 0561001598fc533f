"""The `sessions` command. Until a command runs, it loads none of the library, so help is quick."""

import sys
from collections.abc import Sequence
from io import TextIOWrapper
from typing import NoReturn

import typer

from sessions import SessionsError
from sessions.cli.app import app
from sessions.cli.text import explained


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    given = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, TextIOWrapper):  # the locale's encoding can't hold every message
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = app(list(given) or ["--help"], prog_name="sessions", standalone_mode=False)
    except typer.TyperException as error:
        status = _failed(f"{explained(error)}\nAdd --help to see the options.", error.exit_code)
    except typer.Abort:
        status = _failed("Stopped. Nothing was changed.")
    except (SessionsError, OSError) as error:
        status = _failed(explained(error))
    sys.exit(status or 0)


def _failed(reason: str, status: int = 1) -> int:
    typer.echo(f"sessions: {reason}", err=True)
    return status
