"""Changes that lose nothing: `compress`, `rewind` and `fork`."""

from sessions import (
    Checkpoint,
    ClipToolResults,
    Compression,
    Hybrid,
    Strategy,
    Summary,
    Truncate,
)
from sessions.cli import output
from sessions.cli.overview import info_json
from sessions.cli.place import Place
from sessions.cli.text import one_line
from sessions.cli.tree import event_json, saving
from sessions.wording import counted, inert

STRATEGIES: dict[str, type[Strategy]] = {
    "hybrid": Hybrid,
    "summary": Summary,
    "truncate": Truncate,
    "clip": ClipToolResults,
}


async def compress(
    place: Place,
    id: str,
    strategy: str,
    max_tokens: int | None,
    instructions: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    compression = Compression(max_tokens=max_tokens, strategy=STRATEGIES[strategy]())
    async with place.session(id, compression) as session:
        with output.working("Compressing"):
            made = await session.compress(instructions=instructions, dry_run=dry_run)
    if as_json:
        output.print_json(made and event_json(made) | {"before": made.before})
        return
    if made and made.summary:
        output.say(inert(made.summary), "\n")
    print_checkpoint(made, "`sessions rewind` to")


def print_checkpoint(made: Checkpoint | None, rewind: str) -> None:
    if made is None:
        output.say("Nothing would be saved, so nothing was changed.")
    elif made.seq < 0:
        output.say(("Dry run: ", "bold"), f"{saving(made)}. Nothing was written.")
    else:
        undo = f"{rewind} {made.before} undoes it."
        output.say((f"Checkpoint #{made.seq}: ", "bold"), f"{saving(made)}. ", (undo, "dim"))


async def rewind(
    place: Place, id: str, to: int | str | None, undo: int | None, summarize: bool, as_json: bool
) -> None:
    async with place.session(id) as session:
        made = await session.rewind(to, undo=undo, summarize=summarize)
        left = [message.seq for message in await made.abandoned()]
    if as_json:
        figures = {"to": made.to, "previous": made.previous, "abandoned": left}
        output.print_json(event_json(made) | figures)
    else:
        output.say(
            (f"Rewound to #{made.to}", "bold"),
            f", leaving {counted(len(left), 'message')} behind. ",
            (f"`sessions rewind` to {made.previous} undoes it.", "dim"),
        )


async def fork(
    place: Place, id: str, at: int | str | None, new_id: str | None, as_json: bool
) -> None:
    async with place.session(id) as session:
        info = await (await session.fork(at, id=new_id)).info()
    if as_json:
        output.print_json(info_json(info))
    else:
        output.say(f"Forked {one_line(id)} at #{info.seq} as ", (one_line(info.id), "bold"))
