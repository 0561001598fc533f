"""The commands that show sessions and replay conversations."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sessions.cli import options
from sessions.cli.commands import run
from sessions.cli.options import DEFAULT_DB as DB
from sessions.cli.options import (
    AllNamespaces,
    AsJson,
    At,
    Db,
    Format,
    Id,
    Limit,
    Namespace,
    point,
)
from sessions.cli.place import Place

group = typer.Typer()


@group.command()
def demo(
    file: Annotated[Path | None, Argument(help="Your own conversation, as for import.")] = None,
    max_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="Compress past this size.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write its report here.")] = None,
    db: Annotated[
        str | None, Option(metavar="TARGET", help='Keep it here, as "demo".', show_default=False)
    ] = None,
    format: options.FileFormat = None,
    column: options.Columns = None,
    role: options.Roles = None,
    day_first: options.DayFirst = None,
    encoding: options.Encoding = None,
    namespace: Namespace = None,
) -> None:
    """Watch a conversation be compressed, recalled and rewound, offline."""
    from sessions.cli.demo import demo
    from sessions.cli.importing import checked

    history = checked(file, format, encoding, column, role, day_first) if file else None
    run(demo(history, db, namespace, max_tokens, report))


@group.command("list")
def list_sessions(
    user: Annotated[str | None, Option(help="Only this user's.")] = None,
    agent: Annotated[str | None, Option(help="Only this agent's.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """List the sessions, last active first."""
    from sessions.cli import overview

    run(overview.list_sessions(Place(db, namespace), user, agent, limit, as_json))


@group.command()
def show(
    id: Id,
    at: At = None,
    limit: Limit = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Print the branch's original messages."""
    from sessions.cli import showing

    run(showing.show(Place(db, namespace), id, point(at), limit, as_json))


@group.command()
def log(
    id: Id, limit: Limit = None, as_json: AsJson = False, db: Db = DB, namespace: Namespace = None
) -> None:
    """Draw the tree of events, rewound ones too."""
    from sessions.cli import tree

    run(tree.log(Place(db, namespace), id, limit, as_json))


@group.command()
def context(
    id: Id,
    budget: Annotated[
        int | None, Option(min=1, metavar="N", help="Fit it to this many tokens.")
    ] = None,
    reserve: Annotated[
        int, Option(min=0, metavar="N", help="Keep this many of them for the reply.")
    ] = 0,
    at: At = None,
    format: Annotated[Format | None, Option(help="By default, the session's own.")] = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Print what the model is sent, now or at any point."""
    from sessions.cli import showing

    run(showing.context(Place(db, namespace), id, budget, reserve, point(at), format, as_json))


@group.command()
def search(
    words: Annotated[
        list[str],
        Argument(metavar="[ID] WORDS...", help="The session's id, unless --user is given."),
    ],
    user: Annotated[str | None, Option(help="Search all of this user's sessions.")] = None,
    agent: Annotated[str | None, Option(help="With --user: only this agent's.")] = None,
    literal: Annotated[
        bool, Option("--literal", help="Only messages that hold the words.")
    ] = False,
    limit: Annotated[
        int, Option("--limit", "-n", min=1, metavar="N", help="The most hits to print.")
    ] = 10,
    embedder: options.Embedder = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Find messages, compressed or not."""
    if user is None and (len(words) < 2 or agent):
        raise typer.BadParameter("Give a session's id and some words, or --user and some words.")
    from sessions.cli import showing

    place = Place(db, namespace, embedder)
    if user is None:
        run(showing.search(place, words[0], " ".join(words[1:]), limit, literal, as_json))
    else:
        run(showing.search_user(place, user, agent, " ".join(words), limit, literal, as_json))


@group.command()
def why(
    id: Id,
    text: Annotated[list[str], Argument(help="The words, as they were said.")],
    ask: Annotated[
        str | None, Option(metavar="QUESTION", help="What to try memory on. By default, the words.")
    ] = None,
    budget: Annotated[
        int | None, Option(min=1, metavar="N", help="By default, the last recorded request's.")
    ] = None,
    limit: Annotated[
        int, Option("--limit", "-n", min=1, metavar="N", help="The most messages to print.")
    ] = 5,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Say why the model forgot something, or that it hasn't."""
    from sessions.cli.why import why

    run(why(Place(db, namespace), id, " ".join(text), ask, budget, limit, as_json))


@group.command()
def compare(
    file: Annotated[Path, Argument(help="Your own conversation, as for import.")],
    strategy: Annotated[
        list[str] | None,
        Option(parser=options.strategy, metavar="NAME", help="hybrid, summary, truncate or clip."),
    ] = None,
    max_tokens: Annotated[
        list[int] | None, Option(min=1, metavar="N", help="A limit. Repeat it, or --strategy.")
    ] = None,
    model: Annotated[str, Option("--model", "-m", help="Whose prices to use.")] = "gpt-5",
    plot: Annotated[Path | None, Option(metavar="FILE", help="Write a plot, as SVG.")] = None,
    format: options.FileFormat = None,
    column: options.Columns = None,
    role: options.Roles = None,
    day_first: options.DayFirst = None,
    encoding: options.Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Replay a conversation under several strategies and limits, offline."""
    from sessions.cli.compare import compare
    from sessions.cli.importing import checked

    history = checked(file, format, encoding, column, role, day_first)
    run(compare(history, strategy, max_tokens, model, plot, as_json))


@group.command()
def stats(
    id: Annotated[str | None, Argument(help="Without one, the whole store.")] = None,
    all_namespaces: AllNamespaces = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Count messages, tokens and what compression saved."""
    from sessions.cli import overview

    run(overview.stats(Place(db, namespace), id, all_namespaces, as_json))


@group.command()
def report(
    id: Id,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")],
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Write a session's story as one HTML page."""
    from sessions.cli import exporting

    run(exporting.report(Place(db, namespace), id, output))
