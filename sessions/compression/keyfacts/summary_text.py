"""Writes lines as a summary, and reads them back for the next one.

On 2025-03-14:
- #2 user: Move my order to Friday.
- #3 get_order(48213) → status=packed; items=[KT-20481 Kettle | MG-77120 Mug]
"""

import re
from collections.abc import Container, Iterable
from itertools import groupby

from sessions.compression.keyfacts import lines as speakers
from sessions.compression.keyfacts.lines import Line, Piece, Speech, ToolUse
from sessions.compression.keyfacts.sentences import ITEM, STOPS, one_line, sentences

LEGEND = "Excerpts in order; later lines override earlier ones. #n is the seq."
DAY_HEADING, LEFT_OUT, NOTHING = "On {}:", " …", "- (left out)"

_NO_SEQS = " #n is the seq."
_FAILED, _PLAN, _BETWEEN_ITEMS = "failed: ", "latest ", " · "
_NAMED = (speakers.MID_TASK, speakers.ABANDONED, speakers.ASSISTANT, speakers.USER, speakers.SYSTEM)
_SEQ = re.compile(r"(^- |^| • )#\d+ ", re.MULTILINE)
_DAY = re.compile(r"(?:- )?On (\d{4}-\d\d-\d\d):")
_BULLET = re.compile(r"(?:[-*•] |#+ |\d\d?\. )?(?:#(\d{1,18}) )?")
_SPEECH = re.compile(rf"({'|'.join(_NAMED)})(?: \(([^()]*)\))?: (.+)")
_CALL = re.compile(rf"({_PLAN})?([\w.:/-]+)\((.*?)\)(?: → (.*))?")
_SUBJECT = re.compile(r"""(".*"|'.*?'|[^\s=]+)(?:, (.*))?""")
_LIST = re.compile(r"([^\s=]+)=\[(.*)\]")


def write(lines: Iterable[Line], chosen: Container[object]) -> str:
    written, day = [], ""
    for line in lines:
        if pieces := [piece for piece in line.pieces if piece in chosen]:
            if line.day not in (day, ""):
                written.append(DAY_HEADING.format(day := line.day))
            written.append(head_of(line) + _body(line, pieces))
    return "\n".join(written)


def head_of(line: Line) -> str:
    start = f"- #{line.seq} " if line.seq else "- "
    if isinstance(line, ToolUse):
        arguments = ", ".join(filter(None, (line.subject, line.arguments)))
        return f"{start}{_PLAN * line.is_plan}{line.tool}({arguments})"
    assert isinstance(line, Speech)
    name = f" ({line.name})" if line.name else ""
    return f"{start}{line.speaker}{name}: " if line.speaker else start


def without_seqs(summary: str) -> str:
    """For a summary that is shown where its seqs would name other messages, or none."""
    return _SEQ.sub(r"\1", summary).replace(LEGEND, LEGEND.removesuffix(_NO_SEQS))


def parse(summary: str) -> list[Line]:
    """Any text will do. A line that we didn't write is carried on as it is."""
    lines: list[Line] = []
    day = ""
    unlabelled = summary.replace(LEGEND, "").replace(LEGEND.removesuffix(_NO_SEQS), "")
    for text in map(one_line, unlabelled.splitlines()):
        if dated := _DAY.fullmatch(text):
            day = dated[1]
        elif text not in (NOTHING, "-"):
            bullet = _BULLET.match(text)
            assert bullet
            if rest := text[bullet.end() :].removesuffix(LEFT_OUT):
                rest += ":" * (text.startswith("#") and not bullet[1] and not rest.endswith(":"))
                lines.append(line := _parsed(rest, int(bullet[1] or 0), day))
                line.is_partial = text.endswith(LEFT_OUT)
    return lines


def _body(line: Line, pieces: list[Piece]) -> str:
    if isinstance(line, ToolUse):
        fields = _FAILED * line.failed + "; ".join(_fields(pieces))
        text = f" → {fields}" if fields else ""
        is_partial = len(pieces) < len(line.pieces)
    else:
        assert isinstance(line, Speech)
        text = _prose(pieces, " " if line.gives_orders else ". ")
        # A reply is known to be an excerpt. A list or an order would pass for a whole one.
        is_whole = line.gives_orders and not line.name
        is_partial = any(
            piece not in pieces and (is_whole or (piece.group and piece.needs[0] in pieces))
            for piece in line.pieces
        )
    return text + LEFT_OUT * (is_partial or line.is_partial)


def _fields(pieces: list[Piece]) -> Iterable[str]:
    for group, members in groupby(pieces, key=lambda piece: piece.group):
        texts = [piece.text for piece in members if piece.text]
        yield from [f"{group}=[{' | '.join(texts)}]"] if group else texts


def _prose(pieces: list[Piece], after_no_stop: str) -> str:
    texts = [pieces[0].text]
    for piece in pieces[1:]:
        last = texts[-1].rstrip("\"'”’)")[-1:]
        space = "" if last in ("。", "！", "？") else " " if last in STOPS else after_no_stop
        texts.append((_BETWEEN_ITEMS if piece.group else space) + piece.text)
    return "".join(texts)


def _parsed(text: str, seq: int, day: str) -> Line:
    if said := _SPEECH.fullmatch(text):
        pieces = _parsed_prose(said[3])
        return Speech(seq=seq, day=day, pieces=pieces, speaker=said[1], name=said[2] or "")
    if not (call := _CALL.fullmatch(text)):
        return Speech(seq=seq, day=day, pieces=_parsed_prose(text), speaker=speakers.UNKNOWN)
    named, result = _SUBJECT.fullmatch(call[3]), call[4] or ""
    return ToolUse(
        seq=seq,
        day=day,
        pieces=_parsed_fields(result.removeprefix(_FAILED)),
        tool=call[2],
        subject=named[1] if named else "",
        arguments=named[2] or "" if named else call[3],
        failed=result.startswith(_FAILED),
        is_plan=bool(call[1]),
    )


def _parsed_prose(text: str) -> list[Piece]:
    pieces: list[Piece] = []
    lead = None
    for part in text.split(_BETWEEN_ITEMS):
        for at, sentence in enumerate(sentences(part)):
            if lead and not at:
                pieces.append(Piece(sentence, ITEM, [lead]))
            else:
                pieces.append(lead := Piece(sentence))
    return pieces or [Piece(text)]


def _parsed_fields(text: str) -> list[Piece]:
    pieces = []
    for field in text.split("; "):
        listed = _LIST.fullmatch(field)
        pieces += (
            [Piece(row, listed[1]) for row in listed[2].split(" | ")] if listed else [Piece(field)]
        )
    return [Piece(""), *pieces] if pieces[0].group else pieces
