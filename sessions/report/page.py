"""Filling the page's template. The page itself draws the chart and the lists, from the data."""

import asyncio
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import sendable
from sessions.messages.message import moment
from sessions.report.reading import in_words
from sessions.report.timeline import Timeline
from sessions.session import Session

_SCRIPTS = ("model.js", "lists.js", "chart.js", "panels.js", "main.js")


async def render(session: Session) -> str:
    """The report on a session, as HTML."""
    access = await session._access()
    head, log = await access.log.current(), access.log
    found = [row async for page in log.walk([(1, head.tip)], backwards=False) for row in page]
    timeline = await asyncio.to_thread(Timeline, access.renderer, found, head.erased_through)
    return await asyncio.to_thread(_filled, session, found, timeline)


def _filled(session: Session, found: list[Row], timeline: Timeline) -> str:
    events = [_event(row, timeline) for row in found]
    data = {
        "events": events,
        "links": [link[:3] for link in map(list, timeline.links)],
        "texts": list(timeline.texts),
    }
    branch, seq = [], len(found)
    while seq:
        branch.append(events[seq - 1])
        seq = branch[-1]["parent"]
    now = timeline.points[-1]
    environment = Environment(
        loader=PackageLoader("sessions.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    script, style = "\n".join(map(_asset, _SCRIPTS)), _asset("page.css")
    page = environment.get_template("page.html").render(
        session=session,
        days=sorted({f"{moment(row.created_at):%Y-%m-%d}" for row in found}),
        events=len(found),
        is_rewound=len(branch) < len(found),
        messages=sum("role" in event for event in branch),
        checkpoints=sum("strategy" in event for event in branch),
        tokens=now.tokens,
        uncompressed=now.tokens + now.saved,
        data=data,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        style=style,
    )
    mended: str = sendable(page)
    return mended


def _event(row: Row, timeline: Timeline) -> dict[str, Any]:
    point = timeline.points[row.seq]
    event = {
        "kind": rows.KINDS[row.kind],
        "parent": row.parent,
        "time": row.created_at // 10**6,
        "link": point.link,
        "tokens": point.tokens,
        "saved": point.saved,
    }
    if point.snapshot.surplus:
        event["billed"] = point.snapshot.surplus
    if row.kind == rows.MESSAGE:
        message = rows.message_of(row)
        return event | {"role": message.role, "text": timeline.number(in_words(message))}
    stored = rows.fields(row)
    if row.kind == rows.CHECKPOINT and not stored.get("erased"):
        event |= {name: stored.get(name) for name in ("strategy", "fallback")}
        event["clipped"] = [seq for seq, _ in stored.get("clips", ())]
    if text := stored.get("summary") or stored.get("text") or stored.get("name"):
        event["text"] = timeline.number(text)
    return event


def _asset(name: str) -> str:
    return (files("sessions.report") / "assets" / name).read_text(encoding="utf-8")
