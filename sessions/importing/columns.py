"""The rows of a CSV file, as cells under the names that say what they hold.

The header must be within the first 20 lines. Cells are separated by commas, semicolons, tabs or
bars. Headings match in any letter case, with or without spaces and underscores.
"""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from sessions.errors import InvalidArgument, InvalidMessage
from sessions.importing.source import Source
from sessions.limits import MAX_VALUE_BYTES

# The usual names of each column, in lower case and without spaces or punctuation. Those after a
# bar are vaguer, and count only where there is none of those before it.
_USUAL = {
    "role": "role messagerole authorrole senderrole sendertype | iscreatedbyuser isuser | "
    "sender author speaker from messagetype | type",
    "text": "content text messagetext messagecontent body utterance | message msg value",
    "conversation": "conversationid convid sessionid threadid chatid dialogueid dialogid | "
    "conversation session thread chat | ticketid caseid",
    "time": "createdat timestamp datetime sentat created createtime | date | time",
    "time_of_day": "time",
    "position": "seq sequence position turnindex messageindex | turn",
    "id": "messageid | id",
    "parent": "parentid parentmessageid",
    "name": "name speakername sendername authorname | speaker sender author",
    "title": "title conversationtitle",
    "user": "userid",
    "model": "model modelname",
    "reasoning": "reasoning thinking",
    "tool_calls": "toolcalls",
    "tool_call_id": "toolcallid",
    "input_tokens": "inputtokens prompttokens",
    "output_tokens": "outputtokens completiontokens",
}
_FLAGS = {"true": "user", "1": "user", "false": "assistant", "0": "assistant"}
_DELIMITERS = ",;\t|"
_ROWS_ABOVE = 20  # a title or a note may stand above the header


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by what they hold
    others: dict[str, str]  # by their own headings


class Table:
    def __init__(self, source: Source) -> None:
        self._source, self._named = source, source.hints.columns
        if unknown := sorted(self._named.keys() - _USUAL.keys()):
            raise InvalidArgument(f"A column holds one of {', '.join(_USUAL)}, not {unknown[0]!r}.")
        csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_BYTES))
        self._delimiter, self._header_line, self._header = self._find_header()
        source.line = self._header_line
        self.places = _places(self._header, self._named)
        self._is_role_a_flag = _plain(self.heading("role")) in ("iscreatedbyuser", "isuser")

    def heading(self, what: str) -> str:
        return self._header[self.places[what]].strip()

    def __iter__(self) -> Iterator[Row]:
        header, taken = self._header, set(self.places.values())
        others = [(at, name.strip()) for at, name in enumerate(header) if at not in taken]
        for line, cells in self._rows():
            if line <= self._header_line or cells == header or not "".join(cells).strip():
                continue
            if "".join(cells[len(header) :]).strip():
                raise InvalidMessage(
                    f"This row has {len(cells)} cells, and the header {len(header)}. Put text "
                    f"that holds a {self._delimiter!r} in double quotes."
                )
            cells += [""] * (len(header) - len(cells))
            found = {what: cells[at].strip() for what, at in self.places.items()}
            found["text"] = cells[self.places["text"]]
            if self._is_role_a_flag:
                found["role"] = _FLAGS.get(found["role"].lower(), found["role"])
            yield Row(line, found, {name: cells[at] for at, name in others if name and cells[at]})

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        with self._source.open() as text:
            rows = csv.reader(text, delimiter=self._delimiter, strict=True, skipinitialspace=True)
            self._source.reach(line := 1)
            try:
                for cells in rows:
                    yield line, cells
                    self._source.reach(line := rows.line_num + 1)
            except csv.Error:
                raise InvalidMessage(
                    "A quoted cell of this row doesn't end where it should. Within one, write "
                    'each " twice.'
                ) from None

    def _find_header(self) -> tuple[str, int, list[str]]:
        with self._source.open() as text:
            lines = [text.readline(2**16) for _ in range(_ROWS_ABOVE)]
        tried = [
            (delimiter, number, next(csv.reader([line], delimiter=delimiter), []))
            for number, line in enumerate(lines, 1)
            for delimiter in _DELIMITERS
        ]
        for delimiter, number, cells in tried:
            if all(_candidates(what, cells, self._named) for what in ("role", "text")):
                return delimiter, number, cells
        raise InvalidMessage(
            "This is neither JSON nor a table with a column of roles and one of text. If it is a "
            "table, name those, as in columns={'role': 'Who', 'text': 'Said'}."
        )


def _places(header: list[str], named: Mapping[str, str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for what in sorted(_USUAL, key=lambda what: what not in named):
        found = [at for at in _candidates(what, header, named) if at not in places.values()]
        if len(found) > 1 and what in ("role", "text", "conversation", "time"):
            first, second = (header[at].strip() for at in islice(found, 2))
            raise InvalidMessage(
                f"The {what} could be in the column {first!r} or in {second!r}. Say which, as in "
                f"columns={{{what!r}: {first!r}}}."
            )
        if found:
            places[what] = found[0]
        elif what in named or what in ("role", "text"):
            raise InvalidMessage(f"The header has no column {named.get(what, what)!r}.")
    return places


def _candidates(what: str, header: list[str], named: Mapping[str, str]) -> list[int]:
    tiers = [_plain(named[what])] if what in named else _USUAL[what].split("|")
    for names in map(str.split, tiers):
        if found := [at for at, heading in enumerate(header) if _plain(heading) in names]:
            return found
    return []


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r"(?i)\(utc\)", "", heading).casefold())
