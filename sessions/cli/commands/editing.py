"""The commands that add to a session, and lose nothing."""

from typing import Annotated

import typer
from typer import Argument, Option

from sessions.cli import options
from sessions.cli.commands import run
from sessions.cli.options import DEFAULT_DB as DB
from sessions.cli.options import (
    AsJson,
    At,
    Db,
    Id,
    Namespace,
    point,
)
from sessions.cli.place import Place

group = typer.Typer()


@group.command()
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
    run(changing.compress(place, id, strategy, max_tokens, instructions, dry_run, as_json))


@group.command()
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

    run(changing.rewind(Place(db, namespace), id, point(to), undo, summarize, as_json))


@group.command()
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

    run(changing.fork(Place(db, namespace), id, point(at), new_id, as_json))


@group.command()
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
