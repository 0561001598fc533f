"""Claude Code's transcripts, and what it prints as stream-json.

Each block of a reply has a line of its own, and so has each tool's result. Their parents follow
the order in which tools finished, so only a prompt can begin a branch.

A sub-agent's thread becomes the session `ID-agent-NAME`, whose metadata has `sub_agent_of`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sessions.importing.conversation import Conversation
from sessions.importing.source import Source
from sessions.messages.parts import Json

TITLE = "a Claude Code transcript"

_MARKS = ("uuid", "sessionId", "session_id", "parentUuid")
_TITLES = ("customTitle", "aiTitle", "summary")  # the best first
_KEYS = {
    "text": ("text",),
    "tool_use": ("id", "name", "input"),
    "tool_result": ("tool_use_id", "content", "is_error"),
}


@dataclass
class _Turn:
    """The lines of one message."""

    id: str
    parent: str | None
    line: int
    first: Json
    blocks: list[Json] = field(default_factory=list)
    usage: Json | None = None


@dataclass(eq=False)
class _Thread:
    sub_agent: str | None
    session_id: str | None = None
    turns: list[_Turn] = field(default_factory=list)
    replies: dict[str, _Turn] = field(default_factory=dict)  # by the API's id
    has_links: bool = False

    @property
    def last_id(self) -> str | None:
        return self.turns[-1].id if self.turns else None


def recognises(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and record.get("type") in ("user", "assistant")
        and isinstance(record.get("message"), dict)
        and not record.keys().isdisjoint(_MARKS)
    )


def read(source: Source) -> Iterator[Conversation]:
    threads: dict[tuple[str | None, str | None], _Thread] = {}
    places: dict[str, tuple[_Thread, str | None]] = {}  # by a line's uuid: its thread and turn
    titles: Json = {}
    for line in source:
        if _is_damaged(line):
            source.pass_over("damaged lines")
            continue
        titles |= {key: line[key] for key in _TITLES if isinstance(line.get(key), str)}
        id, is_message = line.get("uuid"), recognises(line)
        if id in places:
            source.pass_over("repeated lines")
            continue
        # A compaction starts a new chain, and names the old one as its logical parent.
        place = places.get(line.get("parentUuid") or line.get("logicalParentUuid") or "")
        if not (is_message or id):
            source.pass_over("lines", line.get("type"))
            continue
        thread = _thread_of(line, place[0] if place else None, threads)
        thread.session_id = line.get("sessionId") or line.get("session_id") or thread.session_id
        parent = place[1] if place and place[0] is thread else thread.last_id
        if thread.has_links and line.get("parentUuid", "") is None and _is_prompt(line):
            parent = None  # the first prompt was edited
        thread.has_links |= place is not None
        if not is_message:
            source.pass_over("lines", line.get("type"))
        elif line.get("isCompactSummary") or line.get("isApiErrorMessage"):
            source.pass_over("summaries and errors that Claude Code wrote")
        else:
            parent = _take(thread, line, parent, source.line).id
        if id:
            places[id] = thread, parent
    title = next(filter(None, map(titles.get, _TITLES)), None)
    for thread in sorted(threads.values(), key=lambda each: each.sub_agent is not None):
        if thread.turns:
            yield _conversation(thread, None if thread.sub_agent else title, source)


def _is_damaged(line: Any) -> bool:
    if not recognises(line):
        return not isinstance(line, dict)
    content = line["message"].get("content")
    if isinstance(content, list):
        return not all(isinstance(block, dict) and "type" in block for block in content)
    return not isinstance(content, str)


def _thread_of(
    line: Json, parents: _Thread | None, threads: dict[tuple[str | None, str | None], _Thread]
) -> _Thread:
    is_aside = bool(line.get("isSidechain") or line.get("parent_tool_use_id"))
    if parents and is_aside == (parents.sub_agent is not None):
        return parents
    agent = line.get("agentId") or line.get("parent_tool_use_id") or line.get("uuid", "")[:8]
    key = line.get("sessionId") or line.get("session_id"), f"agent-{agent}" if is_aside else None
    return threads.setdefault(key, _Thread(key[1]))


def _blocks(line: Json) -> list[Json]:
    content = line["message"]["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [
        {key: block[key] for key in ("type", *_KEYS.get(block["type"], block)) if key in block}
        for block in blocks
    ]


def _is_prompt(line: Json) -> bool:
    if not (recognises(line) and line["type"] == "user") or line.get("isCompactSummary"):
        return False
    return all(block["type"] != "tool_result" for block in _blocks(line))


def _take(thread: _Thread, line: Json, parent: str | None, number: int) -> _Turn:
    message = line["message"]
    reply_id = message.get("id") if line["type"] == "assistant" else None
    if (turn := thread.replies.get(reply_id or "")) is None:
        id = line.get("uuid") or f"{thread.session_id}:{len(thread.turns)}"
        turn = _Turn(id, parent if _is_prompt(line) else thread.last_id, number, line)
        thread.turns.append(turn)
        if reply_id:
            thread.replies[reply_id] = turn
    turn.blocks += _blocks(line)
    turn.usage = message.get("usage") or turn.usage  # each line has the count so far
    return turn


def _conversation(thread: _Thread, title: str | None, source: Source) -> Conversation:
    conversation = Conversation(thread.session_id, title, "anthropic", thread=thread.sub_agent)
    for turn in thread.turns:
        source.line = turn.line
        conversation.go_to(turn.parent)
        conversation.add(
            [{"role": turn.first["type"], "content": turn.blocks}],
            id=turn.id,
            time=turn.first.get("timestamp"),
            usage=turn.usage,
            model=turn.first["message"].get("model"),
        )
    return conversation
