"""A session's window, put as ADK's own compaction events.

ADK needs every event back, to rewind and to show the conversation, and builds the model's request
from them itself. So each difference between the events and the window becomes one more event,
which tells ADK to show something else for a span of time. These are never stored.
"""

from asyncio import to_thread
from collections.abc import Iterator
from itertools import accumulate, zip_longest
from math import inf

from google.adk.events import Event, EventActions, get_active_events
from google.adk.events.event_actions import EventCompaction
from google.genai.types import Content, Part

from sessions import KeyFacts, Session, parse_message
from sessions.integrations import Shown, shown_in
from sessions.integrations.adk.entries import entry_of, is_conversation, payload_of

_ID_PREFIX = "sessions-window-"  # begins the ids of the events that are made here
_LEFT_OUT = "[Earlier messages are left out here.]"
_BRANCH_EVENTS, _BRANCH_TOKENS = 200, 1_000  # read and written for the summary of one branch

Added = dict[str, list[Event]]  # by the id of the event that they follow


async def with_window(session: Session, tip: int, events: list[Event]) -> list[Event]:
    """The stored events, and the made-up ones that cause ADK to send the model the window."""
    events = [event for event in events if not is_of_window(event)]
    context = await session.context(at=tip, format="gemini")
    conversation = [event for event in get_active_events(events) if is_conversation(event)]
    shown = {entry_of(message).fields["id"] for message in context.originals.values()}
    added: Added = {}
    summary, previous, turn = None, "", None
    clipped: dict[str, Content] = {}
    messages = list(shown_in(context))
    for each, following in zip_longest(messages, messages[1:]):
        if each.original:
            previous = entry_of(each.original).fields["id"]
            if each.clipped:
                clipped[previous] = Content(role="user", parts=each.payload["parts"])
        elif text := _own_text(each, following):
            if summary is None and context.summary and text.endswith(context.summary):
                summary = text
            elif text == context.quotation and following and following.original:
                turn = entry_of(following.original).fields["id"]
            else:
                added.setdefault(previous, []).append(_aside(each.seq or f"after-{previous}", text))
    for last, compaction in _clips(conversation, shown, clipped):
        added.setdefault(last.id, []).insert(0, compaction)
    runs = list(_hidden_runs(conversation, shown))
    # With no checkpoint, hidden events are ones that a rewind took back. They need no stand-in.
    for run in runs if runs and (summary or context.omitted or await session.checkpoints()) else ():
        text, summary = summary or _LEFT_OUT, None
        content = Content(role="user", parts=[Part(text=text)])
        added.setdefault(run[-1].id, []).append(_compaction(run, content))
    shown_events = list(_interleaved(events, added))
    if (context.summary or context.omitted) and any(event.branch for run in runs for event in run):
        later = (each for each in conversation if each.timestamp > runs[-1][-1].timestamp)
        if following_event := next(later, None):
            at = next(at for at, each in enumerate(shown_events) if each is following_event)
            hidden = [event for run in runs for event in run if event.branch]
            shown_events[at:at] = await _summaries_of_branches(hidden, following_event)
    for at, event in enumerate(shown_events):
        if event.id == turn and context.quotation:
            quotation = _aside("memory", context.quotation)
            quotation.timestamp, quotation.invocation_id = event.timestamp, event.invocation_id
            return [*shown_events[:at], quotation, *shown_events[at:]]
    return shown_events


async def _summaries_of_branches(hidden: list[Event], before: Event) -> list[Event]:
    """The stored summary leaves out these events, which ADK shows only on their own branches."""
    made = []
    for branch in dict.fromkeys(event.branch for event in hidden):
        own = [event for event in hidden if event.branch == branch][-_BRANCH_EVENTS:]
        messages = [parse_message(payload_of(event), "gemini") for event in own]
        text = await to_thread(KeyFacts().compress, messages, max_tokens=_BRANCH_TOKENS)
        aside = _aside(f"branch-{branch}", f"[Summary of earlier work by {own[-1].author}]\n{text}")
        aside.branch, aside.timestamp = branch, before.timestamp
        aside.invocation_id = before.invocation_id
        made.append(aside)
    return made


def is_of_window(event: Event) -> bool:
    return event.id.startswith(_ID_PREFIX)


def _own_text(shown: Shown, following: Shown | None) -> str | None:
    """None for a stand-in for a missing result or user's turn, which ADK supplies itself."""
    if shown.seq is None and following and following.payload.get("role") == "model":
        return None
    text: str | None = shown.payload["parts"][0].get("text")
    return text


def _clips(
    conversation: list[Event], shown: set[str], clipped: dict[str, Content]
) -> Iterator[tuple[Event, Event]]:
    """Each event that has clipped results, with the compaction that shows them in its place.

    A context joins a step's results in one message, under the first event's id.
    """
    shortened: dict[tuple[str | None, str | None], Part] = {}
    for at, event in enumerate(conversation):
        if event.id not in shown:
            continue
        if not event.get_function_responses():
            shortened = {}
        for part in clipped[event.id].parts or [] if event.id in clipped else []:
            if result := part.function_response:
                shortened[result.id, result.name] = part
        neighbours = [each.timestamp for each in conversation[max(at - 1, 0) : at + 2]]
        if shortened and event.content and neighbours.count(event.timestamp) == 1:
            parts = [
                shortened.get((own.id, own.name), part) if (own := part.function_response) else part
                for part in event.content.parts or []
            ]
            if parts != event.content.parts:
                compaction = _compaction([event], Content(role="user", parts=parts))
                compaction.branch = event.branch
                yield event, compaction


def _hidden_runs(conversation: list[Event], shown: set[str]) -> Iterator[list[Event]]:
    """The runs of events that are outside the window.

    ADK hides a span of time, and timestamps may tie or go backwards. So an event is left visible
    if a span that covered it would also cover one that must be shown.
    """
    times = [event.timestamp if event.id in shown else inf for event in conversation]
    ceilings = list(accumulate(reversed(times), min))[::-1]
    floor = -inf
    run: list[Event] = []
    for event, ceiling in zip(conversation, ceilings, strict=True):
        if event.id in shown:
            if run:
                yield run
            floor, run = max(floor, event.timestamp), []
        elif floor < event.timestamp < ceiling:
            run.append(event)
    if run:
        yield run


def _compaction(run: list[Event], content: Content) -> Event:
    times = [event.timestamp for event in run]
    compaction = EventCompaction(
        start_timestamp=min(times), end_timestamp=max(times), compacted_content=content
    )
    return Event(
        id=_ID_PREFIX + run[-1].id,
        author="user",
        invocation_id=run[-1].invocation_id,
        timestamp=max(times),
        actions=EventActions(compaction=compaction),
    )


def _aside(name: int | str, text: str) -> Event:
    """Text of the library's own, such as a recall or the note of an abandoned attempt."""
    content = Content(role="user", parts=[Part(text=text)])
    return Event(id=f"{_ID_PREFIX}{name}", author="user", content=content, timestamp=0)


def _interleaved(events: list[Event], added: Added) -> Iterator[Event]:
    yield from added.get("", ())
    for event in events:
        yield event
        for extra in added.get(event.id, ()):
            if not extra.actions.compaction:  # ADK sorts a compacted session by time
                extra.timestamp, extra.invocation_id = event.timestamp, event.invocation_id
            yield extra
