"""ADK's events as messages in the `gemini` format: the content, with the rest beside it."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from google.adk.events import Event
from google.adk.sessions import State
from google.genai.types import Part

from sessions import Json, Message, Session
from sessions.integrations.adk.unvalidated import event_from

# Keys of a payload, which contexts leave out.
EVENT = "adk_event"  # the event's fields, other than its content
FOLLOWS = "adk_follows"  # on ADK's own rewind: the seq of the event before it in ADK's list
_NOT_CONTENT = {"thought", "thought_signature"}
_PAGE = 1000  # messages
CONFIRMATION = "adk_request_confirmation"
# ADK shows the model none of these, and they may hold credentials.
_INTERNAL_CALLS = {"adk_framework", "adk_request_credential", CONFIRMATION}


def is_conversation(event: Event) -> bool:
    """Whether it is part of the conversation, which is what is searched and summarised."""
    if event.isolation_scope is not None:
        return False
    if event.content is None:
        return bool(_transcription(event))
    role, has_content = event.content.role, False
    for part in event.content.parts or ():
        if call := part.function_call:
            if role != "model" or not call.name or call.name in _INTERNAL_CALLS:
                return False
        elif (result := part.function_response) and (
            role != "user" or result.name in _INTERNAL_CALLS
        ):
            return False
        has_content = has_content or _has_content(part)
    return has_content and role in ("user", "model")


def _has_content(part: Part) -> bool:
    if part.text is not None:
        return bool(part.text.strip()) and not part.thought
    return any(getattr(part, name) for name in part.model_fields_set - _NOT_CONTENT)


def payload_of(event: Event, *, is_live: bool = True) -> Json:
    """An event outside the conversation is kept beside an empty message, which no context shows."""
    rest = event.model_dump(mode="json", exclude_none=True)
    delta = rest["actions"]["state_delta"]
    for key in [key for key in delta if key.startswith(State.TEMP_PREFIX)]:
        del delta[key]
    content: Json = {"role": "user", "parts": []}
    if not (is_live and is_conversation(event)):
        rest.setdefault("content", None)
    elif event.content is None:
        rest["content"], content = None, _transcription(event)
    else:
        content = rest.pop("content")
    return {**content, EVENT: _without_defaults(rest)}


def _without_defaults(rest: Json) -> Json:
    """Default values would be most of a short event's size, and of the time to read it."""
    rest["actions"] = {
        name: value
        for name, value in rest["actions"].items()
        if value != {} or name in ("agent_state", "set_model_response")
    }
    for name, default in (("actions", {}), ("node_info", {"path": ""})):
        if rest[name] == default:
            del rest[name]
    return rest


def _transcription(event: Event) -> Json:
    for role, heard in (("user", event.input_transcription), ("model", event.output_transcription)):
        if heard and heard.text:
            return {"role": role, "parts": [{"text": heard.text}]}
    return {}


class Entry(NamedTuple):
    """One stored event."""

    seq: int
    fields: Json
    follows: int | None
    is_stand_in: bool  # it has no fields of ADK's, so they were made up
    is_erased: bool

    @property
    def time(self) -> float:
        return float(self.fields["timestamp"])

    @property
    def state_delta(self) -> Json:
        delta: Json = self.fields.get("actions", {}).get("state_delta", {})
        return delta


def entry_of(message: Message) -> Entry:
    payload = message.payload
    follows, is_stand_in = payload.pop(FOLLOWS, None), EVENT not in payload
    fields = _stand_in(message, payload) if is_stand_in else payload.pop(EVENT)
    fields.setdefault("content", payload)
    return Entry(message.seq, fields, follows, is_stand_in, message.erased)


def _stand_in(message: Message, payload: Json) -> Json:
    """For a message that was redacted, or was appended to the session directly."""
    is_users = message.role in ("user", "system")
    rest: Json = {
        "id": f"seq-{message.seq}",
        "author": "user" if is_users else "model",
        "timestamp": message.created_at.timestamp(),
    }
    if message.format != "gemini" or message.role == "system":
        role = "model" if message.role == "assistant" else "user"
        rest["content"] = {"role": role, "parts": [{"text": message.transcript}]}
    elif "role" not in payload:
        rest["content"] = {**payload, "role": "user"}
    return rest


async def newest_first(session: Session, tip: int, page: int = _PAGE) -> AsyncIterator[Entry]:
    """The branch's events, with those that ADK's own rewinds took back, which ADK still expects."""
    before, page = None, min(page, _PAGE)
    while tip:
        messages = await session.history(at=tip, before=before, limit=page)
        for entry in map(entry_of, reversed(messages)):
            yield entry
            if entry.follows is not None:
                tip, before = entry.follows, None
                break
        else:
            if len(messages) < page:
                return
            before, page = messages[0].seq, min(4 * page, _PAGE)


async def read_newest(
    session: Session, tip: int, limit: int | None = None, since: float | None = None
) -> list[Entry]:
    """The newest `limit` entries of those from the time `since` on, oldest first."""
    found: list[Entry] = []
    if limit != 0:
        async for entry in newest_first(session, tip, limit or tip + 1):
            if since is None or entry.time >= since:
                found.append(entry)
                if len(found) == limit:
                    break
    return found[::-1]


def events_of(entries: list[Entry]) -> list[Event]:
    """A stand-in reply is credited to the nearest agent, or ADK would quote it as a stranger's."""
    known = (entry.fields["author"] for entry in entries if not entry.is_stand_in)
    agent = next((author for author in known if author != "user"), "model")
    for entry in entries:
        if (author := entry.fields["author"]) != "user":
            agent = entry.fields["author"] = agent if entry.is_stand_in else author
    return [event_from(entry.fields) for entry in entries]
