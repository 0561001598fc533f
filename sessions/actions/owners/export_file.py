"""Writing an owner's export to a file."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from sessions.actions.backend import Scope
from sessions.actions.owners.exporting import Export
from sessions.errors import InvalidArgument
from sessions.messages.codec import dump
from sessions.wording import inert

_AT_ONCE = 2**18  # characters
_SQLITE = b"SQLite format 3\0"


async def export_user(scope: Scope, user_id: str, file: str | os.PathLike[str] | IO[Any]) -> int:
    export = Export((await scope.backend()).database, scope.namespace, user_id)
    with _opened(file) as opened:

        def write(lines: list[str]) -> None:
            text = inert("".join(lines))  # it may be shown on a terminal
            opened.write(text if hasattr(opened, "encoding") else text.encode())

        lines, size, sessions = [], 0, 0
        async for record in export.records():
            sessions += record.get("kind") == "session" and not record["deleted"]
            lines.append(f"{dump(record)}\n")
            if (size := size + len(lines[-1])) > _AT_ONCE:
                await asyncio.to_thread(write, lines)
                lines, size = [], 0
        await asyncio.to_thread(write, lines)
    return sessions


@contextmanager
def _opened(file: str | os.PathLike[str] | IO[Any]) -> Iterator[Any]:
    """A file at a path is replaced only by a whole export, which only its owner can read."""
    if not isinstance(file, str | os.PathLike):
        if not hasattr(file, "write"):
            raise InvalidArgument(
                f"file must be a path or an open file, not {type(file).__name__}."
            )
        yield file
        return
    if Path(file).exists() and not Path(file).is_file():  # such as a pipe
        with open(file, "wb") as opened:
            yield opened
        return
    if (path := Path(file).resolve()).exists():
        with path.open("rb") as present:
            if present.read(len(_SQLITE)) == _SQLITE:
                raise InvalidArgument(f"{file} is a database. Write to another file.")
    partial = NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False)  # noqa: SIM115
    try:
        with partial:
            yield partial
        os.replace(partial.name, path)
    finally:
        Path(partial.name).unlink(missing_ok=True)
