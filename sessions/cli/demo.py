"""A conversation grows, is compressed, is reopened, is asked about and is rewound."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from sessions import (
    Compression,
    Context,
    FormatName,
    History,
    Json,
    Session,
    SessionExists,
    SessionsError,
    compile_budget,
)
from sessions.cli import output, sample
from sessions.cli.importing import longest_of
from sessions.cli.output import bar, number_column, say, show
from sessions.cli.place import Place
from sessions.cli.text import one_line
from sessions.wording import counted, inert

ID = "demo"
_TAKEN = f"This database already has a session {ID!r}. Delete that one, or use another --db."
_SAMPLE_LIMIT = 800  # tokens
_LIMITS = 200, 32_000  # for a file, the limit is a third of its size, within these
_ROWS, _SUMMARY_LINES = 6, 14


@dataclass(frozen=True)
class _Script:
    title: str
    format: FormatName
    messages: list[Json]
    limit: int
    is_sample: bool = False


async def demo(
    history: History | None,
    db: str | None,
    namespaces: list[str] | None,
    limit: int | None,
    report: Path | None,
) -> None:
    script = await _script(history, limit)
    with TemporaryDirectory() as folder:
        place = Place(db or str(Path(folder) / "demo.db"), namespaces)
        async with place.store(create=True) as store:
            compression = Compression(max_tokens=script.limit)
            try:
                session = await store.new_session(ID, format=script.format, compression=compression)
            except SessionExists:
                raise SessionsError(_TAKEN) from None
            say(("sessions demo", "bold"), (f"  {script.title}", "dim"))
            seen = await _grow(session, script)
            last = await session.context()
            _show_summary(last)
        async with place.session(ID, compression) as session:
            await _reopen(session, script, last)
            if script.is_sample and sample.DETAIL not in str(last.messages):
                await _remember(session)
        async with place.session(ID) as session:
            await _rewind(session, script, seen)
            if report:
                from sessions.report import render

                output.save(report, (await render(session)).encode())
    say()
    if report:
        say(("Open ", "dim"), one_line(str(report)), (" in a browser to explore it.", "dim"))
    else:
        say(("See it as a page:  ", "dim"), "sessions demo --report demo.html")
    if script.is_sample:
        say(("Try your own:      ", "dim"), "sessions demo chat.jsonl")


async def _script(history: History | None, limit: int | None) -> _Script:
    if history is None:
        messages, title = sample.MESSAGES + sample.WRONG_TURN, "planning a team trip, offline"
        return _Script(title, "openai", messages, limit or _SAMPLE_LIMIT, is_sample=True)
    title, longest = longest_of(history)
    format, messages = longest[0].format, [message.payload for message in longest]
    if limit is None:
        whole = await compile_budget(messages, budget=10**12, format=format)
        limit = min(max(round(whole.tokens.messages // 3, -2), _LIMITS[0]), _LIMITS[1])
    return _Script(title, format, messages, limit)


async def _grow(session: Session, script: _Script) -> Context | None:
    """The context that the last checkpoint left, if there was one."""
    _heading(1, "The conversation grows", f"past {script.limit:,} tokens, it is compressed")
    seen, appended = None, {}
    for number, message in enumerate(output.progress(script.messages, "   Appending"), 1):
        seq = await session.append(message)
        appended[seq] = number
        if await session.events(after=seq, limit=1):
            seen = await session.context()
    checkpoints = await session.checkpoints()
    if not checkpoints:
        say(f"   With {counted(len(appended), 'message')}, there was nothing to compress.")
        return None
    rows = output.table(*map(number_column, ("at message", "tokens before", "after")), "")
    for each in checkpoints[-_ROWS:]:
        sizes = f"{each.tokens_before:,}", f"{each.tokens_after:,}"
        rows.add_row(str(appended[each.before]), *sizes, bar(each.tokens_after, each.tokens_before))
    show(rows, 3)
    if len(checkpoints) > _ROWS:
        say((f"   These are the last {_ROWS} of {len(checkpoints):,} checkpoints.", "dim"))
    metrics = await session.metrics()
    say(
        f"   {counted(len(appended), 'message')} of {metrics.original_tokens:,} tokens now take ",
        (f"{metrics.compressed_tokens:,} ({1 - metrics.compression_ratio:.0%} less)", "bold green"),
        ".",
    )
    return seen


def _show_summary(context: Context) -> None:
    if points := context.key_points:
        more = len(points) - _SUMMARY_LINES
        listed = Table.grid(Column(width=2, style="cyan"), Column(ratio=1), expand=True)
        for point in points[:_SUMMARY_LINES]:
            listed.add_row("•", Text(one_line(point), no_wrap=more > 0, overflow="ellipsis"))
        if more > 0:
            listed.add_row("", Text(f"… and {counted(more, 'more line')}", "dim"))
        say()
        _panel(listed, "What the model sees in place of the older messages")


def _panel(content: Table | Text, title: str) -> None:
    width, heading = min(output.console().width - 3, 104), Text(title, "not dim")
    show(Panel(content, title=heading, title_align="left", border_style="dim", width=width), 3)


async def _reopen(session: Session, script: _Script, last: Context) -> None:
    _heading(2, "The database is closed and reopened", "nothing was lost")
    history, context = await session.history(), await session.context()
    is_whole = [message.payload for message in history] == script.messages
    _check(is_whole, f"The history has all {len(history):,} messages, exactly as they were given.")
    _check(context.messages == last.messages, "The context is the same as before.")


async def _remember(session: Session) -> None:
    _heading(3, "A detail is asked about", "prepare() brings back what was compressed")
    before = await session.context()
    _check(
        sample.DETAIL not in str(before.messages), f"The model no longer sees {sample.DETAIL!r}."
    )
    await session.append({"role": "user", "content": sample.QUESTION})
    say(("     user: ", "dim"), (sample.QUESTION, "italic"))
    context = await session.prepare()
    _panel(Text(inert(context.quotation or "")), "What the request now holds before the question")
    _check(sample.DETAIL in str(context.messages), "It is back, with no call but prepare().")
    await session.rewind(before.seq)


async def _rewind(session: Session, script: _Script, seen: Context | None) -> None:
    _heading(4 if script.is_sample else 3, "It is rewound", "every step can be taken back")
    now = await session.context()
    stops = [("where it stood", now)]
    if seen:
        checkpoint = (await session.checkpoints())[-1]
        await session.rewind(checkpoint.before)
        stops.append(("the last compression undone", await session.context()))
    await session.rewind(checkpoint if seen else 0)
    stops.append(("back at that checkpoint" if seen else "the start", await session.context()))
    is_exact = stops[-1][1].messages == (seen.messages if seen else [])
    await session.rewind(now.seq)
    stops.append(("forward again", await session.context()))
    is_exact &= stops[-1][1].messages == now.messages
    if script.is_sample:
        await session.rewind(undo=1)
        await session.append(*sample.BETTER_TURN)
        stops.append(("a wrong last turn, retried", await session.context()))
    show(_sizes(stops), 3)
    _check(is_exact, "Going back and forward gave exactly the contexts seen at the time.")


def _sizes(stops: list[tuple[str, Context]]) -> Table:
    rows = output.table(Column(""), number_column("messages"), number_column("tokens"), "")
    most = max(context.tokens.total for _, context in stops)
    for name, context in stops:
        total = context.tokens.total
        rows.add_row(name, f"{len(context.messages):,}", f"{total:,}", bar(total, most))
    return rows


def _heading(number: int, title: str, note: str) -> None:
    say("\n", (f"{number}  ", "bold cyan"), (title, "bold"), (f": {note}", "dim"))


def _check(holds: bool, claim: str) -> None:
    if not holds:
        raise SessionsError(f"The demo found this to be false, which is a bug: {claim}")
    say(("   ✓ ", "green"), claim)
