"""Takes the pieces of the highest priority that fit, each with all that it needs."""

import heapq
from collections.abc import Iterable

from sessions.compression.keyfacts.lines import Line, Piece
from sessions.compression.keyfacts.priorities import WORTH_SAYING
from sessions.compression.keyfacts.summary_text import DAY_HEADING, head_of, write
from sessions.compression.keyfacts.talk import Talk

_MOST_MISFITS = 300  # candidates in a row that were too large, after which the room counts as full


class Choice:
    def __init__(self, talk: Talk) -> None:
        self._talk, self._room = talk, talk.room
        self._line_of = {piece: line for line in talk.lines for piece in line.pieces}
        self._paid: set[Piece | Line | str] = set()  # pieces, heads of lines, and days
        self._additions: list[list[Piece]] = []
        self._spent = 0

    def take_in_order(self, pieces: Iterable[Piece], share: float) -> None:
        """Until one doesn't fit in that share of the room."""
        most = share * self._room
        for piece in pieces:
            if not (costs := self._costs(piece, most - self._spent)) and piece not in self._paid:
                return
            self._take(costs)

    def take_best(self, pieces: Iterable[Piece]) -> None:
        """A piece that needs others waits until their mean priority is the best there is."""
        misfits = 0
        # The newer of two equal pieces comes first.
        queue = [
            (-p.priority, -at, False, p)
            for at, p in enumerate(pieces)
            if p.priority >= WORTH_SAYING
        ]
        heapq.heapify(queue)
        while queue and misfits < _MOST_MISFITS:
            _, place, has_waited, piece = heapq.heappop(queue)
            if piece in self._paid:
                continue
            if not (costs := self._costs(piece, self._room - self._spent)):
                misfits += 1
                continue
            sizes = {each: cost for each, cost in costs.items() if isinstance(each, Piece)}
            mean = sum([each.priority * cost for each, cost in sizes.items()]) / sum(sizes.values())
            if has_waited or mean >= piece.priority - 1e-9:
                self._take(costs)
                misfits = 0
            else:
                heapq.heappush(queue, (-mean, place, True, piece))

    def text(self) -> str:
        """Costs were added up piece by piece, so the whole may need its last additions undone."""
        while True:
            text = write(self._talk.lines, self._paid)
            excess = self._talk.count(text) - self._room
            if excess <= 0 or not self._additions:
                return text
            while excess > 0 and self._additions:
                self._paid.difference_update(undone := self._additions.pop())
                excess -= self._talk.tokens(undone) + 1

    def _costs(self, piece: Piece, most: float) -> dict[Piece | Line | str, int]:
        """What taking this piece would add. Empty if that is more than `most` tokens."""
        costs: dict[Piece | Line | str, int] = {}
        waiting, total, count = [piece], 0, self._talk.count
        while waiting:
            piece = waiting.pop()
            if piece in costs or piece in self._paid or piece not in self._line_of:
                continue
            line = self._line_of[piece]
            total += costs.setdefault(
                piece, count(piece.text) + (not piece.text or bool(piece.group))
            )
            if line not in self._paid and line not in costs:
                total += costs.setdefault(line, count(head_of(line)))
            if line.day and line.day not in self._paid and line.day not in costs:
                total += costs.setdefault(line.day, count(DAY_HEADING.format(line.day)))
            if total > most:
                return {}
            waiting += piece.needs
        return costs

    def _take(self, costs: dict[Piece | Line | str, int]) -> None:
        self._paid.update(costs)
        self._spent += sum(costs.values())
        self._additions.append([each for each in costs if isinstance(each, Piece)])
