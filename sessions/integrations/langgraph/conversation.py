"""Keeping a session's log in step with a graph's lists of messages."""

from contextvars import ContextVar
from datetime import datetime
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from sessions import Context, Json, MessageEvent, Session, parse_message
from sessions.integrations import count_resent
from sessions.integrations.langchain.messages import encode
from sessions.integrations.langgraph.referring import Referrer
from sessions.integrations.langgraph.tree import Node, Tree
from sessions.integrations.langgraph.values import Values

MOVING = "#langgraph/moving"  # an entry that is there while the saver's own rewinds are unrecorded
_IDS = "#langgraph/id/"  # each message's id is also an entry, so that it outlives a redaction
_MAX_ASKED = 16

# During an import, the time of the checkpoint that is being saved. LangGraph's calls take none.
WRITTEN_AT: ContextVar[datetime | None] = ContextVar("written_at", default=None)


class Line(NamedTuple):
    """A list of messages as nodes. `start` is the message that the thread's first one follows."""

    start: int
    nodes: list[Node]

    @property
    def end(self) -> int:
        return self.nodes[-1].seq if self.nodes else self.start


class Conversation:
    def __init__(self, session: Session, values: Values) -> None:
        self.session, self.tree, self._values = session, Tree(values), values
        self.version, self.erasures = "", -1  # as of the last read, or write of entries
        self.unsaved: dict[str, Json | None] = {}  # entries that go with the next write
        self.is_moving = False
        self.referrer = Referrer()
        self._asked: dict[int, Context] = {}  # by the message that the request ended with

    async def refresh(self) -> bool:
        """Catch up with the log. False if it had to be read anew, as after an erasure."""
        info, old = await self.session.info(), self.tree
        holds = info.erasures == self.erasures and (
            info.version == self.version or await self.session.still_holds(self.version)
        )
        holds = holds and info.seq >= old.head
        if not holds:
            self.tree, self.erasures, self.unsaved, self._asked = Tree(self._values), -1, {}, {}
        if info.seq > self.tree.head:
            await self._read_events()
        self.version, self.erasures = info.version, info.erasures
        for seq, node in () if holds else old.nodes.items():
            if not node.is_erased and seq in self.tree.nodes and self.tree.nodes[seq].is_erased:
                self.referrer.note_erased(seq, node.texts)
                self.tree.note_former(seq, node.message)
        return holds

    def note_request(self, seq: int, context: Context) -> None:
        """It is recorded with the reply that comes after that message."""
        self._asked = dict([*self._asked.items(), (seq, context)][-_MAX_ASKED:])

    async def record(self, messages: list[BaseMessage], base: Line, *, leads: bool) -> Line:
        """Store what differs from `base`, the list's last known value.

        If it `leads`, the session's branch then ends with it. Otherwise the branch stays where it
        was, unless the list continues it.
        """
        home = self.tree.tip
        nodes, at = await self._unchanged(messages, base)
        if nodes:
            nodes += await self._resent(messages[len(nodes) :], is_at_tip=at == home)
        for message in messages[len(nodes) :]:
            nodes.append(await self._node_after(at, message))
            at = nodes[-1].seq
        if leads:
            await self._move_to(self.tree.past_foreign(at))
        else:
            await self._move_to(at if self.tree.leads_to(home, at) else home)
        return Line(base.start, nodes)

    async def set_aside(self, messages: list[BaseMessage]) -> None:
        """Store those that the log lacks, off the session's branch."""
        home = at = self.tree.tip
        for message in messages:
            if not self.tree.alike(message):
                at = (await self._node_after(at, message)).seq
        await self._move_to(home)

    async def _resent(self, new: list[BaseMessage], *, is_at_tip: bool) -> list[Node]:
        """History that a client sends again is in the state twice, and on the branch only once."""
        turns = [at for at in range(2, len(new)) if new[at].type == "human" != new[at - 1].type]
        if not (turns and new[0].id):
            return []
        nodes: list[Node] = []
        for message in new[: turns[-1]]:  # an earlier call may have set them aside
            if not (node := self.tree.next_after(nodes[-1].seq if nodes else 0, message)):
                break
            nodes.append(node)
        if len(nodes) in turns or not is_at_tip:
            return nodes if len(nodes) in turns else []
        given = [parse_message(encode(each)[0], format="openai") for each in new[: turns[-1] + 1]]
        count, nodes = await count_resent(self.session, given), []
        said = {(n.message.type, not n.is_erased and n.message.text): n for n in self.tree.branch()}
        for message in new[:count] if count in turns else ():
            original = said.get((message.type, message.text)) or said.get((message.type, False))
            nodes.append(await self._node_after(nodes[-1].seq if nodes else 0, message, original))
        return nodes

    async def _unchanged(self, messages: list[BaseMessage], base: Line) -> tuple[list[Node], int]:
        """The nodes of the first messages, and the seq that the next one must follow."""
        known = base.nodes
        same = _matching(known, messages)
        if same == len(known):
            return list(known), base.end
        nodes = known[:same]
        if all(isinstance(node.message, SystemMessage) for node in nodes):
            # A graph may drop its oldest messages, and put one summary first. The log keeps them.
            for first in range(same, min(same + 2, len(messages))):
                later = range(first + 1, len(known))
                if kept := next((n for n in later if known[n].matches(messages[first])), None):
                    nodes += [await self._node_after(0, each) for each in messages[same:first]]
                    end = kept + _matching(known[kept:], messages[first:])
                    at = known[end].before if end < len(known) else base.end
                    return nodes + known[kept:end], at
        is_edit = same or (messages and messages[0].id == known[0].message.id)
        return nodes, known[same].before if is_edit else base.start

    async def _node_after(
        self, seq: int, message: BaseMessage, original: Node | None = None
    ) -> Node:
        tree = self.tree
        if node := tree.next_after(seq, message):
            return node
        twins = [original] if original else tree.alike(message)
        # It has moved, so the log needs a copy, which is erased with the original.
        sources = [twin.seq for twin in twins[:1] if message.id or twin.is_erased or original]
        payload, metadata = tree.stored_form(message)
        after = tree.past_foreign(seq)
        if after != tree.tip:
            await self._begin_moving()
        stored = await self.session.append(
            payload,
            metadata=metadata,
            created_at=WRITTEN_AT.get(),
            expect=tree.head,
            after=None if after == tree.tip else tree.newest_event[after],
            sources=sources or (),
            usage={} if tree.has_id(message.id) else None,  # an edit or a move cost no request
            context=self._asked.pop(seq, None) if isinstance(message, AIMessage) else None,
        )
        self.unsaved[f"{_IDS}{stored}"] = {"id": message.id}
        if stored == tree.head + 1 and not sources:
            tree.add_appended(message, parse_message(payload, format="openai"))
        else:
            await self._read_events()
        return tree.nodes[stored]

    async def _move_to(self, seq: int) -> None:
        if seq != self.tree.tip:
            await self._begin_moving()
            await self.session.rewind(self.tree.newest_event[seq], expect=self.tree.head)
            await self._read_events()

    async def _begin_moving(self) -> None:
        """So that no reader, and no restart, takes our rewind for one that the application made."""
        if not self.is_moving:
            await self.session.put_entries({MOVING: {}})
            self.is_moving = True

    async def _read_events(self) -> None:
        events = await self.session.events(after=self.tree.head)
        ids = {}
        if any(isinstance(event, MessageEvent) and event.message.erased for event in events):
            entries = await self.session.entries(_IDS) | self.unsaved
            named = ((name.removeprefix(_IDS), entry) for name, entry in entries.items())
            ids = {int(seq): entry["id"] for seq, entry in named if entry and seq.isdigit()}
        self.tree.add_events(events, ids)


def _matching(nodes: list[Node], messages: list[BaseMessage]) -> int:
    """How many of the first messages are those of the nodes."""
    for at, (node, message) in enumerate(zip(nodes, messages, strict=False)):
        if not (node.message is message or node.matches(message)):
            return at
    return min(len(nodes), len(messages))
