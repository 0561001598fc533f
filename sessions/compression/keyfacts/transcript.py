"""Turns messages into lines."""

from collections.abc import Iterator, Sequence

from sessions.compression.keyfacts import lines as speakers
from sessions.compression.keyfacts.calls import tool_use
from sessions.compression.keyfacts.lines import Line, Speech, ToolUse
from sessions.compression.keyfacts.sentences import one_line, pieces_of_order, pieces_of_reply
from sessions.compression.keyfacts.summary_text import parse
from sessions.messages.message import Message
from sessions.messages.parts import Call, Media, Opaque, Result, Text
from sessions.messages.steps import answered


def lines_of(messages: Sequence[Message], upcoming: Sequence[Message], room: int) -> list[Line]:
    """Those of the previous summary and of the messages, in the order of their seqs."""
    lines = [line for message in messages if message.is_summary for line in parse(message.text)]
    messages = [each for each in messages if each.origin in ("message", "note")]
    # "Tomorrow" needs its date, but only once the conversation has run past one day.
    days = {message.created_at.date() for message in (*messages, *upcoming[-1:])}
    is_dated = len(days) > 1 or any(line.day for line in lines)
    told = {line.subject for line in lines if isinstance(line, ToolUse)}
    results = dict(_results(messages))
    for message in messages:
        if message.erased:
            continue
        day = str(message.created_at.date()) if is_dated else ""
        if speech := _speech(message, day, room):
            lines.append(speech)
        for call in message.calls:
            seq, result = results.get(id(call), (message.seq, None))
            lines.append(tool_use(call, result, seq, day, told))
    # The newest user's message stays in view longer than the steps after it, so it comes late.
    return sorted(lines, key=lambda line: line.seq)


def _results(messages: Sequence[Message]) -> Iterator[tuple[int, tuple[int, Result]]]:
    """The result of each call that has one, with its seq, by the identity of the call."""
    waiting: list[Call] = []
    was_answered = False
    for message in messages:
        if calls := message.calls:  # ids get reused, so an old call must not claim a new result
            fresh = {call.id for call in calls if call.id}
            waiting = [call for call in waiting if not was_answered and call.id not in fresh][-100:]
            waiting, was_answered = waiting + calls, False
        for result in message.results:
            was_answered = True
            if (at := answered(result, waiting)) is not None:
                yield id(waiting.pop(at)), (message.seq, result)


def _speech(message: Message, day: str, room: int) -> Speech | None:
    said = [part for part in message.parts if isinstance(part, Text | Opaque | Media)]
    said = [part for part in said if not (type(part) is Opaque and part.text.startswith("{"))]
    text = "\n".join([part.note if isinstance(part, Media) else part.text for part in said])
    if message.origin == "note":
        speaker, pieces = speakers.ABANDONED, pieces_of_reply(text)
    elif message.role == "assistant":
        speaker = speakers.MID_TASK if message.calls else speakers.ASSISTANT
        pieces = pieces_of_reply(text)
    else:
        speaker = speakers.SYSTEM if message.role == "system" else speakers.USER
        pieces = pieces_of_order(text, most_pasted=max(200, room // 15))
    name = one_line(message.name or "")[:64].replace("(", "").replace(")", "")
    return (
        Speech(seq=message.seq, day=day, pieces=pieces, speaker=speaker, name=name)
        if pieces
        else None
    )
