"""`log`: every event in order, beside a graph of the branches."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import typer

from sessions import (
    Checkpoint,
    Event,
    Label,
    MessageEvent,
    Pin,
    Recall,
    Refusal,
    Rewind,
    StateChange,
)
from sessions.cli import output
from sessions.cli.place import Place
from sessions.cli.text import one_line
from sessions.wording import counted

_KIND_STYLES = {**output.ROLE_STYLES, "checkpoint": "bright_magenta", "rewind": "bright_red"}
_DEEPEST = 8  # branches within branches are indented no further


async def log(place: Place, id: str, limit: int | None, as_json: bool) -> None:
    async with place.session(id) as session:
        start = 0 if limit is None else max(0, (await session.info()).seq - limit)
        events = await session.events(after=start)
    if as_json:
        output.print_json([event_json(event) for event in events])
    elif events:
        output.say_lines(_lines(events, output.console().width))
    else:
        output.say("There are no events.")


def event_json(event: Event) -> dict[str, Any]:
    own = {each.name: getattr(event, each.name) for each in fields(event) if each.name[0] != "_"}
    if isinstance(event, MessageEvent):
        own["message"] = output.message_json(event.message)
    return {"kind": event.kind, **own, "created_at": event.created_at.isoformat()}


def _lines(events: list[Event], width: int) -> Iterator[str]:
    """The current branch is the trunk, and what was left behind hangs from where it began."""
    first, tip = events[0].seq, events[-1].seq
    trunk, seq = set(), tip
    while seq >= first:
        trunk.add(seq)
        seq = events[seq - first].parent
    children: dict[int, list[Event]] = {}
    for event in events:
        children.setdefault(event.parent if event.parent >= first else 0, []).append(event)

    def after(seq: int, rails: str) -> list[tuple[Event, str, str]]:
        """The events that follow `seq`, each with the lines drawn left of it and of its children.

        The one that continues the branch comes last.
        """
        ordered = sorted(children.get(seq, ()), key=lambda each: (each.seq in trunk, each.seq))
        inner = rails + "│ " if len(rails) < 2 * _DEEPEST else rails
        side = [(each, inner[:-2] + "├─", inner) for each in ordered[:-1]]
        return [*side, *[(each, rails, rails) for each in ordered[-1:]]]

    todo = after(0, "")[::-1]
    while todo:
        event, rails, below = todo.pop()
        todo += after(event.seq, below)[::-1]
        is_live = event.seq in trunk
        kind, text = _described(event)
        lead = f"{rails}{'●' if is_live else '○'} {f'#{event.seq}':<{len(str(tip)) + 1}} "
        shown = one_line(text, max(20, width - len(lead) - 11))
        styled = typer.style(f"{kind:<10}", fg=_KIND_STYLES.get(kind, "blue"), dim=not is_live)
        yield f"{typer.style(lead, dim=True)}{styled} {typer.style(shown, dim=not is_live)}"


def _described(event: Event) -> tuple[str, str]:
    match event:
        case MessageEvent():
            return event.message.role, event.message.transcript or "(empty)"
        case Checkpoint():
            return event.kind, "erased" if event.erased else saving(event)
        case Rewind():
            return event.kind, f"to #{event.to}, from #{event.previous}"
        case Label():
            return event.kind, event.name
        case StateChange():
            return event.kind, ", ".join([*event.values, *(f"-{name}" for name in event.removed)])
        case Recall():
            return event.kind, ", ".join(f"#{seq}" for seq in event.seqs)
        case Pin():
            return event.kind if event.pinned else "unpin", f"#{event.target}"
        case Refusal():
            size = f"{event.bytes:,} bytes" if event.bytes else f"{event.tokens or 0:,} tokens"
            return event.kind, f"too long; later requests keep within {size}"
    return event.kind, ""


def saving(checkpoint: Checkpoint) -> str:
    sizes = f"{checkpoint.tokens_before:,} → {checkpoint.tokens_after:,} tokens"
    change = "removed" if checkpoint.messages_removed >= 0 else "brought back"
    return f"{sizes}, {counted(abs(checkpoint.messages_removed), 'message')} {change}"
