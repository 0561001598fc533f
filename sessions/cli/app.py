"""The commands and their options. Each imports its work only when it runs."""

import os
from collections.abc import Coroutine
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from sessions.cli import options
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
    Yes,
    point,
)
from sessions.cli.place import Place

# Plain help: loading rich would double the time that it takes.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
database = typer.Typer(help="Upgrade, check, index, encrypt or distribute the database.")
app.add_typer(database, name="db")


def _run(work: Coroutine[Any, Any, None]) -> None:
    import asyncio

    asyncio.run(work)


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
        db = os.environ.get("SESSIONS_DB") or DB
    given = {"db": db, "namespace": namespace}
    of_database = "upgrade", "check", "index", "encrypt", "rotate-keys", "distribute"
    context.default_map = {command: {**given, **dict.fromkeys(of_database, given)}}


@app.command()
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
    _run(demo(history, db, namespace, max_tokens, report))


@app.command("list")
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

    _run(overview.list_sessions(Place(db, namespace), user, agent, limit, as_json))


@app.command()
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

    _run(showing.show(Place(db, namespace), id, point(at), limit, as_json))


@app.command()
def log(
    id: Id, limit: Limit = None, as_json: AsJson = False, db: Db = DB, namespace: Namespace = None
) -> None:
    """Draw the tree of events, rewound ones too."""
    from sessions.cli import tree

    _run(tree.log(Place(db, namespace), id, limit, as_json))


@app.command()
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

    _run(showing.context(Place(db, namespace), id, budget, reserve, point(at), format, as_json))


@app.command()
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
        _run(showing.search(place, words[0], " ".join(words[1:]), limit, literal, as_json))
    else:
        _run(showing.search_user(place, user, agent, " ".join(words), limit, literal, as_json))


@app.command()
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

    _run(why(Place(db, namespace), id, " ".join(text), ask, budget, limit, as_json))


@app.command()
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
    _run(compare(history, strategy, max_tokens, model, plot, as_json))


@app.command()
def stats(
    id: Annotated[str | None, Argument(help="Without one, the whole store.")] = None,
    all_namespaces: AllNamespaces = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Count messages, tokens and what compression saved."""
    from sessions.cli import overview

    _run(overview.stats(Place(db, namespace), id, all_namespaces, as_json))


@app.command()
def report(
    id: Id,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")],
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Write a session's story as one HTML page."""
    from sessions.cli import moving

    _run(moving.report(Place(db, namespace), id, output))


@app.command()
def compress(
    id: Id,
    strategy: Annotated[options.StrategyName, Option(help="How to compress.")] = "hybrid",
    max_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="Aim for half of this at most.")
    ] = None,
    instructions: Annotated[str | None, Option(help="What the summary should favour.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show it, and write nothing.")] = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Compress now. It can be rewound."""
    from sessions.cli import changing

    place = Place(db, namespace)
    _run(changing.compress(place, id, strategy, max_tokens, instructions, dry_run, as_json))


@app.command()
def rewind(
    id: Id,
    to: Annotated[str | None, Argument(metavar="[POINT]", help=options.POINT_HELP)] = None,
    undo: Annotated[
        int | None, Option(min=1, metavar="N", help="Take back this many turns instead.")
    ] = None,
    summarize: Annotated[bool, Option("--summarize", help="Note what was tried.")] = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Go back to an earlier point. Nothing is lost."""
    if (to is None) == (undo is None):
        raise typer.BadParameter("Give either a point to go to, or --undo and a number of turns.")
    from sessions.cli import changing

    _run(changing.rewind(Place(db, namespace), id, point(to), undo, summarize, as_json))


@app.command()
def fork(
    id: Id,
    at: At = None,
    new_id: Annotated[str | None, Option("--id", help="By default, a random one.")] = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Start a new session that shares this one's past."""
    from sessions.cli import changing

    _run(changing.fork(Place(db, namespace), id, point(at), new_id, as_json))


@app.command()
def chat(
    model: Annotated[
        str, Option("--model", "-m", envvar="SESSIONS_MODEL", help="The model's name.")
    ],
    id: Annotated[str | None, Argument(help="A session to resume or to start.")] = None,
    provider: Annotated[
        options.Provider | None, Option(help="The API. By default, anthropic for claude models.")
    ] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="A compatible server.")] = None,
    api_key_env: Annotated[
        str | None, Option(metavar="NAME", help="The environment variable with that server's key.")
    ] = None,
    system: Annotated[str | None, Option(help="The system prompt.")] = None,
    budget: Annotated[
        int, Option(min=1, metavar="N", help="Tokens for a request and its reply.")
    ] = 32_000,
    reserve: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Of those, for the reply. By default an eighth."),
    ] = None,
    model_summaries: Annotated[
        bool, Option("--model-summaries", help="Have the model write the summaries.")
    ] = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Chat with a model, in a session that you can resume."""
    from sessions.cli.chat import Settings, chat

    reply = reserve or max(1, budget // 8)
    settings = Settings(
        model, provider, base_url, api_key_env, system, budget, reply, model_summaries
    )
    chat(Place(db, namespace), id, settings)


@app.command("import")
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
    _run(importing.store(Place(db, namespace), history, id, user, as_json))


@app.command()
def export(
    id: Id,
    full: Annotated[bool, Option("--full", help="Every event, for import elsewhere.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="By default, stdout.")
    ] = None,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Print the branch's payloads as JSON Lines."""
    from sessions.cli import moving

    _run(moving.export(Place(db, namespace), id, full, output))


@app.command()
def export_user(
    user: Annotated[str, Argument(help="The owner's id.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="By default, stdout.")
    ] = None,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Print all that is held of one owner, for import."""
    from sessions.cli import moving

    _run(moving.export_user(Place(db, namespace), user, output))


@app.command()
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
    from sessions.cli import upkeep

    if forks and keep_forks:
        raise typer.BadParameter("Give either --forks or --keep-forks.")
    upkeep.delete(Place(db, namespace), id, "keep" if keep_forks else forks, yes, as_json)


@app.command()
def delete_user(
    user: Annotated[str, Argument(help="The owner's id.")],
    yes: Yes = False,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Erase all of one owner's sessions for good."""
    from sessions.cli import upkeep

    upkeep.delete_user(Place(db, namespace), user, yes, as_json)


@app.command()
def namespaces(as_json: AsJson = False, db: Db = DB, namespace: Namespace = None) -> None:
    """List the tenants below a namespace."""
    from sessions.cli import upkeep

    _run(upkeep.namespaces(Place(db, namespace), as_json))


@app.command()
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
    from sessions.cli import upkeep

    upkeep.prune(Place(db, namespace), older_than, all_namespaces, yes, as_json)


@database.command()
def upgrade(as_json: AsJson = False, db: Db = DB) -> None:
    """Create the tables, or bring them up to date."""
    from sessions.cli import upkeep

    _run(upkeep.check(Place(db), as_json, upgrade=True))


@database.command()
def check(as_json: AsJson = False, db: Db = DB) -> None:
    """Fail unless the database answers and is up to date."""
    from sessions.cli import upkeep

    _run(upkeep.check(Place(db), as_json, upgrade=False))


@database.command()
def distribute(
    shards: Annotated[int, Option(min=1, metavar="N", help="Of each table.")] = 32,
    as_json: AsJson = False,
    db: Db = DB,
) -> None:
    """Spread the tables over a Citus cluster's workers. Stop the application first."""
    from sessions.cli import upkeep

    _run(upkeep.distribute(db, shards, as_json))


@database.command()
def index(
    embedder: options.Embedder = None,
    as_json: AsJson = False,
    db: Db = DB,
    namespace: Namespace = None,
) -> None:
    """Bring the search index up to date, in every namespace."""
    from sessions.cli import upkeep

    _run(upkeep.index(Place(db, namespace, embedder), as_json))


@database.command()
def encrypt(as_json: AsJson = False, db: Db = DB, namespace: Namespace = None) -> None:
    """Encrypt what is stored in plain text, with the key in $SESSIONS_KEY or $SESSIONS_KEY_FILE."""
    from sessions.cli import upkeep

    _run(upkeep.encrypt(Place(db, namespace), as_json))


@database.command("rotate-keys")
def rotate_keys(as_json: AsJson = False, db: Db = DB, namespace: Namespace = None) -> None:
    """Replace the previous keys with the first in $SESSIONS_KEY or $SESSIONS_KEY_FILE."""
    from sessions.cli import upkeep

    _run(upkeep.rotate_keys(Place(db, namespace), as_json))
