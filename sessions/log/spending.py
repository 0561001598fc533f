"""The requests to models that a log's events stand for."""

from typing import NamedTuple

from sessions.messages.parts import Json
from sessions.tokens.spending import counts_of

# In a message's `extra`, in place of what its `usage` says: a list of each request's model and
# counts. An erased reply keeps its own this way, and an exported copy has none.
KEY = "spent"


class Spent(NamedTuple):
    model: str | None
    counts: dict[str, int]


def spent_by_message(extra: Json) -> list[Spent]:
    if "source" in extra:  # a rollover's copy, whose original is counted
        return []
    if KEY in extra:
        return [Spent(*each) for each in extra[KEY]]
    if not (usage := extra.get("usage")):
        return []
    request = extra.get("request")
    recorded = (request.get("model") or {}).get("name") if isinstance(request, dict) else None
    # Failing the rest, the model that the request was prepared for.
    said = [usage.get("model"), recorded, extra.get("metadata", {}).get("model")]
    names = (each for each in [*said, extra.get("bill", {}).get("model")] if type(each) is str)
    return [Spent(next(names, None), counts_of(usage))]


def spent_by_summary(stored: Json) -> list[Spent]:
    return [
        each for usage in stored.get("usage", ()) for each in spent_by_message({"usage": usage})
    ]
