"""The commands and their options. Each imports its work only when it runs."""

from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

# Plain help: loading rich would double the time that it takes.
app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _run(work: Coroutine[Any, Any, None]) -> None:
    import asyncio

    asyncio.run(work)


@app.callback()
def options() -> None:
    """See what the model saw, and go back to it."""


@app.command()
def demo(
    file: Annotated[Path | None, Argument(help="Your own conversation, as for import.")] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="Compress past this size.")] = None,
    db: Annotated[str | None, Option(help='Keep the session "demo" in this database.')] = None,
) -> None:
    """Watch a conversation be compressed and rewound, offline."""
    from sessions.cli.demo import demo

    _run(demo(file, db, max_tokens, None))
