"""`compare`: one conversation under several strategies and limits."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from sessions import Compression, History, SessionsError
from sessions.cli import output
from sessions.cli.changing import STRATEGIES
from sessions.cli.importing import longest_of
from sessions.cli.replay import Setting, replay
from sessions.cli.text import one_line, some
from sessions.report.plot import plot
from sessions.wording import counted

_STRATEGIES = ("truncate", "summary", "hybrid")
_LIMITS = {4: 32_000, 2: 64_000}  # by default: a part of the conversation, but at most so much
_LEAST_LIMIT = 200
_KEY = """
details: of the names, numbers and ids that replies took from earlier messages, those still sent.
messages: those that the last request shows whole."""
_BLOCKS, _COLUMNS = "▁▂▃▄▅▆▇█", 40


async def compare(
    history: History,
    strategies: list[str] | None,
    limits: list[int] | None,
    model: str,
    file: Path | None,
    as_json: bool,
) -> None:
    title, messages = longest_of(history)
    if not any(a.role != b.role == "assistant" for a, b in pairwise(messages)):
        raise SessionsError(f"{history.name} has no reply of a model, so no request to compare.")
    with output.working("Replaying"):
        whole = await replay(messages, Setting("none", None, False), model)
    size = max(whole.sizes)
    usual = {max(_LEAST_LIMIT, min(round(size // n, -2), most)) for n, most in _LIMITS.items()}
    settings = [
        Setting(name, Compression(max_tokens=limit, strategy=STRATEGIES[name]()), has_memory)
        for limit in sorted(set(limits or usual), reverse=True)
        for name in dict.fromkeys(strategies or _STRATEGIES)
        for has_memory in ([False, True] if name == "hybrid" else [False])
    ]
    runs = [await replay(messages, each, model) for each in output.progress(settings, "Replaying")]
    rows = [run.as_json() for run in (whole, *runs)]
    for row in rows:
        row["label"] = row["strategy"] + " + memory" * row["memory"]
    if file:
        output.save(file, plot(title, rows, model).encode())
    if as_json:
        output.print_json(rows)
        return
    about = f"{counted(len(messages), 'message')}, {counted(len(whole.sizes), 'request')}"
    output.say((title, "bold"), (f"  {about}, at the prices of {one_line(model)}\n", "dim"))
    output.show(_table(rows))
    output.say(("\nTokens in each request, and details that a reply used but wasn't sent", "bold"))
    output.show(_sparklines(rows))
    output.say((_KEY, "dim"))
    if file:
        output.say("Wrote ", (one_line(str(file)), "bold"))


def _limit(row: dict[str, Any]) -> str:
    return f"{row['max_tokens']:,}" if row["max_tokens"] else ""


def _table(rows: list[dict[str, Any]]) -> Table:
    headings = "limit", "tokens in", "largest", "cached", "cost", "details", "messages"
    table = output.table(Column("strategy", no_wrap=True), *map(output.number_column, headings))
    for row in rows:
        table.add_row(
            row["label"],
            _limit(row),
            f"{row['input_tokens']:,}",
            f"{row['largest_request']:,}",
            f"{row['cache_share']:.0%}",
            f"${row['cost']:,.{2 if rows[0]['cost'] >= 1 else 4}f}",
            "–" if row["details_kept"] is None else f"{row['details_kept']:.1%}",
            f"{row['messages_kept']:,}",
        )
    return table


def _sparklines(rows: list[dict[str, Any]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    most = max(row["largest_request"] for row in rows)
    room = max(10, output.console().width - _COLUMNS - 30)
    for row in rows:
        sizes = row["request_tokens"]
        step = -(-len(sizes) // _COLUMNS)
        peaks = [max(sizes[at : at + step]) for at in range(0, len(sizes), step)]
        line = "".join(_BLOCKS[round(peak / most * (len(_BLOCKS) - 1))] for peak in peaks)
        lost = one_line(some(row["details_lost"], 4), room)
        grid.add_row(row["label"], _limit(row), Text(line, "cyan"), Text(lost, "dim"))
    return grid
