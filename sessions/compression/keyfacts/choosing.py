"""Chooses the facts that tell the most per token, counting nothing that is already told."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from functools import cache
from heapq import heapify, heappop, heappush
from itertools import count as count_from

from sessions.compression.keyfacts.notes import Fact

Count = Callable[[str], int]

_ATTEMPTS = 32  # two or three are usual
_SHARE_OF_LABELS = 0.35  # a label serves several facts, so the first isn't charged for it all
_LEAST_PER_TOKEN = 0.03  # below this, a shorter summary is the better one


def choose(
    facts: list[Fact], write: Callable[[Container[Fact]], str], limit: int, count: Count
) -> str:
    """The text of the best facts that fit in `limit` tokens, or "" if none does."""
    fixed = count(write(()))
    room = limit - fixed
    ranking = _ranking(facts, room, cache(count))
    picks: list[list[Fact]] = []
    spent = [0]
    # A pick's cost leaves out how it is joined to the rest, so aim, measure and aim again.
    best, fitting, too_many, aim = "", 0, len(facts) + 1, float(room)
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
            if used >= room * 0.96:
                break
    return best


def _ranking(facts: list[Fact], limit: int, count: Count) -> Iterator[tuple[list[Fact], int]]:
    """Facts with those they need, and their cost, best first. Lazy greedy weighted coverage."""
    chosen: set[Fact] = set()
    told: set[str] = set()

    def price(fact: Fact) -> tuple[float, list[Fact]]:
        """What it tells per token, and all that would come with it."""
        group = [fact]
        for member in group:
            group += [need for need in member.needs if need not in chosen and need not in group]
        labels = sum([count(member.text) + 1 for member in group[1:]])
        cells = [
            cell
            for member in group
            for other, cell in member.crossings
            if (other in chosen or other in group) and cell not in group
        ]
        offers = fact.offers
        if cells:
            offers = {term: worth for cell in (*cells, fact) for term, worth in cell.offers.items()}
        gain = sum([worth for term, worth in offers.items() if term not in told])
        cost = sum([count(each.text) + 1 for each in (fact, *cells)]) + labels * _SHARE_OF_LABELS
        return gain / cost, group + cells

    # Each starts at a cheap upper bound, and is priced in full only when it comes to the top.
    heap = [
        (-sum(fact.offers.values()) / (count(fact.text) + 1), -number, fact)
        for number, fact in enumerate(facts)
    ]
    heapify(heap)
    orders = count_from(len(facts))
    waiting: defaultdict[Fact, dict[Fact, None]] = defaultdict(dict)
    while heap:
        bound, order, fact = heappop(heap)
        if -bound < _LEAST_PER_TOKEN:
            return
        if fact in chosen:
            continue
        density, group = price(fact)
        if density < -bound:
            heappush(heap, (-density, order, fact))
            for need in group[1:]:
                waiting[need][fact] = None
            continue
        cost = sum([count(member.text) + 1 for member in group])
        if cost > limit:
            continue
        chosen.update(group)
        changed: dict[Fact, None] = {}
        for member in group:
            told.update(member.offers)
            changed |= waiting.pop(member, {})
            changed |= {other: None for other, _ in member.crossings}
        for other in changed:
            if other not in chosen:
                heappush(heap, (-price(other)[0], next(orders), other))
        yield group, cost
