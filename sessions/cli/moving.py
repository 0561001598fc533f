"""Sessions to and from files: `import`, `export` and `report`."""

from functools import partial
from pathlib import Path

from sessions import Archive, FormatName
from sessions.cli import output
from sessions.cli.files import Source, conversations_in, is_archive, read_archive
from sessions.cli.overview import info_json
from sessions.cli.place import Place
from sessions.cli.text import counted, one_line


async def import_file(
    place: Place,
    file: Path,
    id: str | None,
    format: FormatName | None,
    user: str | None,
    as_json: bool,
) -> None:
    with output.working("Reading"):
        source = Source(file)
        if is_export := is_archive(source):
            archives = [read_archive(source)]
        else:
            name = Path(source.name).stem if id is None else id
            archives = [
                Archive.of_messages(name, each) for each in conversations_in(source, format)
            ]
    name = archives[0].id if id is None else id
    archives = [
        archive.renamed(f"{name}-{number}" if len(archives) > 1 else name, user_id=user)
        for number, archive in enumerate(archives, 1)
    ]
    async with place.store(create=True) as store:
        progress = partial(output.progress, doing="Storing")
        stored = await store.import_sessions(archives, progress=progress)
    if as_json:
        output.print_json([info_json(info) for info in stored])
        return
    size = counted(sum(info.seq for info in stored), "event" if is_export else "message")
    formats = " and ".join(sorted({info.format for info in stored}))
    names = one_line(stored[0].id)
    if len(stored) > 1:
        names = f"{len(stored):,} sessions, {names} to {one_line(stored[-1].id)}"
    output.say(f"Imported {size} ({formats}) as ", (names, "bold"))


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


async def report(place: Place, id: str, file: Path) -> None:
    from sessions.report import render

    async with place.session(id) as session:
        with output.working("Drawing"):
            page = await render(session)
    output.save(file, page.encode())
    output.say("Wrote ", (one_line(str(file)), "bold"))
