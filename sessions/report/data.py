"""The data from which the page draws itself.

Each text stands in it once, and is referred to by its number. A context is a chain of links, each
`[previous, seqs, items]`, and contexts that begin alike share theirs. An item is
`[seq, role, text, tokens, is_clipped]`.

Requests and quotations are read from the newest reply back, until they hold 200,000 messages.
"""

from typing import Any

from sessions import (
    Checkpoint,
    Context,
    Item,
    Json,
    Link,
    Message,
    MessageEvent,
    Moment,
    parse_message,
)
from sessions.report.fates import ASIDES, Fate
from sessions.report.words import everything_in, in_words
from sessions.wording import inert


class PageData:
    def __init__(self, moments: list[Moment]) -> None:
        self._texts: dict[str, int] = {}
        self._links: list[Any] = []
        self._numbers: dict[Link | None, int] = {None: -1}
        self._sizes: dict[Link | None, int] = {None: 0}  # tokens, as `Session.metrics()` counts
        self._sent: dict[tuple[int, Item, str], int] = {}  # the links of recorded requests
        self._calls: dict[str, tuple[str, int]] = {}  # the newest with each id: its name and seq
        self._events = [self._event(moment) for moment in moments]

    def as_json(self) -> Json:
        texts = [inert(text) for text in self._texts]
        return {"events": self._events, "links": self._links, "texts": texts}

    def add_fates(self, fates: dict[int, Fate]) -> None:
        for seq, fate in fates.items():
            self._events[seq - 1]["fate"] = [fate.form, self._text(fate.words)]

    def add_quotations(self, seq: int, context: Context, session_id: str) -> None:
        """What memory quoted for that reply."""
        if context.recalled:
            self._events[seq - 1]["quoted"] = [
                [
                    hit.message.seq if hit.session_id == session_id else inert(hit.session_id),
                    self._text(hit.snippet or hit.message.text),
                ]
                for hit in context.recalled
            ]

    def add_request(self, seq: int, context: Context) -> None:
        """The request that this reply recorded."""
        link = -1
        for item, payload in everything_in(context):
            link = self._sent_link(link, item, payload, context)
        self._events[seq - 1]["request"] = {
            "link": link,
            "tokens": context.tokens.total,
            "tools": context.tokens.tools,
            "budget": context.tokens.budget,
            "omitted": context.omitted,
            "model": context.model and inert(context.model),
        }

    def _sent_link(self, previous: int, item: Item, payload: Json, context: Context) -> int:
        # Only what was made for the request can differ under the same seq and size.
        key = previous, item, context.format if item.seq else str(payload)
        if key not in self._sent:
            message = parse_message(payload, context.format)
            text, role = in_words(message), str(message.role)
            if item.seq:
                role = ASIDES.get(self._events[item.seq - 1]["kind"], role)
            elif context.quotation and context.quotation in text:
                role = "memory"
            self._sent[key] = len(self._links)
            self._links.append([previous, [], [self._item(item, role, text)]])
        return self._sent[key]

    def _event(self, moment: Moment) -> Json:
        event = moment.event
        data: Json = {
            "kind": event.kind,
            "parent": event.parent,
            "time": int(event.created_at.timestamp()),
            "link": self._link(moment.last_link),
            "tokens": moment.tokens,
            "size": self._sizes[moment.last_link],
            "saved": moment.saved,
        }
        if moment.billed:
            data["billed"] = moment.billed
        if isinstance(event, MessageEvent):
            return data | self._message(event.message)
        if isinstance(event, Checkpoint) and event.erased:
            data["erased"] = True
        elif isinstance(event, Checkpoint):
            data.update(
                strategy=inert(event.strategy),
                fallback=event.fallback and inert(event.fallback),
                clipped=moment.clipped,
                before=event.tokens_before,
                after=event.tokens_after,
                summarized=event.summarized,
            )
        for name in ("summary", "text", "name"):
            if text := getattr(event, name, None):
                data["text"] = self._text(text)
        return data

    def _message(self, message: Message) -> Json:
        data: Json = {"role": message.role, "text": self._text(in_words(message))}
        self._calls |= {call.id: (inert(call.name), message.seq) for call in message.calls}
        if message.name:
            data["name"] = inert(message.name)
        if answers := [self._calls[each.id] for each in message.results if each.id in self._calls]:
            data["answers"] = answers
        return data

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def _item(self, item: Item, role: str, text: str) -> list[Any]:
        return [item.seq, role, self._text(text), item.tokens, int(item.clipped)]

    def _link(self, last: Link | None) -> int:
        new, link = [], last
        while link and link not in self._numbers:
            new.append(link)
            link = link.previous
        for link in reversed(new):
            is_mixed = link.kind in ("assistant", "tool")
            items = [
                self._item(item, message.role if is_mixed else link.kind, in_words(message))
                for item, message in link.shown
            ]
            size = self._sizes[link.previous]
            is_counted = link.seqs and (size or link.kind != "system")  # no stand-in or prompt
            self._sizes[link] = size + (sum(i.tokens for i, _ in link.shown) if is_counted else 0)
            self._numbers[link] = len(self._links)
            self._links.append([self._numbers[link.previous], link.seqs, items])
        return self._numbers[last]
