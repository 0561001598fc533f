"""Codex's rollout files: the items of the Responses API, among events for its own screen.

A rollback becomes a branch. A sub-agent has its own file, and what another agent told it is a
user's message under that agent's name.
"""

from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation
from sessions.importing.response_items import read_item
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Role, text_of

TITLE = "a Codex transcript"

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context")
_OLD_HEADER = {"id", "timestamp", "instructions", "git", "cwd", "model", "model_provider"}
_SPEAKERS = {"user_message": "user", "agent_message": "assistant"}
_INJECTED = (
    *("<environment_context>", "<user_instructions>", "<turn_aborted>", "# AGENTS.md"),
    *("<skill>", "<user_shell_command>", "<subagent_notification>"),
)


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    is_line = record.get("type") in _KINDS and isinstance(record.get("payload"), dict)
    return is_line or record == {"record_type": "state"} or _is_old_header(record)


def read(source: Source) -> Iterator[Conversation]:
    lines: list[tuple[int, Json]] = []
    for line in source:
        # A fork repeats its source's header straight after its own.
        if _is_header(line) and not all(_is_header(each) for _, each in lines):
            yield _conversation(lines, source)
            lines = []
        lines.append((source.line, line))
    yield _conversation(lines, source)


def _is_old_header(line: Json) -> bool:
    """Early versions wrote this, and then bare items."""
    return {"id", "timestamp"} <= line.keys() <= _OLD_HEADER


def _is_header(line: Json) -> bool:
    return line.get("type") == "session_meta" or _is_old_header(line)


def _conversation(lines: list[tuple[int, Json]], source: Source) -> Conversation:
    first = lines[0][1]
    header = first.get("payload", first) if _is_header(first) else {}
    rollout = _Rollout(Conversation(header.get("id"), started=header.get("timestamp")))
    # Events repeat the messages, so they stand in only where a file has no such items.
    roles = {line.get("payload", line).get("role") for _, line in lines}
    for number, (source.line, line) in enumerate(lines):
        payload = line.get("payload", line)
        kind = payload.get("type") or line.get("type") or line.get("record_type")
        if kind in _SPEAKERS and _SPEAKERS[kind] not in roles and line["type"] == "event_msg":
            payload = {"type": "message", "role": _SPEAKERS[kind], "content": payload["message"]}
        if said := read_item(payload):
            id = f"{header.get('id')}:{number}"
            rollout.take(*said, id, line.get("timestamp"), payload.get("author"))
        elif kind == "thread_rolled_back":
            rollout.roll_back(payload["num_turns"])
        elif kind == "token_count" and (
            counts := (payload.get("info") or {}).get("last_token_usage")
        ):
            rollout.bill(counts)
        elif not _is_header(line):
            rollout.model = payload.get("model") if kind == "turn_context" else rollout.model
            source.pass_over("lines", kind)
    rollout.end_reply()
    return rollout.conversation


class _Rollout:
    """Gathers the items of each reply into one message."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation, self.model = conversation, None
        self._reply: list[Part] = []
        self._time: str | None = None
        self._last: str | None = None  # the id of the newest message
        self._before_turns: list[str | None] = []
        self._billed = 0  # entries

    def take(self, role: Role, said: list[Part], id: str, time: str | None, name: Any) -> None:
        if role == "assistant":
            if not self._reply:
                self._last, self._time = id, time
            self._reply += said
            return
        self.end_reply()
        # Codex also tells the model about its surroundings in the user's role.
        if role == "user" and not text_of(said).lstrip().startswith(_INJECTED):
            self._before_turns.append(self._last)
        self._last = id
        self.conversation.say(role, said, name=name, id=id, time=time)

    def end_reply(self) -> None:
        if reply := self._reply:
            self._reply, id = [], self._last
            self.conversation.say("assistant", reply, id=id, time=self._time, model=self.model)

    def roll_back(self, turns: int) -> None:
        self.end_reply()
        if turns and self._before_turns:
            self._last = self._before_turns[-turns:][0]
            del self._before_turns[-turns:]
            self.conversation.go_to(self._last)

    def bill(self, counts: Json) -> None:
        self.end_reply()
        new = self.conversation.entries[self._billed :]  # a count is often sent again
        kinds = ("input_tokens", "output_tokens", "cached_input_tokens")
        usage = parts.usage(*map(counts.get, kinds))
        if usage and any(entry.role == "assistant" for entry in new):
            self.conversation.bill(usage, within=len(new))
            self._billed = len(self.conversation.entries)
