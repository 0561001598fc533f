"""Cuts prose, lists and program output into sentences, and long sentences into clauses."""

import re
from collections.abc import Iterator
from itertools import pairwise

LONGEST_CLAUSE = 240
STOPS = ".!?。！？؟।…"

# A dot after a very short word, or before a number, is more likely an abbreviation's.
_SENTENCE_BREAK = re.compile(
    r"(?<=[!?؟।…]) |(?<=\.)(?<!\b[^\W\d]\.)(?<!\b[^\W\d]{2}\.)(?<!\bMrs\.) (?!\d)"
    r"|(?<=[。！？])(?![”」』）。！？])"
)
_BULLET = re.compile(r"(?:[-*•+]|\d{1,2}[.)]|#{1,6}) ")
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]{0,20}m|[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff]")
# Chinese runs whole statements together with commas. One that qualifies its neighbour stays on it.
_STATEMENT = re.compile(
    "(?:(?:如果|要是|假如|因为|虽然|除非|只要|只有)[^，]*+，|[^，]*+(?<=来说|的话|[之以]后|时候)，)?"
    ".{1,6}[^，]*+(?:，(?:[但不而就才却否除所需]|只是|可是|[^，]{0,5}+(?![^，]))[^，]*+)*+，?"
)
_INTERJECTIONS = re.compile(
    "(?:(?:[嗯恩哦噢啊哈哇呵]++|[是对好][的啊呀了]?|(?:我|这个我)?(?:知道|清楚)[啊呀的]?)，)++(?=.{4})"
    "|(?:oh|wow|well|hi|hi there|hello|hey|alright|by the way)[,!] ",
    re.IGNORECASE,
)
_PAUSES = (", ", "，", "；", "、", "، ", " ", ",")


def one_line(text: str) -> str:
    """Text that can't break out of its bullet, or fail to encode."""
    return " ".join((text if text.isprintable() else _UNPRINTABLE.sub("", text)).split())


def sentences(text: str) -> list[list[str]]:
    """Each sentence as its clauses. The first says what the rest are about.

    The items of a list are clauses of the line that introduces them.
    """
    found: list[list[str]] = []
    lines = [line for line in text.splitlines() if line.strip()]
    in_list = False
    for line, following in pairwise([*lines, ""]):
        words = one_line(line.replace("**", "") if "**/" not in line else line)
        if bullet := _BULLET.match(words):
            words = words[bullet.end() :]
        heads_list = words.endswith((":", "：")) or _indent(following) > _indent(line)
        for number, sentence in enumerate(_SENTENCE_BREAK.split(words)):
            if not (clauses := list(_clauses(sentence))):
                continue
            if bullet and in_list and found and not heads_list and not number:
                found[-1] += clauses
            else:
                found.append(clauses)
        in_list = heads_list or (in_list and bool(bullet))
    return found


def join(sentences: list[list[str]], stop: str) -> str:
    """Text that will be cut at the same places when it is read again."""
    texts = ["; ".join([c.rstrip(".。") for c in each[:-1]] + each[-1:]) for each in sentences]
    texts = [text.replace(":; ", ": ").replace("，; ", "，") for text in texts]
    texts = [f"{text[:-1]}。" if text.endswith("，") else text for text in texts]
    ended = [text if text[-1] in STOPS else text.removesuffix(":") + stop for text in texts[:-1]]
    return " ".join(ended + texts[-1:]).replace("。 ", "。")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _clauses(sentence: str) -> Iterator[str]:
    if opening := _INTERJECTIONS.match(sentence):
        sentence = sentence[opening.end() :]
    parts = sentence.split("; ")
    if "，" in sentence:
        parts = [statement for part in parts for statement in _STATEMENT.findall(part)]
    for part in parts:
        start = 0
        while start < len(part):
            end = _end_of_clause(part, start)
            if clause := part[start:end].strip(" ,;；、").lstrip("，"):
                yield clause
            start = end


def _end_of_clause(text: str, start: int) -> int:
    limit = start + LONGEST_CLAUSE
    if limit >= len(text):
        return len(text)
    for pause in _PAUSES:
        if (at := text.rfind(pause, start + LONGEST_CLAUSE // 4, limit)) >= 0:
            return at + len(pause)
    # Run on to the next space rather than cut a long path or address in two.
    space = text.find(" ", limit, limit + LONGEST_CLAUSE)
    return space + 1 if space >= 0 else min(len(text), limit + LONGEST_CLAUSE)
