"""Filling the page's template. The page itself draws the chart and the lists, from the data."""

import asyncio
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sessions import Checkpoint, Json, Link, MessageEvent, Moment, Session
from sessions.report.words import in_words

_SCRIPTS = ("model.js", "lists.js", "chart.js", "panels.js", "main.js")


async def render(session: Session) -> str:
    """The report on a session, as HTML."""
    return await asyncio.to_thread(_page, session, await session.timeline())


def _page(session: Session, moments: list[Moment]) -> str:
    data = _PageData()
    events = [data.event(moment) for moment in moments]
    branch, seq = [], len(events)
    while seq:
        branch.append(events[seq - 1])
        seq = branch[-1]["parent"]
    tokens, saved = (moments[-1].tokens, moments[-1].saved) if moments else (0, 0)
    environment = Environment(
        loader=PackageLoader("sessions.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    script, style = "\n".join(map(_asset, _SCRIPTS)), _asset("page.css")
    page = environment.get_template("page.html").render(
        session=session,
        days=sorted({f"{moment.event.created_at:%Y-%m-%d}" for moment in moments}),
        events=len(events),
        is_rewound=len(branch) < len(events),
        messages=sum("role" in event for event in branch),
        checkpoints=sum("strategy" in event for event in branch),
        tokens=tokens,
        uncompressed=tokens + saved,
        data={"events": events, "links": data.links, "texts": list(data.texts)},
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        style=style,
    )
    return page.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # lone surrogates


class _PageData:
    """Each text and each link stands in the page once, and is referred to by its number."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.links: list[Any] = []
        self._numbers: dict[Link | None, int] = {None: -1}

    def event(self, moment: Moment) -> Json:
        event = moment.event
        data: Json = {
            "kind": event.kind,
            "parent": event.parent,
            "time": int(event.created_at.timestamp()),
            "link": self._link(moment.last_link),
            "tokens": moment.tokens,
            "saved": moment.saved,
        }
        if moment.billed:
            data["billed"] = moment.billed
        if isinstance(event, MessageEvent):
            return data | {"role": event.message.role, "text": self._text(in_words(event.message))}
        if isinstance(event, Checkpoint) and not event.erased:
            data.update(strategy=event.strategy, fallback=event.fallback, clipped=moment.clipped)
        for name in ("summary", "text", "name"):
            if text := getattr(event, name, None):
                data["text"] = self._text(text)
        return data

    def _text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def _link(self, last: Link | None) -> int:
        new, link = [], last
        while link and link not in self._numbers:
            new.append(link)
            link = link.previous
        for link in reversed(new):
            items = []
            for (seq, tokens, clipped), message in link.shown:
                role = message.role if link.kind in ("assistant", "tool") else link.kind
                items.append([seq, role, self._text(in_words(message)), tokens, int(clipped)])
            self._numbers[link] = len(self.links)
            self.links.append([self._numbers[link.previous], link.seqs, items])
        return self._numbers[last]


def _asset(name: str) -> str:
    return (files("sessions.report") / "assets" / name).read_text(encoding="utf-8")
