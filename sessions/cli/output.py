"""Printing. Text is never read as markup, and all that users wrote goes through `inert`."""

import json
import sys
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import typer
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.progress import Progress, track
from rich.table import Column, Table
from rich.text import Text

from sessions import InvalidArgument, Message
from sessions.cli.text import one_line
from sessions.wording import inert

T = TypeVar("T")

_JSON = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), default=lambda data: urlsafe_b64encode(data).decode()
)
_SQLITE = b"SQLite format 3\0"
ROLE_STYLES = {"system": "magenta", "user": "cyan", "assistant": "green", "tool": "yellow"}


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(*pieces: str | tuple[str, str] | Text) -> None:
    """One line, of texts or (text, style) pairs. The terminal wraps it."""
    console().print(Text.assemble(*pieces), soft_wrap=True)


def show(thing: RenderableType, indent: int = 0) -> None:
    console().print(Padding.indent(thing, indent) if indent else thing)


def say_lines(lines: Iterable[str]) -> None:
    """Many lines, styled with `typer.style`: rich would take a second for each 5,000."""
    typer.echo("".join(f"{line}\n" for line in lines), nl=False)


def json_line(value: Any) -> bytes:
    return f"{inert(_JSON.encode(value))}\n".encode()


def print_json(value: Any) -> None:
    write(json_line(value))


def outcome(as_json: bool, value: Any, sentence: str) -> None:
    """A command's outcome, as JSON or in words."""
    if as_json:
        print_json(value)
    else:
        say(sentence)


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def save(file: Path, data: bytes) -> None:
    """`-o` is easily confused with `--db`, and that must not cost anyone their database."""
    if file.is_file():
        with file.open("rb") as present:
            if present.read(len(_SQLITE)) == _SQLITE:
                raise InvalidArgument(f"{file} is a database. Write to another file.")
    elif not file.exists():
        file.touch(mode=0o600)  # as private as the database
    file.write_bytes(data)


def table(*headers: str | Column) -> Table:
    return Table(*headers, box=None, header_style="dim", pad_edge=False)


def number_column(header: str) -> Column:
    return Column(header, justify="right", no_wrap=True)


def facts(rows: dict[str, str | None]) -> Table:
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in rows.items():
        if value is not None:
            grid.add_row(name, one_line(value))
    return grid


def bar(value: int, most: int, width: int = 24) -> Text:
    filled = min(width, max(1, round(width * value / max(most, 1))))
    return Text.assemble(("━" * filled, "cyan"), ("─" * (width - filled), "dim"))


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def message_block(seq: int | None, role: str, note: str, text: str) -> str:
    """The text is indented, so that it can't pass for another message's heading."""
    heading = typer.style(role, fg=ROLE_STYLES.get(role, "blue"), bold=True)
    aside = typer.style(f"  {one_line(note)}", dim=True) if note else ""
    body = "    " + inert(text or "(empty)").replace("\n", "\n    ")
    return f"{'' if seq is None else f'#{seq} '}{heading}{aside}\n{body}\n"


def message_json(message: Message) -> dict[str, Any]:
    return dict(message) | {"created_at": message.created_at.isoformat()}


def progress(items: Sequence[T], doing: str) -> Iterable[T]:
    """With a bar on stderr, where that is a terminal."""
    errors = console(stderr=True)
    return track(items, doing, console=errors, transient=True) if errors.is_terminal else items


@contextmanager
def advancing(doing: str) -> Iterator[Callable[[int, int], None]]:
    """The same bar, moved by a function of what is done and the total."""
    errors = console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bars:
        task = bars.add_task(doing, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)


@contextmanager
def working(doing: str) -> Iterator[None]:
    """With a spinner, for work whose length isn't known."""
    with console(stderr=True).status(doing):
        yield
