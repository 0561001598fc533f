"""Chooses the facts that tell the most per token, counting nothing that is already told."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from functools import cache
from heapq import heapify, heappop, heappush

from sessions.compression.keyfacts.notes import Fact

Count = Callable[[str], int]

_SHARE_OF_LABELS = 0.35  # a label serves several facts, so the first isn't charged for it all
_LEAST_PER_TOKEN = 0.03  # below this, a shorter summary is the better one


def choose(
    facts: list[Fact], write: Callable[[Container[Fact]], str], limit: int, count: Count
) -> str:
    """The text of the best facts that fit in `limit` tokens."""
    picks: list[tuple[list[Fact], int]] = []
    ranking = _ranking(facts, limit, cache(count))
    # The cost of a pick leaves out how it is joined to the rest, so aim, measure and aim again.
    best, fitting, too_many, aim = "", 0, len(facts) + 1, limit * 1.0
    while too_many - fitting > 1:
        spent = taken = 0
        while taken < too_many - 1:
            if taken == len(picks):
                if not (pick := next(ranking, None)):
                    too_many = taken + 1
                    break
                picks.append(pick)
            if taken > fitting and spent + picks[taken][1] > aim:
                break
            spent += picks[taken][1]
            taken += 1
        if taken == fitting:
            break
        text = write({fact for group, _ in picks[:taken] for fact in group})
        tokens = count(text)
        if tokens > limit:
            too_many = taken
        else:
            best, fitting = text, taken
            if tokens >= limit * 0.98:
                break
        aim = spent * limit * 0.995 / max(tokens, 1)
    return best


def _ranking(facts: list[Fact], limit: int, count: Count) -> Iterator[tuple[list[Fact], int]]:
    """Facts with those they need, and their cost, best first. Lazy greedy weighted coverage."""
    chosen: set[Fact] = set()
    told: set[str] = set()

    def missing(fact: Fact) -> list[Fact]:
        group = [fact]
        for member in group:
            group += [need for need in member.needs if need not in chosen and need not in group]
        return group

    def density(fact: Fact, group: list[Fact]) -> float:
        gain = sum([worth for term, worth in fact.offers.items() if term not in told])
        labels = sum([count(member.text) + 1 for member in group[1:]])
        return gain / (count(fact.text) + 1 + labels * _SHARE_OF_LABELS)

    # Each starts at its upper bound, and is priced in full only when it comes to the top.
    heap = [(-density(fact, [fact]), -number, fact) for number, fact in enumerate(facts)]
    heapify(heap)
    waiting: defaultdict[Fact, list[tuple[int, Fact]]] = defaultdict(list)
    while heap:
        bound, order, fact = heappop(heap)
        if fact in chosen:
            continue
        if -bound < _LEAST_PER_TOKEN:
            return
        group = missing(fact)
        now = density(fact, group)
        if now < -bound:
            heappush(heap, (-now, order, fact))
            for need in group[1:]:
                waiting[need].append((order, fact))
            continue
        cost = sum([count(member.text) + 1 for member in group])
        if cost > limit:
            continue
        chosen.update(group)
        for member in group:
            told.update(member.offers)
        for member in group:  # what waited for these has become cheaper
            for order, other in waiting.pop(member, ()):
                if other not in chosen:
                    heappush(heap, (-density(other, missing(other)), order, other))
        yield group, cost
