"""Pydantic AI's `ConversationStore`, with one session for each conversation."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from pydantic_ai.conversation_store import (
    ConversationConflict,
    ConversationDetails,
    ConversationEntry,
    ConversationRecord,
    ConversationStore,
)

from sessions import (
    Compression,
    Conflict,
    Context,
    EventNotFound,
    InvalidArgument,
    Memory,
    Message,
    Session,
    SessionExists,
    SessionInfo,
    SessionNotFound,
    Store,
)
from sessions.integrations import as_openai
from sessions.integrations.pydantic_ai import records, revoking
from sessions.integrations.pydantic_ai.decoding import Stored, messages_of
from sessions.integrations.pydantic_ai.records import DETAILS, Address
from sessions.integrations.pydantic_ai.saving import save

_HANDLES = 1_024
_SMALL_METADATA = 4_096  # characters; a handle holds its metadata, so one with more is not kept
_MANY = 256  # messages; more are read in a thread


class SessionConversationStore(ConversationStore):
    """A conversation is the session of the same id, and its `scope` is that session's owner.

    It loads the original messages. `SessionHistory` gives the model the compressed ones.

    `title` and `metadata` are in the session's metadata, under `title` and `pydantic_ai`. Waiting
    approvals are kept in the response that made the calls. Redacting it erases them, and the model
    is told that those calls were interrupted.
    """

    def __init__(
        self, store: Store, *, compression: Compression | None = None, memory: Memory | None = None
    ) -> None:
        if not isinstance(store, Store):
            raise InvalidArgument(
                f"store must be a sessions.Store, not {type(store).__name__}. Pass Store(path)."
            )
        self._store, self._compression, self._memory = store, compression, memory
        self._handles: dict[str, tuple[Session, Address]] = {}

    async def read_record(self, conversation_id: str) -> ConversationRecord | None:
        with suppress(SessionNotFound):
            return await records.read(*await self._open(conversation_id))
        return None

    async def read_records(
        self, *, scope: str | None = None, limit: int | None = None
    ) -> list[ConversationRecord]:
        found: list[ConversationRecord] = []
        owner: dict[str, Any] = {} if scope is None else {"user_id": scope}
        page = None
        while len(found) != limit and page != []:
            page = await self._store.list_sessions(
                **owner,
                limit=None if limit is None else limit - len(found),
                after=page[-1] if page else None,
            )
            found += [record for info in page if (record := await self.read_record(info.id))]
        return found

    async def write_record(
        self,
        record: ConversationRecord,
        *,
        new_entries: Sequence[ConversationEntry] = (),
        expected_revision: str | None,
        request: Callable[[Session], Awaitable[Context | None]] | None = None,
    ) -> None:
        """Ids are made from seqs, so the record and the entries get theirs as they are stored.

        `request` gives the context that the entries' responses answered.
        """
        with _conflicts(record.conversation_id):
            if expected_revision is None:
                if record.head_id and not new_entries:  # a fork
                    record.forked_at = record.head_id
                    if await self._fork(record, Address.parse(record.head_id)):
                        return
                    new_entries = await self.read_history(record.head_id)
                session, info = await self._open(record.conversation_id, create_for=record)
                expected, parent = records.start_of(info), 0
            else:
                expected = Address.parse(expected_revision)
                session = await self.session_at(expected)
                parent_id = new_entries[0].parent_id if new_entries else record.head_id
                parent = Address.parse(parent_id).seq if parent_id else 0
            await save(
                session,
                record,
                new_entries,
                expected,
                parent,
                await request(session) if request else None,
            )

    async def write_details(
        self,
        conversation_id: str,
        details: ConversationDetails,
        *,
        expected_revision: str,
        expected: ConversationDetails | None = None,
    ) -> ConversationRecord:
        with _conflicts(conversation_id):
            session, record = await self._unchanged(conversation_id, expected_revision)
            values = {DETAILS[name]: value for name, value in details.items()}
            only_if = {DETAILS[name]: value for name, value in (expected or {}).items()}
            if not await session.update_metadata(values, only_if=only_if):
                raise ConversationConflict(conversation_id)
            self._handles.pop(conversation_id, None)  # its metadata may now be large
            return replace(record, **details)

    async def delete_record(self, conversation_id: str, *, expected_revision: str) -> None:
        """Erases the conversation for good, with the branches that it left."""
        with _conflicts(conversation_id):
            await self._unchanged(conversation_id, expected_revision)
            await self._store.delete_session(conversation_id, forks="keep")

    async def read_entry(self, entry_id: str) -> ConversationEntry:
        return (await self.read_history(entry_id, limit=1))[0]

    async def read_history(
        self, head_id: str | None, *, limit: int | None = None
    ) -> list[ConversationEntry]:
        if head_id is None or limit == 0:
            return []
        head = Address.parse(head_id)
        session = await self.session_at(head)
        reach = None if limit is None else limit + limit // 8 + 2
        while True:  # an entry may span several messages, and its parent must be read too
            found = await session.history(limit=reach, at=head.seq)
            has_erased = any(message.erased for message in found)
            count, stored = len(found), _drained(found)
            messages = (
                await to_thread(messages_of, stored) if count > _MANY else messages_of(stored)
            )
            if limit is None or reach is None or len(messages) > limit or count < reach:
                break
            reach *= 2
        if has_erased:
            revoked = revoking.in_force(await session.state(at=head.seq), head.seq)
            numbered = revoking.restored(revoked, messages)
            messages = numbered[-len(messages) :]  # an entry must be a stored message
        entries = [
            ConversationEntry(id=head.at(seq), parent_id=head.entry(parent), message=message)
            for (parent, _), (seq, message) in zip([(0, None), *messages], messages, strict=False)
        ]
        return entries if limit is None else entries[-limit:]

    async def session_at(self, address: Address) -> Session:
        """The session that an entry or a revision is in."""
        session, start = self._handles.get(address.conversation_id, (None, None))
        if not (session and start and start.stamp == address.stamp):
            session, info = await self._open(address.conversation_id)
            if records.start_of(info).stamp != address.stamp:
                raise SessionNotFound(address.conversation_id)
        return session

    async def session_to_begin(self, record: ConversationRecord) -> Session | None:
        """A new conversation's session, made before its first save if memory has a use for it."""
        memory = self._memory or self._store.memory
        if not (memory and memory.enabled and memory.scope == "user" and record.scope):
            return None
        return (await self._open(record.conversation_id, create_for=record))[0]

    async def _fork(self, record: ConversationRecord, at: Address) -> bool:
        """Share the past, so that a redaction reaches both. Another owner gets a copy instead."""
        source = await self.session_at(at)
        if source.user_id != record.scope:
            return False
        await source.fork(at.seq, id=record.conversation_id)
        session, info = await self._open(record.conversation_id)
        start = records.start_of(info)._replace(seq=at.seq)
        await save(session, record, (), start, at.seq, None)
        record.head_id = start.at(at.seq)
        return True

    async def _open(
        self, id: str, *, create_for: ConversationRecord | None = None
    ) -> tuple[Session, SessionInfo]:
        if (known := self._handles.pop(id, None)) and not create_for:
            with suppress(SessionNotFound):  # it was deleted, and the id may be in use again
                info = await known[0].info()
                self._keep(known[0], info)
                return known[0], info
        new: dict[str, Any] = {"create": True, "user_id": create_for.scope} if create_for else {}
        session = await self._store.session(
            id, format="openai", compression=self._compression, memory=self._memory, **new
        )
        info = await session.info()
        self._keep(session, info)
        return session, info

    def _keep(self, session: Session, info: SessionInfo) -> None:
        if len(self._handles) >= _HANDLES:
            self._handles.clear()
        if len(str(info.metadata)) <= _SMALL_METADATA:
            self._handles[info.id] = session, records.start_of(info)

    async def _unchanged(self, id: str, revision: str) -> tuple[Session, ConversationRecord]:
        session, info = await self._open(id)
        record = await records.read(session, info)
        if record is None or record.revision != revision:
            raise ConversationConflict(id)
        return session, record


@contextmanager
def _conflicts(conversation_id: str) -> Iterator[None]:
    try:
        yield
    except (Conflict, EventNotFound, SessionExists, SessionNotFound) as error:
        raise ConversationConflict(conversation_id) from error


def _drained(messages: list[Message]) -> Iterator[Stored]:
    """Freeing each message once it is copied halves the garbage collector's work in a long load."""
    messages.reverse()
    while messages:
        message = messages.pop()
        yield Stored(message.seq, as_openai(message), message.created_at, message.erased)
