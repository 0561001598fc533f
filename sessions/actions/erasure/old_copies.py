"""Copies that the adapters of release 0.1 made of one message inside another, or in the state.

They recorded no sources. The adapters now name theirs, or keep no copy.
"""

from collections import defaultdict
from collections.abc import Iterator

from sessions.log import rows
from sessions.log.branches import Span
from sessions.log.rows import Row
from sessions.messages.message import Message
from sessions.messages.parts import ADK_EVENT, PYDANTIC_AI, Json
from sessions.storage.erasure_statements import Relation

_WAITING, _WAITING_BY_BRANCH = "deferred_tool_requests", "branch_deferred_tool_requests"


class OldCopies:
    """Reads one session's own events, in order."""

    def __init__(self) -> None:
        self._seqs_of_call: defaultdict[str, list[int]] = defaultdict(list)

    def in_message(self, message: Message) -> Iterator[tuple[Relation, list[Span] | None]]:
        """The events that it copies. None stands for a call that the session's own events lack."""
        for call in message.calls:
            self._seqs_of_call[call.id].append(message.seq)
        for id in _waiting_calls(_records_in(message.raw)):
            yield Relation.WAITING_CALL, self._spans_of(id)
        event = {} if "sources" in message.extra else _object(message.raw, ADK_EVENT)
        actions = _object(event, "actions")
        restores = any(value is not None for value in _object(actions, "state_delta").values())
        if "compaction" in actions or ("rewind_before_invocation_id" in actions and restores):
            yield Relation.TEXT, [(1, message.seq - 1)]
        for part in _objects(_object(event, "content"), "parts"):
            if confirmed := _object(part, "function_call", "args", "originalFunctionCall"):
                yield Relation.TEXT, self._spans_of(str(confirmed.get("id")))

    def in_state(self, row: Row) -> Iterator[tuple[Relation, list[Span] | None]]:
        for id in _waiting_calls(_records_in(rows.fields(row))):
            yield Relation.WAITING_CALL, self._spans_of(id)

    def _spans_of(self, call_id: str) -> list[Span] | None:
        return [(seq, seq) for seq in self._seqs_of_call[call_id]] or None


def drop_waiting_calls(body: Json) -> bool:
    """From a message's payload, a state change or a state. Whether it held any."""
    records = [record for record in _records_in(body) if _waiting_calls([record])]
    for record in records:
        record.pop(_WAITING, None)
        record.pop(_WAITING_BY_BRANCH, None)
    return bool(records)


def _records_in(body: Json) -> list[Json]:
    """Pydantic AI's records of a conversation."""
    places = [PYDANTIC_AI, "record"], [PYDANTIC_AI], ["values", PYDANTIC_AI], ["whole", PYDANTIC_AI]
    return [_object(body, *path) for path in places]


def _waiting_calls(records: list[Json]) -> set[str]:
    ids = set()
    for record in records:
        for requests in (record.get(_WAITING), *_object(record, _WAITING_BY_BRANCH).values()):
            calls = [*_objects(requests, "calls"), *_objects(requests, "approvals")]
            ids |= {str(call.get("tool_call_id")) for call in calls}
    return ids


# An application may have stored anything under these keys.
def _object(value: object, *path: str) -> Json:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _objects(value: object, key: str) -> list[Json]:
    found = _object(value).get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
