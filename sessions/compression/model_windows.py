"""Models' context windows, from the table that genai-prices ships."""

import re
from contextlib import suppress

from sessions.errors import InvalidArgument
from sessions.limits import check_name

_PREFIX = re.compile(r"^[\w-]+[:/]")  # openai:gpt-5, models/gemini-2.5-pro, ft:gpt-4o-mini:acme


def window_of(name: str) -> int:
    """The window that the model's maker gives, or else the smallest that any host gives."""
    from genai_prices.data_snapshot import get_snapshot

    table, whole = get_snapshot(), check_name("The model's name", name).lower().strip()
    bare = _PREFIX.sub("", whole).partition(":")[0]
    routed = []
    for each in (whole, bare):
        with suppress(LookupError):
            maker, model = table.find_provider_model(each, None, None, None)
            if model.context_window:
                return model.context_window
            routed += [f"{maker.id}/{each}", f"{maker.id}/{model.id}"]  # as gateways name it
    for each in (whole, bare, *routed):
        hosted = (provider.find_model(each) for provider in table.providers)
        if windows := [model.context_window for model in hosted if model and model.context_window]:
            return min(windows)
    raise InvalidArgument(
        f"The context window of {name!r} is not known. Pass context_window=, or upgrade "
        "genai-prices if the model is new."
    )
