"""Keeping messages' text out of a thread's entries, so that erasure never has to read them.

An entry refers to the messages that are in the log when it is saved. Text also flows the other way,
as when a node makes a message of a question or a draft in the state. The entries that it came
through are then saved again.
"""

from collections import ChainMap
from collections.abc import Callable
from typing import Any

from sessions import Json, Session
from sessions.integrations.langgraph import records
from sessions.integrations.langgraph.copies import Copies, Literals
from sessions.integrations.langgraph.tree import Tree

Refer = Callable[[Any], Any]


class Referrer:
    """For one thread. It remembers the text that the last two runs' entries hold as it stands."""

    def __init__(self) -> None:
        self.resumed: dict[str, Any] = {}  # the values of checkpoints that were read, by namespace
        self.must_go_back = False  # since a message repeats what saved entries hold
        self.namespaces: set[str] = set()  # of this run's writes, which may precede a checkpoint
        self._literal: Literals = {}
        self._erased: Copies | None = None  # a run under way may still hold their text
        self._head = 0

    def begin_run(self) -> None:
        self._literal = {each: False for each, is_recent in self._literal.items() if is_recent}
        self._erased, self.namespaces = None, set()

    def note_erased(self, seq: int, texts: tuple[str, ...]) -> None:
        self._erased = self._erased or Copies()
        self._erased.add(seq, texts)
        self.must_go_back = True

    def catch_up(self, tree: Tree) -> None:
        """Compare the messages that are new, and the checkpoints that were read."""
        seqs = range(self._head + 1, tree.head + 1) if self._literal else ()
        if new := [(seq, tree.texts(seq)) for seq in seqs if seq in tree.nodes]:
            copies = Copies(new)
            for each in [each for each in self._literal if copies.referring(each, {}) != each]:
                del self._literal[each]
                self.must_go_back = True
        self._head, read, self.resumed = tree.head, [*self.resumed.values()], {}
        self.must_go_back |= self.referring(tree, read) != read

    def referring(self, tree: Tree, packed: Any, *, waits: bool = False) -> Any:
        """What `waits` for its messages to be logged is saved again anyway."""
        if self._erased:
            packed = self._erased.referring(packed, {})
        literal = ChainMap({}, self._literal) if waits else self._literal
        return tree.copies.referring(packed, literal)


async def saved_copies(session: Session, refer: Refer, namespaces: set[str]) -> dict[str, Json]:
    """The last run's entries that hold a copy, and those before them that do, with references."""
    changed: dict[str, Json] = {}
    oldest = await _go_back(session, "", refer, changed)
    for namespace in (namespaces - {""}) | await records.subgraphs_since(session, oldest):
        await _go_back(session, namespace, refer, changed)
    return changed


async def _go_back(session: Session, namespace: str, refer: Refer, changed: dict[str, Json]) -> str:
    """Returns the id of the oldest checkpoint that it read."""
    id, is_past_input, has_copy, read = "", False, False, set[str]()
    async for name, entry in records.entries_of(session, namespace):
        record = records.Record(name, entry, {}) if records.checkpoint_of(name) == name else None
        entries, large_values = {name: entry}, record.large_values if record else set()
        for each in large_values - read:
            entries |= await session.entries(each)
        read |= large_values
        for each, found in entries.items():
            if (content := refer(found["content"])) != found["content"]:
                changed[each] = {**found, "content": content}
        has_copy |= any(each in changed for each in (name, *large_values))
        if record:
            if is_past_input and not has_copy:
                return record.id
            is_past_input |= entry["metadata"].get("source") == "input"
            id, has_copy = record.id, False
    return id
