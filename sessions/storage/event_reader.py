"""Reading one session's events and messages, its ancestors' included."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import Any

from msgspec import Struct

from sessions.errors import SessionNotFound
from sessions.log import branches, rows
from sessions.log.attachments import few_at_a_time
from sessions.log.branches import Span, as_spans
from sessions.log.pins import Pins
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import decode
from sessions.messages.message import Message
from sessions.messages.parts import Json
from sessions.storage import attachments, statements
from sessions.storage.catalog import LARGEST, Record
from sessions.storage.clauses import Statement
from sessions.storage.driver import Runner
from sessions.storage.loading import PAGE, read_rows


class EventReader(Struct):
    db: Runner
    record: Record

    async def select(self, statement: Statement, spans: Iterable[Span], **values: Any) -> list[Any]:
        pieces = self.record.pieces(spans)
        if values:
            pieces = [{**piece, **values} for piece in pieces]
        return await self.db.run(statement, pieces)

    async def rows(self, spans: Iterable[Span]) -> list[Row]:
        """Every event in these ranges, oldest first."""
        return await read_rows(self.db, self.record, spans)

    async def walk(
        self, spans: Iterable[Span], *, backwards: bool, first_page: int = PAGE
    ) -> AsyncIterator[list[Row]]:
        """The events, a page at a time. With `backwards`, `spans` must come newest first."""
        for page in branches.pages(spans, min(max(first_page, 1), PAGE), PAGE, backwards=backwards):
            found = await self.rows(page)
            yield found[::-1] if backwards else found

    async def messages(self, found: list[Row]) -> list[Message]:
        """The messages among these events, with their metadata as last updated."""
        messages = [rows.message_of(row) for row in found if row.kind == rows.MESSAGE]
        if not messages:
            return []
        seqs = [message.seq for message in messages]
        first, last = min(seqs), max(seqs)
        # A fork's metadata for an inherited message overrides its ancestors'.
        owners = zip(self.record.owners, self.record.ends, strict=True)
        pieces: list[Any] = [
            {"session": owner, "first": first, "last": min(last, end)}
            for owner, end in owners
            if end >= first
        ]
        newer = {
            seq: text for _, seq, text in await self.db.run(statements.annotations_between, pieces)
        }
        return await attachments.filled(
            self.db, [_annotated(m, newer.get(m.seq)) for m in messages]
        )

    async def events(self, span: Span) -> AsyncGenerator[tuple[Row, Message | None], None]:
        """Each event of the span, oldest first, with its message if it is one."""
        async for page in self.walk([span], backwards=False):
            for part in few_at_a_time(page):
                messages = {each.seq: each for each in await self.messages(part)}
                for row in part:
                    yield row, messages.get(row.seq)

    async def newest_messages(self, count: int, at: int | None) -> list[Message] | None:
        """The branch's last messages in one read, or None if that read doesn't hold them all."""
        last = LARGEST if at is None else at
        asked = {"session": self.record.key, "last": last, "limit": count + count // 8 + 2}
        found, messages = await self.db.run(statements.newest_events, [asked]), []
        next_seq, pinning = found[0][0] if found and at is None else at, []
        for *columns, metadata in found:
            if (row := Row(*columns)).seq == next_seq:
                next_seq = row.parent
                if row.kind == rows.MESSAGE:
                    messages.append(_annotated(rows.message_of(row), metadata))
                elif row.kind == rows.PIN:
                    pinning.append((row.seq, row.body))
                if len(messages) == count or not next_seq:
                    if pinning:
                        messages = list(map(Pins.of(pinning).applied_to, messages))
                    return await attachments.filled(self.db, messages[::-1])
        return None

    async def seq_of_key(self, key: str | None) -> int | None:
        """The seq of the append that used this key, which is given as it is stored."""
        asked = [{"session": self.record.key, "name": key}]
        found = key and await self.db.run(statements.seq_of_key, asked)
        return int(found[0][0]) if found else None

    async def state(self, snapshot: Snapshot) -> Json:
        changes = [rows.fields(row) for row in await self.rows(as_spans(snapshot.state_seqs))]
        state: Json = {}
        if changes and "whole" in changes[0]:
            state.update(changes.pop(0)["whole"])
        else:
            found = await self.db.run(statements.first_state, [{"session": self.record.owners[0]}])
            if not found:
                raise SessionNotFound(self.record.name)
            state.update(decode(found[0][0]))
        for change in changes:
            apply_change(state, change)
        return state


def _annotated(message: Message, metadata: str | None) -> Message:
    return message if metadata is None else message.with_extra(metadata=decode(metadata))


def apply_change(state: Json, change: Json) -> None:
    for name in change["removed"]:
        state.pop(name, None)
    state.update(change["values"])
