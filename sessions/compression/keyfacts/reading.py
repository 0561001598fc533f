"""Reads messages into notes."""

import re
from collections.abc import Sequence
from math import inf

from sessions.compression.keyfacts.notes import Action, Fact, Heading, Note, Prose, Speech
from sessions.compression.keyfacts.previous import read_summary
from sessions.compression.keyfacts.records import label, records
from sessions.compression.keyfacts.sentences import one_line
from sessions.compression.keyfacts.skimming import allowance, ends, worth_reading
from sessions.messages.message import Message
from sessions.messages.parts import Call, Media, Opaque, Part, Result, Text

_DAY = re.compile(r"On \d{4}-\d\d-\d\d")


def read(
    messages: Sequence[Message], upcoming: Sequence[Message] = (), longest: float = inf
) -> list[Note]:
    """Of a text with more than `longest` characters, only the ends are read."""
    messages = worth_reading(messages)
    sizes = [len(_text(part)) for each in messages if not each.is_summary for part in each.parts]
    longest = min(longest, allowance(sizes))
    notes: list[Note] = []
    unanswered: dict[str, list[Action]] = {}
    # "Tomorrow" needs its date, but only once the conversation has run past one day.
    dated = len({_day(each) for each in (*messages, *upcoming[-1:]) if not each.is_summary}) > 1
    day = ""
    for message in messages:
        if message.is_summary:
            notes += read_summary(message.text)
            days = (note.head.text for note in notes if _DAY.fullmatch(note.head.text))
            day = [day, *days][-1]
            continue
        if (dated or day) and day != _day(message):
            day = _day(message)
            notes.append(Heading(Fact(day)))
        if said := "\n".join([ends(_said(part), longest) for part in message.parts]).strip():
            notes.append(Speech(Fact(_speaker(message)), Prose.of(said)))
        # Ids get reused, so an old call that was never answered must not claim a new result.
        for call in message.calls:
            unanswered.pop(call.id or call.name, None)
        for part in message.parts:
            if isinstance(part, Call):
                arguments = [] if part.arguments == "{}" else records(ends(_text(part), longest))
                action = Action(Fact(label(part.name) or "tool"), [f for r in arguments for f in r])
                unanswered.setdefault(part.id or part.name, []).append(action)
                notes.append(action)
            elif isinstance(part, Result):
                if waiting := unanswered.get(part.id or part.name):
                    action = waiting.pop(0)
                else:
                    notes.append(action := Action(Fact(label(part.name) or "tool"), []))
                action.records = records(ends(_text(part), longest))
    return notes


def _day(message: Message) -> str:
    return f"On {message.created_at.date()}"


def _speaker(message: Message) -> str:
    role = (
        "user" if message.role == "user" else "system" if message.role == "system" else "assistant"
    )
    name = one_line(message.name or "")[:64].replace("(", "").replace(")", "")
    return f"{role} ({name})" if name else role


def _said(part: Part) -> str:
    if isinstance(part, Media):
        return part.note
    return part.text if isinstance(part, Text | Opaque) else ""


def _text(part: Part) -> str:
    if isinstance(part, Call):
        return part.arguments
    return _outcome(part) if isinstance(part, Result) else _said(part)


def _outcome(result: Result) -> str:
    text = "\n".join(filter(None, map(_said, result.content))).lstrip().rstrip(" \n")
    return f"Error: {text}" if result.failed and not text.lower().startswith("error") else text
