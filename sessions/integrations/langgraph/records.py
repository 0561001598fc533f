"""Checkpoints and their pending writes, as a session's entries.

A checkpoint's entry is named `#langgraph/c/<namespace>/<id>`, and those of its writes begin with
that, so one read from the end gives the newest checkpoint with its writes.
"""

from collections.abc import AsyncIterator, Iterator
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from langgraph.checkpoint.base import writes_sort_key

from sessions import Json, Session

PREFIX = "#langgraph/"
LARGE_VALUES = "#langgraph/value/"  # a value that later checkpoints share while it is unchanged
_CHECKPOINTS = "#langgraph/c/"
_SUBGRAPHS = "#langgraph/subgraph/"  # each run of one, by the checkpoint of the root that began it
_JOINT = "!"  # it sorts before every character of a quoted id
_FIRST_PAGE, _LARGEST_PAGE = 4, 512

# Keys would be much of a stored entry, so it lists the values in these orders.
_OF_WRITES = "task", "path", "channels"
_OF_CHECKPOINT = "namespace", "parent", "start", "messages", "tip", "shared", "channels"
_USUAL_FIELDS = "v", "ts", "channel_versions", "versions_seen", "updated_channels"
_USUAL_METADATA = "source", "step", "parents"


class Record(NamedTuple):
    """A checkpoint as it is stored."""

    name: str
    entry: Json
    writes: dict[str, Json]  # by name

    @property
    def id(self) -> str:
        return str(self.entry["checkpoint"]["id"])

    @property
    def namespace(self) -> str:
        return str(self.entry["namespace"])

    @property
    def parent(self) -> str | None:
        return self.entry.get("parent")

    @property
    def delta_channels(self) -> set[str]:
        """Those whose values must be replayed from its ancestors' writes."""
        return set(self.entry["metadata"].get("counters_since_delta_snapshot") or ())

    @property
    def large_values(self) -> set[str]:
        return {LARGE_VALUES + name for name in self.entry["shared"].values()}

    def holds(self, channel: str) -> bool:
        return channel in self.entry["channels"] or channel in self.entry["shared"]

    def ordered_writes(self) -> Iterator[tuple[str, str, Any]]:
        """Each one's task, channel and packed value, in the order that LangGraph applies them."""
        found = [
            (writes_sort_key(entry["path"], entry["task"], index), channel, value)
            for entry in self.writes.values()
            for (index, channel), value in zip(entry["channels"], entry["content"], strict=True)
        ]
        for (_, task, _), channel, value in sorted(found, key=lambda write: write[0]):
            yield task, channel, value


def checkpoint_name(namespace: str, id: str) -> str:
    return _prefix(namespace) + quote(id, safe="")


def writes_name(namespace: str, id: str, task: str, slot: int) -> str:
    """A task's ordinary writes share slot 0. Errors, interrupts and answers each have their own."""
    return _JOINT.join((checkpoint_name(namespace, id), _short(task), str(slot)))


def subgraph_name(root_id: str, namespace: str) -> str:
    return f"{_SUBGRAPHS}{quote(root_id, safe='')}{_JOINT}{_short(namespace)}"


def checkpoint_of(name: str) -> str:
    return name.partition(_JOINT)[0]


def stored_form(name: str, entry: Json | None) -> Json | None:
    if entry is None or not name.startswith(_CHECKPOINTS):
        return entry
    if _JOINT in name:
        row = [entry[key] for key in _OF_WRITES]
    else:
        fields = {key: value for key, value in entry["checkpoint"].items() if key != "id"}
        row = [_listed(fields, _USUAL_FIELDS), _listed(entry["metadata"], _USUAL_METADATA)]
        row += [entry[key] for key in _OF_CHECKPOINT]
    return {"row": row, "content": entry["content"]}


async def newest_first(
    session: Session, namespace: str | None, through: str | None = None
) -> AsyncIterator[Record]:
    """One namespace's checkpoints from that id back, or each namespace's in turn."""
    writes: dict[str, Json] = {}
    async for name, entry in entries_of(session, namespace, through):
        if _JOINT in name:
            writes[name] = entry
        else:  # writes can be saved before their checkpoint, or without it
            yield Record(name, entry, {n: w for n, w in writes.items() if checkpoint_of(n) == name})
            writes = {}


async def entries_of(
    session: Session, namespace: str | None, through: str | None = None
) -> AsyncIterator[tuple[str, Json]]:
    """The same by name, each checkpoint after its writes."""
    prefix = _CHECKPOINTS if namespace is None else _prefix(namespace)
    before = None
    if through and namespace is not None:
        before = checkpoint_name(namespace, through) + chr(ord(_JOINT) + 1)
    async for name, stored in _paged(session, prefix, before):
        yield name, _from_stored(name, stored)


async def read(session: Session, namespace: str, id: str) -> Record | None:
    name = checkpoint_name(namespace, id)
    stored = await session.entries(name, before=name + chr(ord(_JOINT) + 1))
    found = {each: _from_stored(each, entry) for each, entry in stored.items()}
    entry = found.pop(name, None)
    return None if entry is None else Record(name, entry, found)


async def subgraphs_since(session: Session, root_id: str) -> set[str]:
    """The namespaces of those that began from that checkpoint of the root on."""
    found, first = set(), _SUBGRAPHS + quote(root_id, safe="")
    async for name, entry in _paged(session, _SUBGRAPHS, None):
        if name < first:
            break
        found.add(entry["namespace"])
    return found


async def ancestors(session: Session, record: Record) -> AsyncIterator[Record]:
    """Its parent, then that one's, and so on. They are mostly adjacent, so read in pages."""
    seen = {record.id}
    while (parent := record.parent) and parent not in seen:
        async for each in newest_first(session, record.namespace, parent):
            if each.id == record.parent and each.id not in seen:
                seen.add(each.id)
                yield (record := each)
        seen.add(parent)


async def _paged(
    session: Session, prefix: str, before: str | None
) -> AsyncIterator[tuple[str, Json]]:
    size = _FIRST_PAGE
    while True:
        page = await session.entries(prefix, before=before, limit=size)
        for each in page.items():
            yield each
        if len(page) < size:
            return
        before, size = min(page), min(4 * size, _LARGEST_PAGE)


def _from_stored(name: str, stored: Json) -> Json:
    return _from_row(name, stored["row"]) | {"content": stored["content"]}


def _from_row(name: str, row: list[Any]) -> Json:
    if _JOINT in name:
        return _named(row, _OF_WRITES)
    fields, metadata, *rest = row
    return _named(rest, _OF_CHECKPOINT) | {
        "checkpoint": _named(fields, _USUAL_FIELDS) | {"id": unquote(name.rpartition("/")[2])},
        "metadata": _named(metadata, _USUAL_METADATA),
    }


def _listed(values: Json, keys: tuple[str, ...]) -> list[Any] | Json:
    return [values[key] for key in keys] if values.keys() == set(keys) else values


def _named(values: list[Any] | Json, keys: tuple[str, ...]) -> Json:
    return dict(zip(keys, values, strict=True)) if isinstance(values, list) else values


def _prefix(namespace: str) -> str:
    return f"{_CHECKPOINTS}{namespace and _short(namespace)}/"


def _short(name: str) -> str:
    return sha256(ascii(name).encode()).hexdigest()[:20]
