"""The commands that erase for good, and the list of tenants."""

from datetime import timedelta
from typing import Annotated

import typer
from typer import Argument, Option

from sessions.cli import options
from sessions.cli.commands import run
from sessions.cli.options import DEFAULT_DB as DB
from sessions.cli.options import (
    AllNamespaces,
    AsJson,
    Db,
    Id,
    Namespace,
    Yes,
)
from sessions.cli.place import Place

group = typer.Typer()


@group.command()
def delete(
    id: Id,
    forks: Annotated[bool, Option("--forks", help="Delete its forks too.")] = False,
    keep_forks: Annotated[bool, Option("--keep-forks", help="Leave its forks whole.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Erase a session for good."""
    from sessions.cli import erasing

    if forks and keep_forks:
        raise typer.BadParameter("Give either --forks or --keep-forks.")
    erasing.delete(Place(db, namespace), id, "keep" if keep_forks else forks, yes, as_json)


@group.command()
def delete_user(
    user: Annotated[str, Argument(help="The owner's id.")],
    yes: Yes = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Erase all of one owner's sessions for good."""
    from sessions.cli import erasing

    erasing.delete_user(Place(db, namespace), user, yes, as_json)


@group.command()
def namespaces(as_json: AsJson = False, db: Db = DB, namespace: Namespace = None) -> None:
    """List the tenants below a namespace."""
    from sessions.cli import overview

    run(overview.namespaces(Place(db, namespace), as_json))


@group.command()
def prune(
    older_than: Annotated[
        timedelta, Option(parser=options.duration, metavar="AGE", help="Idle for: 90d, 12h, 2w.")
    ],
    all_namespaces: AllNamespaces = False,
    yes: Yes = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Erase idle sessions for good."""
    from sessions.cli import erasing

    erasing.prune(Place(db, namespace), older_than, all_namespaces, yes, as_json)
