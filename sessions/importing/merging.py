"""Adding to a session the messages of a conversation that it doesn't have yet.

An imported message's key is `import:SEQ:ID`, with its id in the source. A later import finds it by
that id and by the message before it. So a message that was edited since starts a new branch.
"""

from collections import defaultdict

from msgspec.structs import replace

from sessions.actions.erasure import sources
from sessions.errors import SessionExists
from sessions.importing.conversation import ROOT, Conversation
from sessions.limits import check_name
from sessions.log import writing
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage, Written
from sessions.messages.message import Message
from sessions.messages.parts import Json
from sessions.storage import catalog
from sessions.storage.cache import Cache
from sessions.storage.catalog import SessionInfo
from sessions.storage.driver import Driver
from sessions.storage.session_log import SessionLog
from sessions.storage.tables import escape, unescape
from sessions.storage.writer.locked import store

_PREFIX = "import:"


class _Stored:
    """What earlier imports left in a session."""

    def __init__(self, found: list[Row], messages: list[Message]) -> None:
        self._messages = {message.seq: message for message in messages}
        self.last_message = {0: 0}  # on the branch of each event
        self.imported: set[int] = set()
        self.erased: set[str] = set()
        self.versions: dict[str, list[Row]] = defaultdict(list)
        for row in found:
            message = self._messages.get(row.seq)
            self.last_message[row.seq] = row.seq if message else self.last_message[row.parent]
            if message and row.name and row.name.startswith(_PREFIX):
                id = unescape(row.name).split(":", 2)[-1]
                self.imported.add(row.seq)
                self.versions[id].append(row)
                if message.erased:
                    self.erased.add(id)

    def seq_of(self, id: str, after: int, payload: Json) -> int | None:
        for row in self.versions.get(id, ()):
            is_same = id in self.erased or self._messages[row.seq].raw == payload
            if is_same and self.last_message[row.parent] == after:
                return row.seq
        return None


class _Writer:
    """Adds messages anywhere in a log's tree, a run at a time."""

    def __init__(self, db: Driver, log: SessionLog, head: Snapshot, last_message: int) -> None:
        self._db, self._log, self._head = db, log, head
        self._run: list[NewMessage] = []
        self.last_message = last_message

    @property
    def next_seq(self) -> int:
        return self._head.tip + len(self._run) + 1

    def add(self, message: NewMessage) -> int:
        self.last_message = self.next_seq
        self._run.append(message)
        return self.last_message

    async def go_to(self, seq: int, micros: int) -> None:
        if seq != self.last_message:
            await self.flush()
            written = writing.rewind(self._head, await self._log.at(seq, self._head))
            dated = [replace(row, created_at=micros) for row in written.rows]
            await self._store(Written(dated, written.snapshot))
            self.last_message = seq

    async def flush(self) -> None:
        if self._run:
            await self._store(writing.messages(self._head, self._run, keep=0))
            self._run = []

    async def _store(self, written: Written) -> None:
        stored = await store(self._db, self._log.record.key, self._head, written)
        self._head = stored.snapshot


async def merge(db: Driver, info: SessionInfo, conversation: Conversation) -> int:
    """Returns how many messages were added."""
    # With a cache of its own, since nothing that it reads has been committed.
    log = SessionLog(db, await catalog.record_of(db, info), Cache())
    head = await log.current(lock=True) if info.seq else catalog.empty_log(info)
    found = await log.rows([(1, head.tip)])
    stored = _Stored(found, await log.messages(found))
    if head.tip and not (
        conversation.known_by and any(each.id in stored.versions for each in conversation.entries)
    ):
        raise SessionExists(info.id)
    messages, was_at = conversation.new_messages(), stored.last_message[head.tip]
    latest = max(message.micros for message in messages)
    writer, seqs, added = _Writer(db, log, head, was_at), {ROOT: 0}, 0
    for at, (entry, message) in enumerate(zip(conversation.entries, messages, strict=True)):
        seq = stored.seq_of(entry.id, seqs[entry.parent], message.payload)
        if seq is None and entry.id in stored.versions and conversation.known_by == "order":
            raise SessionExists(info.id)  # with no ids to go by, it may be another conversation
        if seq is None and entry.id not in stored.erased:
            await writer.go_to(seqs[entry.parent], message.micros)
            if conversation.known_by:
                key = check_name("A message's id", f"{_PREFIX}{writer.next_seq}:{entry.id}")
                message = replace(message, key=escape(key))
            seq, added = writer.add(message), added + 1
        seqs[at] = seqs[entry.parent] if seq is None else seq
    if added:
        # Someone who went on with the conversation here stays where they were.
        has_gone_on = was_at and was_at not in stored.imported
        await writer.go_to(head.tip if has_gone_on else seqs[conversation.current], latest)
        await writer.flush()
        await sources.record_stored(db, info._key)
    return added
