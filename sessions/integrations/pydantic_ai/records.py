"""A conversation's record, read from the end of its log.

A save puts the record in its last message, so that one commit holds both. A save that adds no
message, such as a branch, is a rewind and then a change of state that holds the record.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import TypeAdapter
from pydantic_ai.conversation_store import ConversationRecord

from sessions import Event, Json, Message, MessageEvent, Rewind, Session, SessionInfo, StateChange
from sessions.integrations.pydantic_ai import deferred
from sessions.integrations.pydantic_ai.encoding import NATIVE, without_zeros

# Where the session's metadata holds the record's details.
DETAILS = {"title": "title", "metadata": NATIVE}

_RECORD = TypeAdapter(ConversationRecord)
_KEPT_ELSEWHERE = {"conversation_id", "head_id", "scope", "revision", *DETAILS}
_WAITING, _WAITING_BY_BRANCH = "deferred_tool_requests", "branch_deferred_tool_requests"
_LOOK_BACK = 64  # messages searched for a record, when the newest has none


class Address(NamedTuple):
    """A session and a seq in it. As a string, it is an entry's id or a record's revision.

    `stamp` tells a session from an earlier one of the same id. A revision also names the count of
    erasures, so that a copy which was loaded before one can't be saved.
    """

    stamp: str
    seq: int
    conversation_id: str
    erasures: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        """A malformed string gives an address that no session has, so that looking it up fails."""
        if not (found := re.fullmatch(r"(\w*):(\d+)(?:/(\d+))?:(.*)", text, re.DOTALL)):
            return cls("", 0, "none")
        return cls(found[1], int(found[2]), found[4], int(found[3] or 0))

    def at(self, seq: int) -> str:
        return f"{self.stamp}:{seq}:{self.conversation_id}"

    def revision(self, seq: int) -> str:
        erasures = f"/{self.erasures}" if self.erasures else ""
        return f"{self.stamp}:{seq}{erasures}:{self.conversation_id}"

    def entry(self, seq: int) -> str | None:
        return self.at(seq) if seq else None


def start_of(info: SessionInfo) -> Address:
    return Address(f"{round(info.created_at.timestamp() * 1e6):x}", 0, info.id, info.erasures)


async def dump(
    session: Session, record: ConversationRecord, head: int, new: Sequence[Json] = ()
) -> Json:
    """The record as it is stored. The `new` payloads are about to follow the message `head`."""
    dumped: Json = _RECORD.dump_python(record, mode="json", exclude=_KEPT_ELSEWHERE)
    dumped["usage"] = without_zeros(dumped["usage"])
    if dumped[_WAITING]:
        dumped[_WAITING] = await deferred.put_away(session, dumped[_WAITING], head, new)
    dumped[_WAITING_BY_BRANCH] = {
        tip: await deferred.put_away(session, requests, Address.parse(tip).seq)
        for tip, requests in dumped[_WAITING_BY_BRANCH].items()
    }
    return {key: value for key, value in dumped.items() if value}


async def read(session: Session, info: SessionInfo) -> ConversationRecord | None:
    """None while the session holds nothing."""
    if (event := await _last_change(session, info.seq)) is None:
        return None
    saved: Json | None = None
    head = event.seq
    if isinstance(event, Message):
        saved = event.payload.get(NATIVE, {}).get("record")
    elif isinstance(event, StateChange):
        saved = event.values[NATIVE]
    if saved is None or not isinstance(event, Message):
        newest = (await session.history(limit=_LOOK_BACK, at=event.seq))[::-1]
        head = newest[0].seq if newest else 0
        if saved is None:  # the session itself was rewound or appended to
            records = [message.payload.get(NATIVE, {}).get("record") for message in newest]
            saved = next(filter(None, records), {}) | {"updated_at": event.created_at}
            if not (records and records[0]):
                is_erased = newest and newest[0].erased
                saved[_WAITING] = deferred.recovered(newest) if is_erased else None
    if saved.get(_WAITING):
        saved[_WAITING] = await deferred.fetched(session, saved[_WAITING], head)
    saved[_WAITING_BY_BRANCH] = {
        tip: requests
        for tip, recorded in saved.get(_WAITING_BY_BRANCH, {}).items()
        if (requests := await deferred.fetched(session, recorded, Address.parse(tip).seq))
    }
    start = start_of(info)
    return _RECORD.validate_python(
        {
            **saved,
            **{name: info.metadata.get(key) for name, key in DETAILS.items()},
            "conversation_id": info.id,
            "head_id": start.entry(head),
            "scope": info.user_id,
            "revision": start.revision(event.seq),
        }
    )


async def _last_change(session: Session, tip: int) -> Message | Event | None:
    """The newest event that changed the conversation. A checkpoint or a label doesn't."""
    newest = await session.history(limit=1, at=tip)
    if newest and newest[0].seq == tip:
        return newest[0]
    for seq in range(tip, 0, -1):
        [event] = await session.events(after=seq - 1, limit=1)
        if isinstance(event, MessageEvent):
            return event.message
        if isinstance(event, Rewind) or (isinstance(event, StateChange) and NATIVE in event.values):
            return event
    return None
