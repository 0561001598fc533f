"""Checkpoints as LangGraph takes them."""

from collections.abc import Sequence
from typing import Any, cast
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple, DeltaChannelHistory
from langgraph.constants import START

from sessions import Json
from sessions.integrations.langchain.places import Place, ThreadId
from sessions.integrations.langgraph import records
from sessions.integrations.langgraph.conversation import MOVING, Conversation
from sessions.integrations.langgraph.records import Record
from sessions.integrations.langgraph.thread import Lookup, Thread, keep_last
from sessions.integrations.langgraph.tree import runs_of
from sessions.integrations.langgraph.values import Values

_REMADE = "fork"  # the source of a checkpoint that was made from the log. It has no parent


def config_of(place: Place, namespace: str, id: str) -> RunnableConfig:
    named = {"thread_id": ThreadId.of(place), "checkpoint_ns": namespace, "checkpoint_id": id}
    whose = {"user_id": place.owner, "namespace": place.namespace}
    return {"configurable": named | {key: name for key, name in whose.items() if name}}


def without_results(saved: CheckpointTuple) -> CheckpointTuple:
    """For a checkpoint whose next step a rewind took back, so that its tasks run again.

    The writes stay, under no task's id, or LangGraph would replay them into a `DeltaChannel`.
    """
    writes = [
        (task if channel in WRITES_IDX_MAP else f"rewound-{task}", channel, value)
        for task, channel, value in saved.pending_writes or ()
    ]
    return saved._replace(pending_writes=writes)


class Reader:
    """The caller has the thread's turn. It reads records first, and then refreshes the messages."""

    def __init__(self, place: Place, conversation: Conversation, values: Values) -> None:
        self._place, self._conversation, self._session = place, conversation, conversation.session
        self._values = values.referring_to(Lookup(conversation.tree))
        self.large_values: dict[str, Json] = {}  # the entries that have been read

    async def current(self, newest: Record, key: str) -> Record | None:
        """The root graph's checkpoint, which follows the application's `session.rewind()`."""
        tree = self._conversation.tree
        if tree.leads_to(newest.entry["tip"], tree.tip):
            return newest
        if await self._session.entries(MOVING):
            self._conversation.is_moving = True
            return newest
        branch = {0} | {node.seq for node in tree.branch()}
        oldest = newest
        async for record in records.newest_first(self._session, ""):
            if record.entry["metadata"].get("source") == _REMADE and not record.parent:
                continue
            oldest = record
            last = (record.entry["messages"] or [[record.entry["start"]]])[-1][0]
            if last in branch and record.entry["metadata"].get("source") != "input":
                return record
        return await self._remade(oldest, key)

    async def _remade(self, oldest: Record, key: str) -> Record | None:
        """A checkpoint of the branch's messages alone, for when its own have been pruned."""
        tree = self._conversation.tree
        if not (nodes := [node for node in tree.branch() if not node.is_foreign][::-1]):
            return None
        id, runs = str(UUID(int=UUID(oldest.id).int - 2**32 + tree.tip)), runs_of(nodes)
        fields = {"id": id, "channel_versions": {key: 1}, "versions_seen": {}}
        entry = oldest.entry | {
            "checkpoint": oldest.entry["checkpoint"] | fields | {"updated_channels": None},
            "metadata": {"source": _REMADE, "step": 0, "parents": {}},
            "parent": None,
            "start": nodes[0].before,
            "messages": runs,
            "tip": tree.tip,
            "shared": {},
            "channels": [key],
            "content": [[{"$messages": runs}], {}],
        }
        name = records.checkpoint_name("", id)
        await self._session.put_entries({name: records.stored_form(name, entry)})
        return Record(name, entry, {})

    def metadata(self, record: Record) -> Json:
        own, others = self._values.unpack([record.entry["metadata"], record.entry["content"][1]])
        return {**own, **others}

    async def whole(self, record: Record) -> CheckpointTuple:
        channels = [*record.entry["channels"], *record.entry["shared"]]
        checkpoint = self._values.unpack(record.entry["checkpoint"])
        checkpoint["channel_values"] = {name: await self._value(record, name) for name in channels}
        return CheckpointTuple(
            config_of(self._place, record.namespace, record.id),
            checkpoint,
            cast(Any, self.metadata(record)),
            config_of(self._place, record.namespace, record.parent) if record.parent else None,
            [
                (task, name, self._values.unpack(value))
                for task, name, value in record.ordered_writes()
            ],
        )

    async def deltas(
        self, ancestors: Sequence[Record], channels: Sequence[str]
    ) -> dict[str, DeltaChannelHistory]:
        found: dict[str, DeltaChannelHistory] = {}
        for channel in channels:
            history = found[channel] = DeltaChannelHistory(writes=[])
            for record in ancestors:
                history["writes"][:0] = [
                    (task, name, self._values.unpack(value))
                    for task, name, value in record.ordered_writes()
                    if name == channel
                ]
                if record.holds(channel):
                    history["seed"] = await self._value(record, channel)
                    break
        return found

    async def _value(self, record: Record, channel: str) -> Any:
        if name := record.entry["shared"].get(channel):
            if (name := records.LARGE_VALUES + name) not in self.large_values:
                self.large_values |= await self._session.entries(name)
            return self._values.unpack(self.large_values[name]["content"])
        at = record.entry["channels"].index(channel)
        return self._values.unpack(record.entry["content"][0][at])


def note_resumed(thread: Thread, record: Record, large_values: dict[str, Json]) -> None:
    """A run may go on from this checkpoint."""
    assert thread.conversation
    entry = record.entry
    held = [each["content"] for each in (entry, *record.writes.values(), *large_values.values())]
    keep_last(thread.conversation.referrer.resumed, record.namespace, held)
    thread.note_checkpoint(record.name, entry)
    keep_last(thread.lines, record.namespace, (entry["start"], entry["messages"]))
    waiting = record.writes | ({record.name: entry} if record.holds(START) else {})
    for name, each in waiting.items():
        keep_last(thread.unlogged, name, each, most=1_024)
