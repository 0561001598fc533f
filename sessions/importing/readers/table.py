"""A CSV file with a message in each row."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sessions.errors import InvalidMessage
from sessions.importing import dates, parts
from sessions.importing.columns import Row, Table
from sessions.importing.conversation import Conversation, parents_first
from sessions.importing.source import Source
from sessions.messages.parts import Part, Reasoning

TITLE = "a table of messages"

# How databases and data frames write an empty cell.
_NULLS = ("", "NULL", "null", "\\N", "NaN", "None", "n/a", "N/A")
_NUMBERED = ("id", "parent", "position")
_WHOLE = re.compile(r"(\d+)\.0")  # as a data frame writes a column that has gaps
_EXPONENT = re.compile(r"\d\.\d+[Ee]\+?0?\d")
_COUNT = re.compile(r"(\d{1,3}(?:[,.'\s]\d{3})+|\d+)(?:[.,]00?)?")


def recognises(record: Any) -> bool:
    return False  # it takes the text that is not JSON


def read(source: Source) -> Iterator[Conversation]:
    table, day_first = Table(source), source.hints.day_first
    # Conversations may be interleaved. Knowing where each ends, only the open ones are held.
    last_lines = {}
    with source.without_progress():
        for row in table:
            last_lines[_cell(row, "conversation")] = row.line
            day_first = dates.is_day_first(_cell(row, "time")) if day_first is None else day_first
    held: dict[str, list[Row]] = {}
    for row in table:
        if not (id := _cell(row, "conversation")) and len(last_lines) > 1:
            raise InvalidMessage("This row names no conversation, as others do.")
        held.setdefault(id, []).append(row)
        if row.line == last_lines[id]:
            if "conversation" not in table.places:
                _check_is_one_conversation(held[id], table)
            yield _conversation(id, held.pop(id), day_first, source)


def _check_is_one_conversation(rows: list[Row], table: Table) -> None:
    """Several people's conversations must not become one session, which the first would own."""
    ids = [id for row in rows if (id := _cell(row, "id"))]
    asking = (row for row in rows if parts.ROLES.get(row.cells["role"].lower()) == "user")
    users = {_cell(row, "user") for row in asking} - {""}
    if len(users) > 1 or 1 < len(set(ids)) < len(ids):
        heading = table.heading("user" if len(users) > 1 else "id")
        raise InvalidMessage(
            f"The column {heading!r} suggests several conversations, but no column names them. "
            f"Say which does, as in columns={{'conversation': {heading!r}}}."
        )


def _cell(row: Row, what: str) -> str:
    value = row.cells.get(what, "")
    if what in _NUMBERED and (whole := _WHOLE.fullmatch(value)):
        return whole[1]
    return "" if value in _NULLS else value


def _conversation(id: str, rows: list[Row], day_first: bool | None, source: Source) -> Conversation:
    def first(what: str) -> str | None:
        return next(filter(None, (_cell(row, what) for row in rows)), None)

    conversation = Conversation(id or None, first("title"), user_id=first("user"), known_by="order")
    times: dict[int, datetime] = {}
    for row in rows:
        source.line = row.line
        if written := f"{_cell(row, 'time')} {_cell(row, 'time_of_day')}".strip():
            times[row.line] = dates.moment_of(written, day_first)
    rows = _in_order(rows, times)
    by_id = {_cell(row, "id"): row for row in rows} if first("parent") else {}
    if by_id and len(by_id) < len(rows):
        raise InvalidMessage("Rows name their parents, so each needs an id of its own.")
    tree = parents_first({id: _cell(row, "parent") or None for id, row in by_id.items()})
    for row in [by_id[id] for id in tree] or rows:
        source.line = row.line
        if by_id:
            conversation.go_to(_cell(row, "parent"))
        _add(conversation, row, times.get(row.line), source)
    if by_id:
        conversation.go_to(_cell(rows[-1], "id"))
    return conversation


def _in_order(rows: list[Row], times: dict[int, datetime]) -> list[Row]:
    if all(_cell(row, "position").isdecimal() for row in rows):
        return sorted(rows, key=lambda row: int(_cell(row, "position")))
    if len(times) < len(rows):
        return rows
    # In a table that has the newest first, rows with the same time are the wrong way round too.
    listed = list(times.values())
    is_backwards = listed[0] > listed[-1] and listed == sorted(listed, reverse=True)
    return sorted(rows[::-1] if is_backwards else rows, key=lambda row: times[row.line])


def _add(conversation: Conversation, row: Row, time: datetime | None, source: Source) -> None:
    word, name = row.cells["role"], _cell(row, "name")
    given = {key.casefold(): role for key, role in source.hints.roles.items()}.get(word.casefold())
    if not word:
        raise InvalidMessage("This row has no role. Remove any totals or notes below the table.")
    if not given and word.lower() not in parts.ROLES:
        raise InvalidMessage(
            f"The role {word[:30]!r} is not user, assistant, system or tool. Say which it is, as "
            f"in roles={{{word[:30]!r}: 'user'}}."
        )
    role, calls = parts.role_of(given or word), list(_calls(_cell(row, "tool_calls")))
    text = _cell(row, "text") if calls else row.cells["text"]
    said: list[Part] = [Reasoning(_cell(row, "reasoning")), parts.text(text), *calls]
    if role == "tool":
        said = [parts.result(_cell(row, "tool_call_id"), name, text)]
    elif not (text.strip() or calls or _cell(row, "reasoning")):
        source.pass_over("rows with no text")
    conversation.say(
        role,
        said,
        name=name or (word if given else None),
        id=_cell(row, "id"),
        time=time,
        model=_cell(row, "model"),
        usage=parts.usage(_count(row, "input_tokens"), _count(row, "output_tokens")),
        metadata=row.others | ({"id": _cell(row, "id")} if _cell(row, "id") else {}),
    )


def _calls(cell: str) -> Iterator[Part]:
    try:
        listed = json.loads(cell or "[]")
    except ValueError:
        raise InvalidMessage("Its tool calls must be a list in JSON.") from None
    for each in listed:
        asked = each.get("function") or each
        yield parts.call(each.get("id"), asked["name"], asked.get("arguments", asked.get("args")))


def _count(row: Row, what: str) -> int:
    """Tokens are whole, so a mark before three digits can only part thousands."""
    cell = _cell(row, what) or "0"
    if _EXPONENT.fullmatch(cell):
        return round(float(cell))
    if not (found := _COUNT.fullmatch(cell)):
        raise InvalidMessage(f"{cell[:30]!r} is not a number of tokens.")
    return int(re.sub(r"\D", "", found[1]))
