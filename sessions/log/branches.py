"""The shape of a log, from its rewinds alone.

Every event follows the one before it, except a rewind. So a log is a row of *runs*, each begun by
a rewind, and a branch is a few ranges of seqs.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

Span = tuple[int, int]  # first and last, inclusive


class Branches:
    def __init__(self, rewinds: Iterable[tuple[int, int]] = ()) -> None:
        self.parents = dict(sorted(rewinds))  # of the rewinds, by seq
        self._starts = [0, *self.parents]

    @property
    def newest(self) -> int:
        return self._starts[-1]

    def run_start(self, seq: int) -> int:
        return self._starts[bisect_right(self._starts, seq) - 1]

    def run_end(self, seq: int, head: int) -> int:
        after = bisect_right(self._starts, seq)
        return min(head, self._starts[after] - 1) if after < len(self._starts) else head

    def backwards(self, tip: int) -> Iterator[Span]:
        """The branch that leads to `tip`, newest span first."""
        while tip:
            start = self.run_start(tip)
            yield max(start, 1), tip
            tip = self.parents.get(start, 0)

    def spans(self, tip: int, after: int = 0) -> list[Span]:
        """The branch that leads to `tip`, oldest span first, past the seq `after`."""
        spans = ((max(first, after + 1), last) for first, last in self.backwards(tip))
        return [(first, last) for first, last in spans if first <= last][::-1]

    def leads_to(self, seq: int, tip: int) -> bool:
        for first, last in self.backwards(tip):
            if first <= seq:
                return seq <= last
        return False

    def abandoned(self, previous: int, to: int) -> list[Span]:
        """What leads to `previous` and not to `to`."""
        shared = dict(self.backwards(to))
        left = ((shared.get(first, first - 1) + 1, last) for first, last in self.spans(previous))
        return [(first, last) for first, last in left if first <= last]

    def newest_after(self, seq: int, head: int) -> int:
        """The newest event whose branch holds `seq`."""
        own = self.run_start(seq)
        runs, newest = {own}, own
        for start in self._starts[
            bisect_right(self._starts, seq) : bisect_right(self._starts, head)
        ]:
            if (parent := self.parents[start]) >= seq and self.run_start(parent) in runs:
                runs.add(start)
                newest = start
        return self.run_end(newest, head)


def as_spans(seqs: Iterable[int]) -> list[Span]:
    return spans_in_order(sorted(set(seqs)))


def spans_in_order(seqs: Iterable[int]) -> list[Span]:
    """They keep the order given, so only neighbours are joined."""
    spans: list[Span] = []
    for seq in seqs:
        if spans and spans[-1][1] == seq - 1:
            spans[-1] = spans[-1][0], seq
        else:
            spans.append((seq, seq))
    return spans


def without(spans: Iterable[Span], holes: Sequence[Span]) -> list[Span]:
    """What is left of the spans. The holes must be in order, and not overlap."""
    left: list[Span] = []
    for first, last in spans:
        for start, end in holes[max(0, bisect_right(holes, (first, 0)) - 1) :]:
            if start > last:
                break
            left.append((first, start - 1))
            first = max(first, end + 1)
        left.append((first, last))
    return [(first, last) for first, last in left if first <= last]


def pages(
    spans: Iterable[Span], size: int, most: int, *, backwards: bool
) -> Iterator[Sequence[Span]]:
    """The spans in groups of `size` seqs, then twice that and so on, up to `most`."""
    page: list[Span] = []
    room = size
    for first, last in spans:
        while first <= last:
            taken = min(room, last - first + 1)
            if backwards:
                page.append((last - taken + 1, last))
                last -= taken
            else:
                page.append((first, first + taken - 1))
                first += taken
            room -= taken
            if not room:
                yield page
                page = []
                room = size = min(2 * size, most)
    if page:
        yield page
