"""Tool calls that wait for an approval or a result.

Their arguments belong to the response that made the calls, so that is where they are kept, and
redacting it erases them. A conversation's record holds only a token that names them there.
"""

from collections.abc import Sequence
from uuid import uuid4

from sessions import Json, Message, Session
from sessions.integrations.pydantic_ai.encoding import NATIVE

_PREFIX = f"{NATIVE}_deferred_"  # begins a token, a key of the response's own fields or metadata
_PAGE = 16  # messages


async def put_away(session: Session, requests: Json, head: int, new: Sequence[Json] = ()) -> Json:
    """What the record holds for these requests. The `new` payloads are about to follow `head`."""
    token = _PREFIX + uuid4().hex
    if unsaved := [payload for payload in new if payload.get("tool_calls")]:
        if not _made_any(unsaved[-1], requests):
            return requests
        unsaved[-1][NATIVE][token] = requests
        return {"token": token}
    response = await _last_response(session, head)
    if not (response and _made_any(response.payload, requests)):
        return requests  # the application made them up, so they copy no message
    for known, held in _held_by(response).items():
        if held == requests:
            return {"token": known}
    if not response.erased:
        await session.update_metadata({token: requests}, seq=response.seq)
        if (await session.message(response.seq)).erased:  # just before they were added
            await session.redact(response.seq)
    return {"token": token}


async def fetched(session: Session, recorded: Json, head: int) -> Json | None:
    """The requests that a record names. None if their response has been erased."""
    if "token" not in recorded:
        return recorded
    response = await _last_response(session, head)
    return _held_by(response).get(recorded["token"]) if response else None


def recovered(newest_first: Sequence[Message]) -> Json | None:
    """For a branch whose last message was erased, and with it the record that named them."""
    answered: set[str | None] = set()
    for message in newest_first:
        if message.role != "tool":
            held = [*_held_by(message).values()]
            return held[-1] if held and answered.isdisjoint(_ids(held[-1])) else None
        answered.add(message.payload.get("tool_call_id"))
    return None


async def _last_response(session: Session, head: int) -> Message | None:
    """The newest message that calls tools."""
    before = None
    while page := await session.history(at=head, before=before, limit=_PAGE):
        for message in reversed(page):
            if message.payload.get("tool_calls"):
                return message
        before = page[0].seq
    return None


def _made_any(response: Json, requests: Json) -> bool:
    return any(call["id"] in _ids(requests) for call in response["tool_calls"])


def _ids(requests: Json) -> set[str]:
    return {call["tool_call_id"] for call in (*requests["calls"], *requests["approvals"])}


def _held_by(response: Message) -> Json:
    fields = response.payload.get(NATIVE, {}) | response.metadata
    return {key: value for key, value in fields.items() if key.startswith(_PREFIX)}
