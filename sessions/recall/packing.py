"""Filling a quotation's room with the best passages."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from sessions.recall.excerpt import Excerpts
from sessions.recall.quotation import Passage, day_of, passage_of, written

_PER_LINE, _PER_HEADING = 4, 10  # tokens, roughly
_LEAST_SHARE = 60  # tokens; a shorter excerpt says too little
_LEAST_REPEAT = 30  # characters; a shorter text, such as "Yes", means something else each time
_MISSES = 3  # that don't fit, after which the room counts as full


def packed(
    groups: Sequence[Sequence[Passage]],
    *,
    terms: Sequence[str],
    shown: Collection[str],
    tokens: int,
    count: Callable[[str], int],
) -> list[Passage]:
    """The groups that fit, best first. Each is a hit, then the messages that must come with it.

    The result has each group backwards, so that cutting its end never leaves an order alone.
    `shown` holds the texts that the model will see anyway.
    """
    taken: dict[tuple[int, int], Passage] = {}
    texts, days = set(shown), set[object]()
    room, misses = tokens - count(written([])), 0
    for rank, (hit, *corrections) in enumerate(groups):
        if room < _PER_HEADING + _PER_LINE:
            break
        if len(hit.text) >= _LEAST_REPEAT and hit.text in texts and _key(hit) not in taken:
            continue
        # The best hits are the likeliest to be needed whole.
        share = max(tokens // min(3 * rank + 3, 16), room // (len(groups) - rank), _LEAST_SHARE)
        new = [each for each in (*reversed(corrections), hit) if _key(each) not in taken]
        share = min(share, max(room // max(len(new), 1) - _PER_HEADING - 2 * _PER_LINE, 20))
        least = _LEAST_SHARE if taken else 0  # but a scrap of the best hit is better than nothing
        cut = [_shortened(each, terms, max(share, least), count) for each in new]
        new_days = {day_of(each) for each in new} - days
        cost = sum([each + _PER_LINE for _, each in cut]) + _PER_HEADING * len(new_days)
        if cost > room:
            if (misses := misses + 1) > _MISSES:
                break
            continue
        taken.update((_key(each), each) for each, _ in cut)
        texts.add(hit.text)
        room, days = room - cost, days | new_days
    return list(taken.values())


def _key(passage: Passage) -> tuple[int, int]:
    return passage.reference.owner, passage.reference.seq


def _shortened(
    passage: Passage, terms: Sequence[str], tokens: int, count: Callable[[str], int]
) -> tuple[Passage, int]:
    """The passage, or the part of it that matches and fits `tokens`, with its cost."""
    text = passage.text
    width, shorter = min(len(text), tokens * 6), passage
    if width == len(text) and (cost := count(text) + text.count("\n")) <= tokens:
        return passage, cost
    excerpts = Excerpts(text, terms)
    while True:
        if width < len(text):
            start, end = excerpts.best(width)
            reference = replace(passage.reference, start=start, end=end)
            shorter = passage_of(reference, passage.message, passage.session_id)
        cost = count(shorter.text) + shorter.text.count("\n") + (width < len(text)) * 6
        if cost <= tokens or width <= 20:
            return shorter, cost
        width = max(20, min(int(width * tokens / cost), width * 9 // 10))
