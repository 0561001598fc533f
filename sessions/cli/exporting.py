"""Sessions to files: `export`, `export-user` and `report`."""

import sys
from pathlib import Path

from sessions.cli import output
from sessions.cli.place import Place
from sessions.cli.text import one_line
from sessions.wording import counted


async def export(place: Place, id: str, full: bool, file: Path | None) -> None:
    async with place.session(id) as session:
        with output.working("Reading"):
            records = (
                await session.export() if full else [m.payload for m in await session.history()]
            )
    lines = b"".join(map(output.json_line, records))
    if file is None:
        output.write(lines)
    else:
        output.save(file, lines)


async def export_user(place: Place, user: str, file: Path | None) -> None:
    async with place.store() as store:
        with output.working("Reading"):
            count = await store.export_user(user, file or sys.stdout.buffer)
    print(f"Exported {counted(count, 'session')} of {one_line(user)}.", file=sys.stderr)


async def report(place: Place, id: str, file: Path) -> None:
    from sessions.report import render

    async with place.session(id) as session:
        with output.working("Drawing"):
            page = await render(session)
    output.save(file, page.encode())
    output.say("Wrote ", (one_line(str(file)), "bold"))
