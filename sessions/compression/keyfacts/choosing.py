"""Chooses the facts that tell the most per token, counting nothing that is already told."""

import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from heapq import heapify, heappop, heappush
from itertools import count as numbers

from sessions.compression.keyfacts.notes import Fact
from sessions.tokens.cost import Count

_ATTEMPTS = 32  # two or three are usual
_SHARE_OF_LABELS = 0.7  # a label serves several facts, so the first isn't charged for it all
_MOST_NEEDS = 24  # an answer needs its question, which may be an answer too, and so on
_FULL = 0.98  # of the room: not worth another attempt
_NEARLY = 0.9  # of the next best: close enough to take without pricing that one too
_LEAST_PER_TOKEN = 0.03  # below this, a shorter summary is the better one


def choose(
    facts: list[Fact], write: Callable[[Container[Fact]], str], limit: int, count: Count
) -> str:
    """The text of the best facts that fit in `limit` tokens, or "" if none does."""
    fixed = count(write(()))
    room = limit - fixed
    ranking = _ranking(facts, room)
    picks: list[list[Fact]] = []
    spent = [0.0]
    # A pick's cost is rough, so aim, measure and aim again.
    best, fitting, too_many, aim = "", 0, sys.maxsize, float(room)
    for attempt in range(1, _ATTEMPTS + 1):
        while spent[-1] <= aim and (pick := next(ranking, None)):
            picks.append(pick[0])
            spent.append(spent[-1] + pick[1])
        taken = min(max(bisect_right(spent, aim) - 1, fitting + 1), len(picks), too_many - 1)
        if taken <= fitting:
            break
        text = write({fact for group in picks[:taken] for fact in group})
        used = count(text) - fixed
        aim = spent[taken] * room / max(used, 1) * (1 - attempt / _ATTEMPTS / 2)
        if used > room:
            too_many = taken
        else:
            best, fitting = text, taken
            if used >= room * _FULL:
                break
    return best


def _ranking(facts: list[Fact], limit: int) -> Iterator[tuple[list[Fact], float]]:
    """Facts with all that comes with them, and their cost, best first: a lazy greedy cover."""
    chosen: set[Fact] = set()
    told: set[str] = set()
    waiting: defaultdict[Fact, dict[Fact, None]] = defaultdict(dict)
    newest_first = numbers(0, -1)
    # Each starts at an upper bound, and is priced in full only when it comes to the top.
    bounds = ((sum(fact.offers.values()) / fact.cost, fact) for fact in facts)
    heap = [(-bound, next(newest_first), fact) for bound, fact in bounds if bound]
    heapify(heap)
    while heap:
        bound, order, fact = heappop(heap)
        if -bound < _LEAST_PER_TOKEN:
            return
        if fact in chosen:
            continue
        density, group = _price(fact, chosen, told)
        if density < max(_LEAST_PER_TOKEN, -heap[0][0] * _NEARLY if heap else 0):
            heappush(heap, (-density, order, fact))
            for member in group[1:]:
                waiting[member][fact] = None
            continue
        cost = sum([member.cost for member in group])
        if cost > limit:
            continue
        chosen.update(group)
        cheaper: dict[Fact, None] = {}
        for member in group:
            told.update(member.offers)
            cheaper.update(waiting.pop(member, {}))
            for other, _ in member.crossings:
                cheaper[other] = None
        for other in cheaper:
            if other not in chosen:
                heappush(heap, (-_price(other, chosen, told)[0], next(newest_first), other))
        yield group, cost


def _price(fact: Fact, chosen: set[Fact], told: set[str]) -> tuple[float, list[Fact]]:
    """What `fact` would add per token, and the facts that would be written for it."""
    group = [fact]
    cost = fact.cost
    for member in group:
        for need in member.needs:
            if need not in chosen and need not in group and len(group) < _MOST_NEEDS:
                group.append(need)
                cost += need.cost * _SHARE_OF_LABELS
    offers = fact.offers
    cells: dict[Fact, None] = {}
    for member in group:
        for other, cell in member.crossings:
            if (other in chosen or other in group) and cell is not fact and cell not in cells:
                cells[cell] = None
                cost += cell.cost
    if cells:
        offers = {term: worth for cell in (*cells, fact) for term, worth in cell.offers.items()}
    gain = 0.0
    for term, worth in offers.items():
        if term not in told:
            gain += worth
    return gain / cost, [*group, *cells]
