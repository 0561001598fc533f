"""Sessions to and from files: `import`, `export` and `report`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sessions.actions import transfer
from sessions.actions.transfer import Arrival
from sessions.cli import output
from sessions.cli.files import Source, conversations_in, is_archive, read_archive
from sessions.cli.overview import info_json
from sessions.cli.place import Place
from sessions.cli.text import counted, inert, one_line
from sessions.messages.codec import dump
from sessions.messages.parts import FormatName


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
            arrivals = [read_archive(source)]
        else:
            found = conversations_in(source, format)
            arrivals = [transfer.from_messages(Path(source.name).stem, *each) for each in found]
    arrivals = list(_named(arrivals, id, user))
    async with place.store(create=True) as store:
        watch = partial(output.progress, doing="Storing")
        stored = await transfer.restore(store._scope, arrivals, watch)
    if as_json:
        output.print_json([info_json(info) for info in stored])
        return
    size = counted(sum(info.seq for info in stored), "event" if is_export else "message")
    formats = " and ".join(sorted({info.format for info in stored}))
    names = one_line(stored[0].id)
    if len(stored) > 1:
        names = f"{len(stored):,} sessions, {names} to {one_line(stored[-1].id)}"
    output.say(f"Imported {size} ({formats}) as ", (names, "bold"))


def _named(arrivals: list[Arrival], id: str | None, user: str | None) -> Iterator[Arrival]:
    for number, arrival in enumerate(arrivals, 1):
        name = (arrival.id if id is None else id) + (f"-{number}" if len(arrivals) > 1 else "")
        owner = arrival.user_id if user is None else user
        yield transfer.check_names(arrival._replace(id=name, user_id=owner))


async def export(place: Place, id: str, full: bool, file: Path | None) -> None:
    async with place.session(id) as session:
        with output.working("Reading"):
            if full:
                records = await transfer.export(await session._access())
                lines = [f"{inert(dump(record))}\n".encode() for record in records]
            else:
                lines = [output.json_line(message.raw) for message in await session.history()]
    if file is None:
        output.write(b"".join(lines))
    else:
        output.save(file, b"".join(lines))


async def report(place: Place, id: str, file: Path) -> None:
    from sessions.report import render

    async with place.session(id) as session:
        with output.working("Drawing"):
            page = await render(session)
    output.save(file, page.encode())
    output.say("Wrote ", (one_line(str(file)), "bold"))
