"""One thread as this process knows it, and whose turn it is to use that."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from sessions import Context, InvalidArgument, Json
from sessions.integrations.langchain.places import Place
from sessions.integrations.langgraph.conversation import Conversation, Line
from sessions.integrations.langgraph.tree import Node, Tree, runs_of

MAX_CHARACTERS, MAX_THREADS = 64 * 2**20, 1_024  # in one saver's cache

blocked_loop: ContextVar[object] = ContextVar("blocked_loop", default=None)  # by this sync call


class Writes(NamedTuple):
    """One call of `put_writes`."""

    namespace: str
    checkpoint: str
    task: str
    path: str
    values: Sequence[tuple[str, Any]]


class Thread:
    """All of this can be read again from the session, but for what concerns a run under way."""

    def __init__(self) -> None:
        self.conversation: Conversation | None = None
        self.weight = 0
        self.was_cleared = False  # since the last run began, which must therefore fail
        self.queued: list[Writes] = []  # whoever has the next turn saves them all
        self.recent: dict[str, Json] = {}  # checkpoints' entries, by name
        self.unlogged: dict[str, Json] = {}  # entries that hold a message which the log lacks
        self.stalled = ""  # the newest checkpoint with an interrupt or an error
        self.lines: dict[str, tuple[int, list[list[int]]]] = {}  # each namespace's last messages
        self.root_tip = 0  # the session's last message at the newest checkpoint of the root graph
        self.ahead = ""  # saves of the root graph lag behind a node or subgraph that is this far
        self.requests: dict[str, Context] = {}  # each namespace's last, in case it is refused
        self._mutex, self._loops = Lock(), list[object]()
        self._last: Future[None] = Future()
        self._last.set_result(None)

    def forget(self) -> None:
        self.recent, self.unlogged = {}, {}

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """A lock that works across event loops, since a sync node calls in from another one."""
        loop, own = asyncio.get_running_loop(), Future[None]()
        with self._mutex:
            if blocked_loop.get() in self._loops:
                raise InvalidArgument(
                    "A sync call would block the event loop on which this thread is being saved. "
                    "Use the async one, such as aget_state() or acontext()."
                )
            previous, self._last = self._last, own
            self._loops.append(loop)
        try:
            if not previous.done():
                await asyncio.shield(asyncio.wrap_future(previous))
            yield
        finally:
            self._loops.remove(loop)
            previous.add_done_callback(lambda _: own.set_result(None))

    def note_checkpoint(self, name: str, entry: Json) -> None:
        """With what a child of it needs, and none of its content."""
        needed = "parent", "checkpoint", "start", "messages", "shared"
        keep_last(self.recent, name, {key: entry[key] for key in needed})

    def line(self, tree: Tree, namespace: str) -> Line | None:
        start, runs = self.lines.get(namespace, (0, None))
        return None if runs is None else Line(start, tree.along(runs))


class Threads:
    """The threads that were used last, within a bound on their size."""

    def __init__(self) -> None:
        self._threads: OrderedDict[Place, Thread] = OrderedDict()
        self._mutex, self._weight = Lock(), 0

    def get(self, place: Place) -> Thread:
        with self._mutex:
            thread = self._threads.get(place) or self._threads.setdefault(place, Thread())
            self._threads.move_to_end(place)
            weight = thread.conversation.tree.size if thread.conversation else 0
            self._weight, thread.weight = self._weight + weight - thread.weight, weight
            while len(self._threads) > (1 if self._weight > MAX_CHARACTERS else MAX_THREADS):
                self._weight -= self._threads.popitem(last=False)[1].weight
            return thread

    def drop(self, namespace: str | None, id: str) -> None:
        with self._mutex:
            for place in [each for each in self._threads if each[:2] == (namespace, id)]:
                self._weight -= self._threads.pop(place).weight


class Lookup:
    """Turns messages into references and back, and notes those that the log lacks."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self.texts = tree, tree.texts
        self.missing: list[BaseMessage] = []
        self.waits = False  # for one of those, or for one that is written as a dict

    def refer(self, messages: list[BaseMessage]) -> list[list[int]] | None:
        path: list[Node] = []
        for message in messages:
            if not (alike := self._tree.alike(message)):
                self.missing.append(message)
                self.waits = True
                return None
            path.append(alike[0])
        return runs_of(path)

    def refer_to_content(self, id: str, content: Any) -> list[list[int]] | None:
        node = self._tree.with_content(id, content)
        self.waits |= node is None
        return runs_of([node]) if node else None

    def resolve(self, runs: list[list[int]]) -> list[BaseMessage]:
        return [node.copy() for node in self._tree.along(runs)]


def keep_last(recent: dict[str, Any], name: str, value: Any, most: int = 32) -> None:
    recent.pop(name, None)
    recent[name] = value
    if len(recent) > most:
        del recent[next(oldest for oldest in recent if oldest)]  # never the root's
