"""Cuts what was said into pieces that can each be understood."""

import re
from collections.abc import Iterator
from itertools import groupby

from sessions.compression.keyfacts.lines import Piece

ITEM = "item"  # the group of a piece that continues a list
STOPS = tuple(".!?。！？؟।…")

_MOST_READ = 20_000  # characters of one text
_LONGEST_PIECE = 400
_SHORT_LIST = 260  # short items stay together, as one alone would pass for all
_SHORT_CODE = 100
_STATEMENT = 60  # characters; a longer line says something even without the list that it opens

# A dot after a very short capitalised word, or before a number, is more likely an abbreviation's.
_SENTENCE_BREAK = re.compile(
    r"(?<=[!?؟।…]) |(?<=\.)(?<!\b[^\W\d]\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)(?<!\bvs\.) (?![\da-z])"
    r"|(?<=[。！？])(?![”」』）。！？])"
)
_RUN_ON = re.compile(r"\S.{0,299}(?: |$)|\S.{0,119}[，,；;]|\S.{0,119}")
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]{0,20}m|[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff]")
_FENCED = re.compile(r"^[ \t]*+```.*\n((?s:.*?))(?:^[ \t]*+```|\Z)", re.MULTILINE)
_MARKER = re.compile(r"([ \t]*+)(?:([-*•+] |\d{1,2}[.)] |\|)|(#{1,6} ))?")
_RULE = re.compile(r"([-=_*─━═])\1{9,}")
_EMPHASIS = re.compile(r"\*\*(?!/)|`")
_NOT_PROSE = re.compile(r"[\d_/\\|(){}<>\[\]=+#$@~^:;\u2190-\u2bff]")
_ERROR = re.compile(r"error|exception|\bfail|fatal|panic|denied|not found", re.IGNORECASE)


def one_line(text: str) -> str:
    """Text that can't break out of its bullet, or fail to encode."""
    return " ".join((text if text.isprintable() else _UNPRINTABLE.sub("", text)).split())


def ends(text: str, most: int = _MOST_READ) -> str:
    """The text, or about `most` characters from its two ends, with no word cut in two."""
    if len(text) <= most:
        return text
    head, tail = text[: most * 2 // 3], text[-most // 3 :]
    head = head[:-60] + "".join(head[-60:].rsplit(maxsplit=1)[:1])
    tail = "".join(tail[:60].split(maxsplit=1)[-1:]) + tail[60:]
    return f"{head} … {tail}"


def sentences(line: str) -> list[str]:
    """A sentence that runs on is cut between words, or failing that between clauses."""
    found: list[str] = []
    for sentence in filter(None, map(str.strip, _SENTENCE_BREAK.split(line))):
        is_long = len(sentence) > _LONGEST_PIECE
        found += map(str.strip, _RUN_ON.findall(sentence)) if is_long else [sentence]
    return found


def is_question(text: str) -> bool:
    return text.endswith(("?", "？", "؟"))


def telling_lines(lines: list[str], most: int) -> str:
    """About `most` characters of a program's output: its first errors, or else its two ends."""
    errors = [line for line in lines if _ERROR.search(line)][:2]
    if errors and sum(map(len, lines)) > most:
        lines = errors
    return ends(" / ".join(lines), most)


def pieces_of_order(text: str, most_pasted: int) -> list[Piece]:
    """Every sentence of a user's message. Only a long run of pasted code or output is shortened."""
    lines = [line for line in map(one_line, _RULE.sub(r"\1" * 3, ends(text)).splitlines()) if line]
    if len(text) > most_pasted:  # of a line that a log repeats, the last is enough
        lines = list(dict.fromkeys(reversed(lines)))[::-1]
    found: list[str] = []
    for is_pasted, run in groupby(lines, key=_is_pasted):
        block = list(run)
        if is_pasted and len(block) > 3 and sum(map(len, block)) > most_pasted:
            middle = telling_lines(block[1:-1], most_pasted // 2)
            block = [f"{ends(block[0], 200)} … {middle} … {ends(block[-1], 200)}"]
        for line in block:
            joint = " " if not found or found[-1].endswith((*STOPS, ":", "：", ",")) else " / "
            found += (joint, line)
    return [Piece(sentence) for sentence in sentences("".join(found))]


def pieces_of_reply(text: str) -> list[Piece]:
    """Sentences and list items, without markup or blocks of code.

    The line that opens a list is one piece with the first items, and the other items need it.
    """
    pieces: list[Piece] = []
    opening, lead = "", None
    for is_item, block in _blocks(_FENCED.sub(_inline_if_short, ends(text))):
        if is_item and lead and len(pieces[-1].text) + len(block) <= _SHORT_LIST:
            pieces[-1].text = f"{pieces[-1].text.removesuffix('.')}; {block}"
        elif is_item and lead:
            pieces.append(Piece(ends(block, _LONGEST_PIECE), ITEM, [lead]))
        elif is_item:
            pieces.append(lead := Piece(ends(f"{opening} {block}".strip(), _LONGEST_PIECE)))
            opening = ""
        else:
            if len(opening) > _STATEMENT:
                pieces.append(Piece(opening[:-1] + "."))
            found, lead = sentences(block), None
            opening = found.pop() if block.endswith((":", "：")) else ""
            pieces += map(Piece, found)
    return pieces


def _is_pasted(line: str) -> bool:
    signs = len(_NOT_PROSE.findall(line))
    return signs * 12 > len(line) or line.startswith("```")


def _inline_if_short(fenced: re.Match[str]) -> str:
    code = " / ".join(filter(None, map(one_line, fenced[1].splitlines())))
    return f"- {code}\n" if len(code) <= _SHORT_CODE else "\n"


def _blocks(text: str) -> Iterator[tuple[bool, str]]:
    """Paragraphs, and a list's items with what is nested in them. A heading ends in a colon."""
    item, depth = "", 0
    for line in text.splitlines():
        marker = _MARKER.match(line)
        assert marker
        words = one_line(_EMPHASIS.sub("", line[marker.end() :])).strip(" |")
        if not any(map(str.isalnum, words)) and len(words) != 1:
            continue
        if item and len(marker[1]) > depth:
            item += f" {words}" if item.endswith((*STOPS, ":", "：")) else f", {words}"
            continue
        if item:
            yield True, item
        item, depth = words if marker[2] else "", len(marker[1])
        if not item:
            is_heading = marker[3] or (line.startswith("**") and line.rstrip().endswith("**"))
            yield False, f"{words}:" if is_heading and words[-1] not in (*STOPS, ":") else words
    if item:
        yield True, item
