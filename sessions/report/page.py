"""Filling the page's template. The page itself draws the chart and the lists, from the data."""

import asyncio
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from sessions import Checkpoint, MessageEvent, Metrics, Moment, Session
from sessions.report.data import PageData
from sessions.report.fates import branch_of, fates, last_request
from sessions.wording import inert

MOST_SHOWN = 200_000  # messages in all the requests that are read; older replies go without
_SCRIPTS = ("model.js", "lists.js", "chart.js", "panels.js", "branches.js", "search.js", "main.js")


async def render(session: Session) -> str:
    """The report on a session, as HTML."""
    moments, metrics = await session.timeline(), await session.metrics()
    data = await asyncio.to_thread(PageData, moments)
    data.add_fates(await asyncio.to_thread(fates, moments, await last_request(session, moments)))
    await _add_requests(data, session, moments)
    return await asyncio.to_thread(_page, session, moments, metrics, data)


def templates() -> Environment:
    loader = PackageLoader("sessions.report", "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["inert"] = inert
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


async def _add_requests(data: PageData, session: Session, moments: list[Moment]) -> None:
    is_quoted = {0: False}  # whether memory quoted anything for each event's turn
    replies, last_of_turn = [], set()
    for moment in moments:
        event = moment.event
        # A turn lasts until a reply that calls no tool.
        goes_on = is_quoted[event.parent] and event.parent not in last_of_turn
        is_quoted[event.seq] = moment.has_quotation or goes_on
        if isinstance(event, MessageEvent) and event.message.role == "assistant":
            replies.append(event)
            if event.message.text and not event.message.calls:
                last_of_turn.add(event.seq)
    shown = 0
    for reply in reversed(replies):
        context = await session.sent(reply.seq) if moments[reply.seq - 1].has_request else None
        if context:
            data.add_request(reply.seq, context)
        elif is_quoted[reply.seq]:  # a quotation is stored even where its request isn't
            context = await session.context(at=reply.parent)
        if context:
            data.add_quotations(reply.seq, context, session.id)
            if (shown := shown + len(context.messages)) > MOST_SHOWN:
                break


def _page(session: Session, moments: list[Moment], metrics: Metrics, data: PageData) -> str:
    branch = [moment.event for moment in branch_of(moments)]
    script = "\n".join(map(_asset, _SCRIPTS))
    title = session.metadata.get("title")
    return (
        templates()
        .get_template("page.html")
        .render(
            session=session,
            title=title if isinstance(title, str) else None,
            days=sorted({f"{moment.event.created_at:%Y-%m-%d}" for moment in moments}),
            events=len(moments),
            is_rewound=len(branch) < len(moments),
            messages=sum(isinstance(event, MessageEvent) for event in branch),
            checkpoints=sum(isinstance(each, Checkpoint) and not each.erased for each in branch),
            metrics=metrics,
            data=data.as_json(),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
            style=_asset("page.css"),
        )
    )


def _asset(name: str) -> str:
    return (files("sessions.report") / "assets" / name).read_text(encoding="utf-8")
