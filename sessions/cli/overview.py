"""What a store holds: `list`, `stats` and `namespaces`."""

from collections import Counter
from dataclasses import asdict, fields
from datetime import datetime
from typing import Any

import typer
from rich.cells import cell_len

from sessions import Session, SessionInfo, Store
from sessions.cli import output
from sessions.cli.place import Place, covered
from sessions.cli.text import one_line, some
from sessions.wording import counted


async def list_sessions(
    place: Place, user: str | None, agent: str | None, limit: int | None, as_json: bool
) -> None:
    async with place.store() as store:
        owner: dict[str, Any] = {} if user is None else {"user_id": user}
        found = await store.list_sessions(**owner, agent_id=agent, limit=limit)
        tenants = [] if found else await store.namespaces()
    if as_json:
        output.print_json([info_json(info) for info in found])
    elif found:
        _print_columns([_cells(info) for info in found])
    else:
        output.say("There are no sessions here.")
        mention_tenants(tenants, "--namespace NAME lists one")


async def stats(place: Place, id: str | None, all_namespaces: bool, as_json: bool) -> None:
    async with place.store() as store:
        if id is None:
            figures = await _of_stores([view for _, view in await covered(store, all_namespaces)])
        else:
            figures = await _of_session(await store.session(id))
        left_out = await store.namespaces() if id is None and not all_namespaces else []
    if as_json:
        output.print_json(figures | tenants_json(left_out))
    else:
        shown = {name.replace("_", " "): _written(value) for name, value in figures.items()}
        output.show(output.facts(shown))
        mention_tenants(left_out, "--all-namespaces covers them")


async def namespaces(place: Place, as_json: bool) -> None:
    async with place.store() as store:
        names = await store.namespaces()
    if as_json:
        output.print_json(names)
    else:
        output.say_lines(map(one_line, names))


def mention_tenants(left_out: list[str], advice: str) -> None:
    if left_out:
        size = counted(len(left_out), "namespace")
        output.say(
            (f"This leaves out the tenants in {size} ({some(left_out)}). {advice}.", "yellow")
        )


def tenants_json(left_out: list[str]) -> dict[str, Any]:
    return {"namespaces_left_out": left_out} if left_out else {}


def info_json(info: SessionInfo) -> dict[str, Any]:
    public = {each.name: getattr(info, each.name) for each in fields(info)}
    del public["preview"], public["cursor"]  # the command has no option for either
    return {k: v.isoformat() if isinstance(v, datetime) else v for k, v in public.items()}


def _cells(info: SessionInfo) -> dict[str, str]:
    source = info.forked_from or info.rolled_over_from
    cells = {
        "id": info.id,
        "events": f"{info.seq:,}",
        "format": info.format,
        "last active": output.when(info.updated_at),
        "user": info.user_id,
        "agent": info.agent_id,
        "from": source and f"{source} #{info.source_seq}",
    }
    return {name: one_line(cell or "") for name, cell in cells.items()}


def _print_columns(rows: list[dict[str, str]]) -> None:
    """Never cut or folded, since an id is there to be copied. Empty columns are left out."""
    widths = {name: max(cell_len(row[name]) for row in rows) for name in rows[0]}
    widths = {name: max(width, len(name)) for name, width in widths.items() if width}

    def line(row: dict[str, str]) -> str:
        gaps = {name: " " * (width - cell_len(row[name])) for name, width in widths.items()}
        cells = (gap + row[n] if n == "events" else row[n] + gap for n, gap in gaps.items())
        return "  ".join(cells).rstrip()

    output.say_lines([typer.style(line({n: n for n in widths}), dim=True), *map(line, rows)])


async def _of_stores(stores: list[Store]) -> dict[str, Any]:
    tenants = [await store.stats() for store in stores]
    names = "sessions", "forks", "users", "events"
    formats = sum((Counter(each.formats) for each in tenants), Counter())
    totals = {name: sum(getattr(each, name) for each in tenants) for name in names}
    return {**totals, "formats": dict(formats)}


async def _of_session(session: Session) -> dict[str, Any]:
    with output.working("Counting"):
        history, metrics = await session.history(), await session.metrics()
        context = await session.context()
    return {
        "id": session.id,
        "format": session.format,
        "events": context.seq,
        "messages": len(history),
        "roles": dict(Counter(message.role for message in history)),
        "checkpoints": len(await session.checkpoints()),
        "context_messages": len(context.messages),
        "context_tokens": context.tokens.total,
        **asdict(metrics),
        "compression_ratio": metrics.compression_ratio,
    }


def _written(value: Any) -> str | None:
    if isinstance(value, dict):
        return ", ".join(f"{count:,} {name}" for name, count in value.items()) or None
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
