"""Which events hold text that came from erased ones, and what is left of each."""

import re
from collections.abc import Set

from msgspec.structs import replace

from sessions.log import rows
from sessions.log.branches import Branches
from sessions.log.outline import Outline
from sessions.log.rows import Row
from sessions.messages import get_format
from sessions.messages.codec import dump
from sessions.messages.parts import Call, Json, Part, Result, Text, is_empty
from sessions.messages.steps import traits
from sessions.recall.content import QUOTE_OPENING

ERASED = "[erased]"
BEFORE_START = 0  # in a rollover, stands for erased text that came over in the summary
# These summarise only what they replace. Others may draw on what they keep, as a topic's name does.
_NARROW = ("Summary", "Hybrid", "Hierarchical")
# Of what is stored beside a message, these stay: outlines and rollovers were built on them.
_FOLDED = ("pinned", "source", "surplus")
_QUOTED_SEQ = re.compile(r"\bseq (\d{1,18}), ")


def reaches(branches: Branches, seq: int, tip: int) -> bool:
    return seq == BEFORE_START or branches.leads_to(seq, tip)


def is_derived(row: Row, branches: Branches, erased: Set[int]) -> bool:
    if row.kind == rows.MESSAGE:
        texts = [r.text for r in rows.message_of(row).results if QUOTE_OPENING in r.text]
        return any(int(seq) in erased for text in texts for seq in _QUOTED_SEQ.findall(text))
    stored = rows.fields(row)
    if row.kind == rows.RECALL:
        return not erased.isdisjoint(stored["seqs"])
    if row.kind == rows.REWIND and "summary" in stored:
        left = branches.abandoned(row.seq - 1, row.parent)
        return any(first <= seq <= last for first, last in left for seq in erased)
    if row.kind == rows.CHECKPOINT and stored.get("summary"):
        is_narrow = stored["strategy"].partition("+")[0] in _NARROW or not stored.get("summarized")
        read = erased - Outline.read(row).seqs if is_narrow else erased
        return any(reaches(branches, seq, row.seq) for seq in read)
    return False


def voided(row: Row) -> Row:
    """An event of our own, without its text or its effect."""
    body: Json = {"seqs": []} if row.kind == rows.RECALL else {}
    if row.kind == rows.CHECKPOINT:
        stored = rows.fields(row)
        body = {**{name: stored[name] for name in rows.FIGURES}, "erased": True}
    return replace(row, body=dump(body), extra=None, outline=None)


def unquoted(row: Row, branches: Branches, erased: Set[int]) -> Row | None:
    """A checkpoint without its excerpts of the erased messages, if it may have any."""
    stored = rows.fields(row) if row.kind == rows.CHECKPOINT else {}
    left = dict(stored)
    if "clips" in stored:
        left["clips"] = [clip for clip in stored["clips"] if clip[0] not in erased]
    if stored.get("fallback") and any(reaches(branches, seq, row.seq) for seq in erased):
        left["fallback"] = ERASED  # a compressor's error can quote whatever it was given
    return None if left == stored else replace(row, body=dump(left))


def blanked(row: Row) -> Row:
    """A message with only what keeps its place in its step: its role, calls and results' ids."""
    message = rows.message_of(row)
    parts: list[Part] = [Call(call.id, call.name, "{}") for call in message.calls]
    parts += [Result(result.id, (Text(ERASED),), result.name) for result in message.results]
    parts = parts or [Text("" if is_empty(message.parts) else ERASED)]
    payload = get_format(message.format).write(message.role, parts, None)[0]
    kept: Json = {key: message.extra[key] for key in _FOLDED if key in message.extra}
    if message.role != "tool" and (found := traits(message)):
        kept["traits"] = found
    return replace(row, body=dump(payload), extra=dump({**kept, "erased": True}))
