"""The `sessions` command itself, and the options that may come before any command."""

import os
from typing import Annotated

import typer
from typer import Option

from sessions.cli import options
from sessions.cli.commands import editing, reading, retention, transfer
from sessions.cli.commands.db import group as database
from sessions.cli.options import Namespace

# Plain help: loading rich would double the time that it takes.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for module in (reading, editing, transfer, retention):
    app.add_typer(module.group)
app.add_typer(database, name="db")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"sessions {version('llm-sessions')}")
        raise typer.Exit


@app.callback()
def everywhere(
    context: typer.Context,
    db: Annotated[str | None, Option(metavar="TARGET", help=options.DB_HELP)] = None,
    namespace: Namespace = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """See what the model saw, and go back to it. Start with `sessions demo`."""
    command = context.invoked_subcommand or ""
    # The demo never writes to a database that it wasn't pointed at.
    if db is None and command != "demo":
        db = os.environ.get("SESSIONS_DB") or options.DEFAULT_DB
    given = {"db": db, "namespace": namespace}
    context.default_map = {command: given}


@database.callback()
def pass_on_options(context: typer.Context) -> None:
    """Upgrade, check, index, encrypt or distribute the database."""
    context.default_map = {context.invoked_subcommand or "": context.default_map}
