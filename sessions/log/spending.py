"""The requests to models that a log's events stand for."""

from typing import Any, NamedTuple

from sessions.messages.parts import ADK_EVENT, PYDANTIC_AI, Json
from sessions.tokens.usage import counts_of

# In a message's `extra`, in place of what its `usage` says: a list of each request's model and
# counts. An erased reply and a framework's keep theirs this way, and an exported copy has none.
KEY = "spent"


_LANGCHAIN = "langchain"  # a key of a message's metadata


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


def reported_in(payload: Json, extra: Json) -> Json:
    """What to add to `extra` for the usage that a framework keeps inside its message."""
    if PYDANTIC_AI in payload:
        held = _at(payload, PYDANTIC_AI, "message")
        usage, model = _at(held, "usage"), _at(held, "model_name")
    elif ADK_EVENT in payload:
        held = payload[ADK_EVENT]
        usage, model = _at(held, "usage_metadata"), _at(held, "model_version")
    elif held := extra and _at(extra, "metadata", _LANGCHAIN):
        about = _at(held, "response_metadata")
        usage, model = _at(held, "usage_metadata"), _at(about, "model_name") or _at(about, "model")
    else:
        return {}
    counts = counts_of(usage) if isinstance(usage, dict) else None
    return {KEY: [[model if type(model) is str else None, counts]]} if counts else {}


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def spent_by_summary(stored: Json) -> list[Spent]:
    return [
        each for usage in stored.get("usage", ()) for each in spent_by_message({"usage": usage})
    ]
