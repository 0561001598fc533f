"""The commands that import and export."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sessions.cli import options
from sessions.cli.commands import run
from sessions.cli.options import DEFAULT_DB as DB
from sessions.cli.options import (
    AsJson,
    Db,
    Id,
    Namespace,
)
from sessions.cli.place import Place

group = typer.Typer()


@group.command("import")
def import_file(
    file: Annotated[Path, Argument(help="JSON, JSON Lines, CSV or a zip; - for stdin.")],
    id: Annotated[
        str | None, Option("--id", help="By default, its own id or the file's name.")
    ] = None,
    format: options.FileFormat = None,
    user: Annotated[str | None, Option(help="The owner.")] = None,
    column: options.Columns = None,
    role: options.Roles = None,
    day_first: options.DayFirst = None,
    encoding: options.Encoding = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Store the conversations in a file, or what is new in them.

    It reads ChatGPT, Claude, Open WebUI, LibreChat, ShareGPT, Claude Code, Codex, pi, LangChain,
    Pydantic AI, ADK, Vercel's AI SDK, OpenTelemetry, a table of messages, a provider's messages or
    requests, and a full export.
    """
    from sessions.cli import importing

    history = importing.checked(file, format, encoding, column, role, day_first)
    run(importing.store(Place(db, namespace), history, id, user, as_json))


@group.command()
def export(
    id: Id,
    full: Annotated[bool, Option("--full", help="Every event, for import elsewhere.")] = False,
    output: options.Output = None,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Print the branch's payloads as JSON Lines."""
    from sessions.cli import exporting

    run(exporting.export(Place(db, namespace), id, full, output))


@group.command()
def export_user(
    user: Annotated[str, Argument(help="The owner's id.")],
    output: options.Output = None,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Print all that is held of one owner, for import."""
    from sessions.cli import exporting

    run(exporting.export_user(Place(db, namespace), user, output))
