"""The work behind `SessionSaver`: each call opens its thread and takes its turn."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import CheckpointTuple, DeltaChannelHistory

from sessions import Conflict, Context, EventNotFound, Json, Session, SessionNotFound
from sessions.integrations.langchain.places import Place
from sessions.integrations.langgraph import records
from sessions.integrations.langgraph.conversation import Conversation
from sessions.integrations.langgraph.reading import Reader, note_resumed, without_results
from sessions.integrations.langgraph.records import Record
from sessions.integrations.langgraph.referring import Referrer
from sessions.integrations.langgraph.thread import Thread, Writes, keep_last
from sessions.integrations.langgraph.values import Values
from sessions.integrations.langgraph.writing import Stale, Writer

T = TypeVar("T")
Open = Callable[[Place, bool], Awaitable[Session | None]]  # the flag creates one that is missing
Prepare = Callable[[Session, int | None], Awaitable[Context]]  # given the point, if not the newest

_ATTEMPTS = 50


class Access:
    def __init__(self, place: Place, thread: Thread, open: Open, values: Values, key: str) -> None:
        self._place, self._thread, self._open = place, thread, open
        self._values, self._key = values, key

    async def get(self, namespace: str, id: str | None) -> CheckpointTuple | None:
        thread = self._thread

        async def find(session: Session) -> Sequence[Record]:
            if id:
                found = await records.read(session, namespace, id)
            else:
                found = await anext(records.newest_first(session, namespace), None)
            return [found] if found else []

        async with self._reading(find) as (reader, found):
            record, thread.was_cleared = found[0] if found else None, False
            if reader and record and not (id or namespace):
                thread.root_tip = record.entry["tip"]
                record = await reader.current(record, self._key)
            if reader and record:
                saved = await reader.whole(record)
                note_resumed(thread, record, reader.large_values)
                return saved if record is found[0] else without_results(saved)
            if not (id or namespace):  # a first run goes on from what the session holds
                tip = thread.conversation.tree.tip if thread.conversation else 0
                keep_last(thread.lines, "", (tip, []))
            return None

    async def list(
        self, namespace: str | None, id: str | None, before: str | None, filter: Json, limit: float
    ) -> Sequence[CheckpointTuple]:
        async def find(session: Session) -> Sequence[Record]:
            found = []
            async for record in records.newest_first(session, namespace, id or before):
                if id in (None, record.id) and not (before and record.id >= before):
                    found.append(record)
                if namespace is not None and (id or (not filter and len(found) >= limit)):
                    break
            return sorted(found, key=lambda record: record.id, reverse=True)

        listed: list[CheckpointTuple] = []
        async with self._reading(find) as (reader, found):
            for record in found:
                if reader and len(listed) < limit:
                    metadata = reader.metadata(record)
                    if all(metadata.get(key) == value for key, value in filter.items()):
                        listed.append(await reader.whole(record))
        return listed

    async def deltas(
        self, namespace: str, id: str | None, channels: Sequence[str]
    ) -> dict[str, DeltaChannelHistory]:
        async def find(session: Session) -> Sequence[Record]:
            found, unseeded = [], set(channels)
            target = await anext(records.newest_first(session, namespace, id), None)
            if target and id in (None, target.id):
                async for record in records.ancestors(session, target):
                    found.append(record)
                    if not (unseeded := {name for name in unseeded if not record.holds(name)}):
                        break
            return found

        async with self._reading(find) as (reader, found):
            empty = {channel: DeltaChannelHistory(writes=[]) for channel in channels}
            return await reader.deltas(found, channels) if reader else empty

    async def put(self, namespace: str, parent: str | None, *checkpoint: Any) -> None:
        async with self._thread.turn():
            await self._write(lambda writer: writer.put(namespace, parent, *checkpoint), not parent)

    async def put_writes(self, writes: Writes, *, creates: bool) -> None:
        """Those that arrive during another commit share the next."""
        queued = self._thread.queued
        queued.append(writes)
        async with self._thread.turn():
            if any(each is writes for each in queued):
                await self._write(Writer.put_writes, creates)

    async def context(
        self,
        namespace: str,
        root_checkpoint: str,
        messages: Sequence[BaseMessage],
        prepare: Prepare,
    ) -> Context:
        thread = self._thread

        async def record(writer: Writer) -> Context:
            assert thread.conversation
            conversation, tree = thread.conversation, thread.conversation.tree
            base = thread.line(tree, namespace)
            line = await writer.record(namespace, [*messages], base, leads=not namespace)
            if conversation.is_moving and namespace:
                await writer.commit(root_tip=None)
            is_branch = tree.past_foreign(line.end) == tree.tip
            at = None if is_branch else tree.newest_event[line.end]
            context = await prepare(conversation.session, at)
            conversation.note_request(line.end, context)
            keep_last(thread.requests, namespace, context, most=4)
            return context

        async with thread.turn():
            thread.ahead = max(thread.ahead, root_checkpoint)
            if thread.conversation:
                await self._refresh()
            return await self._write(record, not any(thread.lines.get("", (0, []))))

    async def recover(self, namespace: str, error: BaseException) -> bool:
        conversation, context = (
            self._thread.conversation,
            self._thread.requests.pop(namespace, None),
        )
        return bool(
            conversation and context and await conversation.session.recover(error, context=context)
        )

    @asynccontextmanager
    async def _reading(
        self, find: Callable[[Session], Awaitable[Sequence[Record]]]
    ) -> AsyncIterator[tuple[Reader | None, Sequence[Record]]]:
        """The records, and a reader that has every message that they name."""
        thread = self._thread
        async with thread.turn():
            found = None
            while found is None and (thread.conversation or await self._connect(creates=False)):
                assert thread.conversation
                try:
                    found = await find(thread.conversation.session)
                    found = found if await self._refresh() else None
                except SessionNotFound:  # another session may have taken its id since
                    thread.conversation, thread.lines, found = None, {}, None
            conversation = thread.conversation
            reader = Reader(self._place, conversation, self._values) if conversation else None
            yield reader, found or []

    async def _write(self, work: Callable[[Writer], Awaitable[T]], creates: bool) -> T:
        """A run keeps its handle, so that it fails if the session is deleted."""
        thread = self._thread
        try:
            conversation = thread.conversation or await self._connect(creates=creates)
            if conversation is None:
                raise SessionNotFound(self._place.id)
            for _ in range(_ATTEMPTS):
                if thread.was_cleared:
                    raise SessionNotFound(self._place.id)
                with suppress(Stale, Conflict, EventNotFound):  # someone else changed the log
                    return await work(Writer(thread, conversation, self._values, self._key))
                await self._refresh()
            return await work(Writer(thread, conversation, self._values, self._key))
        except Exception:
            thread.queued.clear()  # their run fails, and they mustn't fail the next
            raise

    async def _connect(self, *, creates: bool) -> Conversation | None:
        if session := await self._open(self._place, creates):
            conversation = Conversation(session, self._values)
            await conversation.refresh()
            self._thread.forget()
            self._thread.conversation = conversation
        return self._thread.conversation

    async def _refresh(self) -> bool:
        thread = self._thread
        assert thread.conversation
        head = thread.conversation.tree.head
        holds = await thread.conversation.refresh()
        if thread.conversation.tree.head < head:  # by `clear()`, a restore or a failover
            thread.forget()
            thread.conversation.referrer = Referrer()
            thread.was_cleared, thread.lines = True, {}
        return holds
