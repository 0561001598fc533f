"""Other programs' files: `import`, and the reading that `demo` and `compare` share with it."""

import sys
from collections import Counter
from pathlib import Path

from typer import BadParameter

from sessions import Conversation, History, Imported, Message, SessionsError
from sessions.cli import output
from sessions.cli.overview import info_json
from sessions.cli.place import Place
from sessions.cli.text import one_line, some
from sessions.wording import counted

_MOST_KINDS = 12  # of what was passed over


def checked(
    file: Path,
    format: str | None,
    encoding: str | None,
    columns: list[str] | None,
    roles: list[str] | None,
    day_first: bool | None,
) -> History:
    with output.advancing("Checking") as progress:
        return History(
            sys.stdin.buffer if str(file) == "-" else file,
            format=format,
            encoding=encoding,
            columns=_pairs("--column", columns),
            roles=_pairs("--role", roles),
            day_first=day_first,
            progress=progress,
        )


def longest_of(history: History) -> tuple[str, list[Message]]:
    """The longest conversation's messages, and a title for them."""
    if history.source == "sessions":
        raise SessionsError(f"{history.name} is a full export. `sessions import` restores it.")
    longest = max((each.messages for each in history if isinstance(each, Conversation)), key=len)
    title, count = one_line(Path(history.name).name), history.conversations
    if history.source != "messages":
        title += f", {history.description}"
    return title + f", the longest of its {count:,} conversations" * (count > 1), longest


async def store(
    place: Place, history: History, id: str | None, user: str | None, as_json: bool
) -> None:
    async with place.store(create=True) as opened:
        with output.advancing("Storing") as progress:
            imported = await opened.import_history(history, id=id, user_id=user, progress=progress)
    notes = _notes(imported)
    if not as_json:
        output.say_lines([f"Read {history.description}.", _outcome(imported), *notes])
        return
    output.print_json([info_json(s) | {"added": imported.added[s.id]} for s in imported.sessions])
    for note in notes:
        print(note, file=sys.stderr)


def _outcome(imported: Imported) -> str:
    changed = [info for info in imported.sessions if imported.added[info.id]]
    if not changed:
        return "Nothing in it is new."
    unit = "event" if imported.source == "sessions" else "message"
    formats = " and ".join(sorted({info.format for info in changed}))
    names = some([info.id for info in changed], 3)
    if len(changed) > 1:
        names = f"{len(changed):,} sessions: {names}"
    return f"Imported {counted(sum(imported.added.values()), unit)} ({formats}) as {names}"


def _notes(imported: Imported) -> list[str]:
    unchanged = sum(not count for count in imported.added.values())
    notes = [f"Already up to date: {counted(unchanged, 'session')}."] if unchanged else []
    kinds = Counter(imported.passed_over).most_common()
    if rest := kinds[_MOST_KINDS:]:
        kinds[_MOST_KINDS:] = [("of other kinds", sum(count for _, count in rest))]
    listed = [f"{count:>7,}  {one_line(what)}" for what, count in kinds]
    return [*notes, "Passed over:", *listed] if listed else notes


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    pairs = [each.partition("=") for each in given or ()]
    if not all(name and value for name, _, value in pairs):
        raise BadParameter(f"{option} takes two names with = between them.")
    return {name: value for name, _, value in pairs}
