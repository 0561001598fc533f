"""How new events relate to the stored ones: what they take back, and what they repeat."""

from collections.abc import AsyncIterator

from google.adk.events import Event, get_active_events

from sessions import Json, Session, parse_message
from sessions.integrations.adk.entries import (
    CONFIRMATION,
    FOLLOWS,
    Entry,
    entry_of,
    events_of,
    newest_first,
    payload_of,
    read_newest,
)


async def payloads_of(
    session: Session, tip: int, events: list[Event]
) -> tuple[list[Json], int | None]:
    """The payloads, and the seq to continue from if the events hold one of ADK's rewinds.

    The log is then rewound too, or summaries would keep what ADK took back.
    """
    if not any(event.actions.rewind_before_invocation_id for event in events):
        return [payload_of(event) for event in events], None
    stored = await read_newest(session, tip)
    earlier = events_of(stored)
    live = {id(event) for event in get_active_events([*earlier, *events])}
    payloads = [payload_of(event, is_live=id(event) in live) for event in events]
    kept = max((at + 1 for at, each in enumerate(earlier) if id(each) in live), default=0)
    if kept == len(stored):
        return payloads, None
    payloads[0][FOLLOWS], first = tip, stored[kept]
    return payloads, first.seq - 1 if first.follows is None else first.follows


async def sources_of(
    session: Session, tip: int, events: list[Event], payloads: list[Json], *, erasures: int
) -> dict[int, list[int]]:
    """For `append()`. ADK's summaries, rewinds and requests for confirmation repeat earlier events.

    `erasures` is the session's count when ADK read those events.
    """
    sources = {}
    for at, event in enumerate(events):
        if event.actions.compaction or _restored_keys(event) or _confirmed_calls(event):
            repeated = await _repeated_by(event, _before(session, tip, payloads[:at]))
            # Naming an erased source gets the event stored erased. That is right only if ADK may
            # have read the source's text.
            may_hold_erased = (await session.info()).erasures != erasures
            sources[at] = [each.seq for each in repeated if may_hold_erased or not each.is_erased]
    return sources


async def _before(session: Session, tip: int, unsaved: list[Json]) -> AsyncIterator[Entry]:
    """Newest first. An unsaved entry's seq is negative, as `append()` takes it."""
    for back, payload in enumerate(reversed(unsaved), 1):
        yield entry_of(parse_message(payload, "gemini"))._replace(seq=-back)
    async for entry in newest_first(session, tip, page=16):
        yield entry


async def _repeated_by(event: Event, earlier: AsyncIterator[Entry]) -> list[Entry]:
    keys, calls, found = _restored_keys(event), _confirmed_calls(event), []
    async for entry in earlier:
        if event.actions.compaction:
            found.append(entry)
            if "compaction" in entry.fields.get("actions", ()):  # erased with any before it
                break
        elif keys and (entry.is_erased or not keys.isdisjoint(entry.state_delta)):
            found.append(entry)
        elif answered := calls.intersection(_call_ids(entry)):
            found.append(entry)
            if not (calls := calls - answered):
                break
    return found


def _restored_keys(event: Event) -> set[str]:
    delta = event.actions.state_delta if event.actions.rewind_before_invocation_id else {}
    return {key for key, value in delta.items() if value is not None}


def _confirmed_calls(event: Event) -> set[str | None]:
    asked = [call.args or {} for call in event.get_function_calls() if call.name == CONFIRMATION]
    return {arguments.get("originalFunctionCall", {}).get("id") for arguments in asked}


def _call_ids(entry: Entry) -> list[str]:
    parts = (entry.fields["content"] or {}).get("parts") or ()
    calls = [part.get("function_call") or part.get("functionCall") or {} for part in parts]
    return [call["id"] for call in calls if "id" in call]
