"""Saving checkpoints and pending writes.

A message enters the log with the first checkpoint that lists it, which fixes its place. Until then
it waits inside the input or the write that brought it, and is then replaced there by a reference.
Should the process die between the two, that entry is erased with any later message.
"""

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.checkpoint.base import WRITES_IDX_MAP, ChannelVersions, Checkpoint
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT
from langgraph.constants import START
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Overwrite

from sessions import Json
from sessions.integrations.langchain.messages import is_storable
from sessions.integrations.langgraph import records
from sessions.integrations.langgraph.conversation import MOVING, Conversation, Line
from sessions.integrations.langgraph.referring import saved_copies
from sessions.integrations.langgraph.thread import Lookup, Thread, Writes, keep_last
from sessions.integrations.langgraph.tree import runs_of
from sessions.integrations.langgraph.values import Values

_OWN_METADATA = ("source", "step", "parents", "run_id", "counters_since_delta_snapshot")
_LARGE = 256  # characters


class Stale(Exception):
    """An erasure came after the messages were read."""


class Writer:
    """One commit of entries. The caller has the thread's turn."""

    def __init__(
        self, thread: Thread, conversation: Conversation, values: Values, key: str
    ) -> None:
        self._thread, self._conversation, self._key = thread, conversation, key
        self._tree, self._session = conversation.tree, conversation.session
        self._lookup = Lookup(self._tree)
        self._values = values.referring_to(self._lookup)
        self._entries: dict[str, Json | None] = {}
        self._waiting: set[str] = set()  # of those entries
        self._unlogged = dict(thread.unlogged)
        self._queued = list(thread.queued)

    async def record(
        self, namespace: str, messages: list[BaseMessage], base: Line | None, *, leads: bool
    ) -> Line:
        """Bring the log up to date with a graph's list of messages."""
        root = self._thread.line(self._tree, "") if namespace or not base else None
        if not namespace:
            base = base or root or Line(self._tree.tip, [])
            if not base.nodes and messages and messages[0].id:  # the session may have them already
                firsts = [n for n in self._tree.alike(messages[0]) if n.seq <= base.start]
                base = Line(firsts[0].before, []) if firsts else base
        elif not (base and base.nodes):  # a subgraph goes on from the thread's, or has its own
            shares = root and messages and all(n.matches(messages[0]) for n in root.nodes[:1])
            base = root if root and shares else Line(0, [])
        line = await self._conversation.record(messages, base, leads=leads)
        keep_last(self._thread.lines, namespace, (line.start, runs_of(line.nodes)))
        return line

    async def put(
        self,
        namespace: str,
        parent_id: str | None,
        checkpoint: Checkpoint,
        metadata: Json,
        new_versions: ChannelVersions,
    ) -> None:
        thread, name = self._thread, records.checkpoint_name(namespace, checkpoint["id"])
        parent = await self._parent(namespace, parent_id)
        if namespace:
            thread.ahead = max(thread.ahead, root_id := metadata.get("parents", {}).get("", ""))
            if metadata.get("source") == "input":
                self._entries[records.subgraph_name(root_id, namespace)] = {"namespace": namespace}
        base = Line(parent["start"], self._tree.along(parent["messages"])) if parent else None
        given = checkpoint["channel_values"]
        # A copy of a checkpoint becomes its sibling, and LangGraph then names no new versions.
        before = self._values.unpack(parent["checkpoint"])["channel_versions"] if parent else {}
        versions = checkpoint["channel_versions"]
        changed = {*new_versions, *(key for key in versions if versions[key] != before.get(key))}
        messages = _listed(given.get(self._key))
        is_whole = messages is not None and type(given[self._key]) is list
        if messages is None or (base and base.nodes and self._key not in changed):
            messages = [node.message for node in base.nodes] if base else []
        if parent_id and self._key in changed and self._key not in given:
            messages = await self._replayed(messages, namespace, parent_id)
        leads = not namespace and checkpoint["id"] > thread.ahead
        line = await self.record(namespace, messages, base, leads=leads)
        runs = thread.lines[namespace][1]

        values, shared = {}, {}
        for channel, value in given.items():
            if channel == self._key and is_whole:
                values[channel] = {"$messages": runs}
            elif channel not in changed and parent and channel in parent["shared"]:
                shared[channel] = parent["shared"][channel]
            else:
                packed = await self._packed(value, may_wait=channel == START)
                if channel == START or len(str(packed)) < _LARGE:
                    values[channel] = packed
                else:
                    shared[channel] = f"{name.removeprefix(records.PREFIX)}/{len(shared)}/"
                    self._entries[records.LARGE_VALUES + shared[channel]] = {"content": packed}
        others = {key: value for key, value in metadata.items() if key not in _OWN_METADATA}
        fields = {key: value for key, value in checkpoint.items() if key != "channel_values"}
        entry = {
            "namespace": namespace,
            "parent": parent_id,
            "checkpoint": self._values.pack(fields),
            "metadata": self._values.pack({k: metadata[k] for k in _OWN_METADATA if k in metadata}),
            "start": line.start,
            "messages": runs,
            "tip": self._tree.tip,
            "shared": shared,
            "channels": list(values),
            "content": [list(values.values()), self._values.pack(others)],
        }
        await self._add_queued()
        if parent_id:  # its step is over, so what isn't in the log by now never will be
            await self._settle(records.checkpoint_name(namespace, parent_id))
        self._add(name, entry, waits=START in values)
        await self.commit(root_tip=None if namespace else self._tree.tip)
        thread.note_checkpoint(name, entry)
        if not namespace and metadata.get("source") == "input":
            self._conversation.referrer.begin_run()

    async def put_writes(self) -> None:
        await self._add_queued()
        await self.commit(root_tip=None)

    async def commit(self, root_tip: int | None) -> None:
        thread, conversation = self._thread, self._conversation
        entries = conversation.unsaved | await self._with_references()
        tip = thread.root_tip if root_tip is None else root_tip
        if conversation.is_moving and self._tree.leads_to(tip, self._tree.tip):
            entries[MOVING] = None
        stored = {name: records.stored_form(name, entry) for name, entry in entries.items()}
        later = dict.fromkeys(self._waiting, range(self._tree.head + 1, sys.maxsize))
        version = await self._session.put_entries(
            stored, erasures=conversation.erasures, sources=later
        )
        if version is None:
            raise Stale
        conversation.version, conversation.unsaved = version, {}
        conversation.referrer.must_go_back = False
        conversation.is_moving &= MOVING not in entries
        thread.root_tip, thread.unlogged = tip, self._unlogged
        del thread.queued[: len(self._queued)]

    async def _with_references(self) -> dict[str, Json | None]:
        """This commit's entries, and the saved ones whose text a new message repeats."""
        referrer = self._conversation.referrer
        referrer.catch_up(self._tree)
        refer, entries = partial(referrer.referring, self._tree), dict(self._entries)
        for name, entry in entries.items():
            if entry and "content" in entry:
                content = refer(entry["content"], waits=name in self._waiting)
                entries[name] = {**entry, "content": content}
        if referrer.must_go_back:
            return {**await saved_copies(self._session, refer, referrer.namespaces), **entries}
        return entries

    async def _parent(self, namespace: str, id: str | None) -> Json | None:
        if id is None:
            return None
        if recent := self._thread.recent.get(records.checkpoint_name(namespace, id)):
            return recent
        found = await records.read(self._session, namespace, id)
        return found.entry if found else None

    async def _replayed(
        self, messages: list[BaseMessage], namespace: str, parent: str
    ) -> list[BaseMessage]:
        """The value of a `DeltaChannel`, which a checkpoint lacks, from its parent's writes."""
        name = records.checkpoint_name(namespace, parent)
        record = await records.read(self._session, namespace, parent)
        # An erasure may have taken those that were waiting.
        waiting = {n: e for n, e in self._unlogged.items() if name == records.checkpoint_of(n) != n}
        writes = waiting | (record.writes if record else {})
        for _, channel, packed in records.Record(name, {}, writes).ordered_writes():
            if channel == self._key:
                messages = _applied(messages, self._values.unpack(packed))
        return messages

    async def _packed(self, value: Any, *, may_wait: bool) -> Any:
        self._lookup.missing = []
        packed = self._values.pack(value)
        if may_wait or not self._lookup.missing:
            return packed
        await self._conversation.set_aside(self._lookup.missing)
        return self._values.pack(value)

    def _add(self, name: str, entry: Json, *, waits: bool) -> None:
        self._entries[name] = entry
        self._unlogged.pop(name, None)
        self._waiting.discard(name)
        if waits:
            self._waiting.add(name)
            keep_last(self._unlogged, name, entry, most=1_024)

    async def _add_queued(self) -> None:
        for writes in self._queued:
            self._conversation.referrer.namespaces.add(writes.namespace)
            for slot, numbered in _by_slot(writes).items():
                self._lookup.waits = False
                entry = {
                    "task": writes.task,
                    "path": writes.path,
                    "channels": [[index, channel] for index, channel, _ in numbered],
                    "content": [self._values.pack(value) for *_, value in numbered],
                }
                name = records.writes_name(writes.namespace, writes.checkpoint, writes.task, slot)
                self._add(name, entry, waits=self._lookup.waits)
            if self._is_stalled(writes):  # only what is in the log can be found and redacted
                await self._settle(records.checkpoint_name(writes.namespace, writes.checkpoint))

    def _is_stalled(self, writes: Writes) -> bool:
        """Whether no checkpoint will soon follow these writes, or one already has."""
        name = records.checkpoint_name(writes.namespace, writes.checkpoint)
        if any(channel in (ERROR, INTERRUPT) for channel, _ in writes.values):
            self._thread.stalled = name
        has_child = any(
            each["parent"] == writes.checkpoint for each in self._thread.recent.values()
        )
        return has_child or name == self._thread.stalled

    async def _settle(self, checkpoint: str) -> None:
        """Put references in place of the messages that wait in its input and in its writes."""

        async def settled(packed: Any) -> Any:
            return await self._packed(self._values.unpack(packed), may_wait=False)

        for name, entry in list(self._unlogged.items()):
            if name == checkpoint:
                values, others = entry["content"]
                at = entry["channels"].index(START)
                content = [[*values[:at], await settled(values[at]), *values[at + 1 :]], others]
            elif records.checkpoint_of(name) == checkpoint:
                content = [await settled(value) for value in entry["content"]]
            else:
                continue
            self._add(name, {**entry, "content": content}, waits=False)


def _by_slot(writes: Writes) -> dict[int, list[tuple[int, str, Any]]]:
    slots: dict[int, list[tuple[int, str, Any]]] = {}
    for index, (channel, value) in enumerate(writes.values):
        if special := WRITES_IDX_MAP.get(channel):
            slots[special] = [(special, channel, value)]
        else:
            slots.setdefault(0, []).append((index, channel, value))
    return slots


def _listed(value: Any) -> list[BaseMessage] | None:
    """A channel's messages, if that is all that it holds. A `DeltaChannel` wraps its snapshot."""
    value = getattr(value, "value", value) if isinstance(value, tuple) else value
    return value if isinstance(value, list) and _are_messages(value) else None


def _are_messages(values: Iterable[Any]) -> bool:
    return all(map(is_storable, {type(value): value for value in values}.values()))


def _applied(messages: list[BaseMessage], update: Any) -> list[BaseMessage]:
    """As LangGraph's reducers of messages would."""
    if isinstance(update, Overwrite):
        messages, update = [], update.value
    by_id = {message.id or at: message for at, message in enumerate(messages)}
    for at, message in enumerate(update if isinstance(update, list) else [update], len(messages)):
        if isinstance(message, RemoveMessage):
            by_id = {} if message.id == REMOVE_ALL_MESSAGES else by_id
            by_id.pop(message.id or "", None)
        elif is_storable(message):
            by_id[message.id or at] = message
    return list(by_id.values())
