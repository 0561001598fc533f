"""Looking a model up, by any of the names that SDKs, gateways and frameworks give it.

table.json is made from LiteLLM's table by scripts/update_model_table.py. For a model that is newer
than that, the table of genai-prices may have a window.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from msgspec.json import decode

from sessions.models.families import INPUT_LIMITS

_HOST = re.compile(r"^[\w-]+:(?=[a-z])")  # openai:gpt-5, ft:gpt-4o-mini:acme
_BEDROCK = re.compile(r"^([a-z-]+\.)+(?=[a-z]{2})|-v\d+$")  # us.anthropic.claude-haiku-4-5-v1
_VERSION = re.compile(r"([-@]\d{4}-?\d\d-?\d\d|-latest|-0|-(preview|exp)(-[\d-]+)?)$")
_MEDIA = {"images": "image", "audio": "audio", "video": "video", "documents": "pdf"}


def media_of(name: str) -> dict[str, bool]:
    """Which kinds of attachment the model takes. Empty if it is not in the table."""
    row = _row(name)
    return {rule: kind in row for rule, kind in _MEDIA.items()} if row else {}


@lru_cache(256)
def limit_of(name: str, *, looks_further: bool) -> int | None:
    """The most tokens that a prompt may have.

    `looks_further` also tries the table of genai-prices, which takes a fifth of a second to load.
    """
    row = _row(name)
    limit: int | None = row[0] if row else _window_of(name) if looks_further else None
    for pattern, least, most in INPUT_LIMITS:
        if limit and limit >= least and re.search(pattern, name):
            return most
    return limit


@cache
def _table() -> dict[str, list[Any]]:
    data = Path(__file__).with_name("table.json").read_bytes()
    models: dict[str, list[Any]] = decode(data)["models"]
    return models


def _row(name: str) -> list[Any] | None:
    return next(filter(None, map(_table().get, spellings(name))), None)


def spellings(name: str) -> Iterator[str]:
    """From the most exact to the barest."""
    if "claude" in name:  # gateways write claude-sonnet-4.5
        name = re.sub(r"(?<=\d)\.(?=\d)", "-", name)
    yield name
    yield name.replace(":", "/", 1)
    bare = name.rpartition("/")[2]
    yield bare
    while (shorter := _HOST.sub("", bare)) != bare and bare.partition(":")[0] not in _table():
        bare = shorter
    yield bare
    yield (bare := bare.partition(":")[0])
    yield (bare := _BEDROCK.sub("", bare))
    yield _VERSION.sub("", bare)


def _window_of(name: str) -> int | None:
    """The window that the model's maker gives, or else the smallest that any host gives."""
    from genai_prices.data_snapshot import get_snapshot

    providers = get_snapshot().providers
    for spelling in spellings(name):
        makers = [p for p in providers if p.model_match and p.model_match.is_match(spelling)]
        for hosts in (makers, providers):
            found = (host.find_model(spelling) for host in hosts)
            if windows := [each.context_window for each in found if each and each.context_window]:
                return min(windows)
    return None
