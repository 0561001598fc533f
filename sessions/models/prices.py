"""What requests cost, by the table of genai-prices."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from sessions.models.table import spellings

_Rates = tuple[tuple[str, Decimal], ...]


class RunningCost:
    """Adds up one model's requests. Those at the same rates are priced together, for speed."""

    def __init__(self, name: str | None) -> None:
        self._model = _priced_model(name.lower()) if name else None
        self._counts: dict[_Rates, Counter[str]] = {}
        self._requests: Counter[_Rates] = Counter()
        self._is_known = self._model is not None

    def add(self, counts: Mapping[str, int], at: datetime) -> None:
        if not (self._model and counts):
            self._is_known = False
            return
        size, prices = counts.get("input_tokens", 0), vars(self._model.get_prices(at))
        rates = tuple([(k, _rate(v, size)) for k, v in prices.items() if v is not None])
        self._is_known &= bool(rates)
        self._counts.setdefault(rates, Counter()).update(counts)
        self._requests[rates] += 1

    def total(self) -> float | None:
        """In US dollars. None if any of the requests has no known price."""
        if not self._is_known:
            return None
        from genai_prices.types import ModelPrice, Usage

        total = Decimal(0)
        for rates, counts in self._counts.items():
            price = ModelPrice(**dict(rates))
            fee = price.calc_price(Usage())["total_price"]  # some charge for each request
            try:
                total += price.calc_price(Usage(**counts))["total_price"]
            except ValueError:  # the counts contradict each other
                return None
            total += fee * (self._requests[rates] - 1)
        return float(total)


def _rate(price: Any, input_tokens: int) -> Decimal:
    """A long prompt may move the whole request to a dearer tier."""
    if isinstance(price, Decimal):
        return price
    reached = [tier.price for tier in price.tiers if input_tokens > tier.start]
    rate: Decimal = reached[-1] if reached else price.base
    return rate


def _priced_model(name: str) -> Any:
    """At the host that the name begins with, as in `groq/...` or `groq:...`, or else its maker."""
    from genai_prices.data_snapshot import get_snapshot

    providers = get_snapshot().providers
    prefix = name.replace(":", "/").partition("/")[0]
    hosts = [(p, name[len(prefix) + 1 :]) for p in providers if p.id == prefix]
    makers = [
        (provider, spelling)
        for spelling in spellings(name)
        for provider in providers
        if provider.model_match and provider.model_match.is_match(spelling)
    ]
    found = (p.find_model(spelling, all_providers=providers) for p, spelling in hosts + makers)
    return next(filter(None, found), None)
