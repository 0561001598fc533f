"""The `sessions db` commands."""

from typing import Annotated

import typer
from typer import Option

from sessions.cli import options
from sessions.cli.commands import run
from sessions.cli.options import DEFAULT_DB as DB
from sessions.cli.options import (
    AsJson,
    Db,
    Namespace,
)
from sessions.cli.place import Place

group = typer.Typer()


@group.command()
def upgrade(as_json: AsJson = False, db: Db = DB) -> None:
    """Create the tables, or bring them up to date."""
    from sessions.cli import database

    run(database.check(Place(db), as_json, upgrade=True))


@group.command()
def check(as_json: AsJson = False, db: Db = DB) -> None:
    """Fail unless the database answers and is up to date."""
    from sessions.cli import database

    run(database.check(Place(db), as_json, upgrade=False))


@group.command()
def distribute(
    shards: Annotated[int, Option(min=1, metavar="N", help="Of each table.")] = 32,
    as_json: AsJson = False,
    db: Db = DB,
) -> None:
    """Spread the tables over a Citus cluster's workers. Stop the application first."""
    from sessions.cli import database

    run(database.distribute(db, shards, as_json))


@group.command()
def index(
    embedder: options.Embedder = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Bring the search index up to date, in every namespace."""
    from sessions.cli import database

    run(database.index(Place(db, namespace, embedder), as_json))


@group.command()
def encrypt(as_json: AsJson = False, db: Db = DB, namespace: Namespace = None) -> None:
    """Encrypt what is stored in plain text, with the key in $SESSIONS_KEY or $SESSIONS_KEY_FILE."""
    from sessions.cli import database

    run(database.encrypt(Place(db, namespace), as_json))


@group.command()
def rotate_keys(as_json: AsJson = False, db: Db = DB, namespace: Namespace = None) -> None:
    """Replace the previous keys with the first in $SESSIONS_KEY or $SESSIONS_KEY_FILE."""
    from sessions.cli import database

    run(database.rotate_keys(Place(db, namespace), as_json))
