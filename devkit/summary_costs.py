"""What a summariser's requests cost, where a provider's cache serves a repeated prefix."""

import json
from itertools import takewhile

from sessions import Estimate

CACHED_PRICE = 0.1  # of an input token's


def blocks_of(body):
    """A request as the pieces that a cache compares, without its markers."""
    blocks = [
        ("tools", body.get("tools")),
        ("system", body.get("system", body.get("instructions"))),
    ]
    for message in body.get("messages") or body["input"]:
        content = message.get("content")
        rest = {key: value for key, value in message.items() if key != "content"}
        blocks += [(rest, part) for part in (content if isinstance(content, list) else [content])]
    return [json.dumps(_unmarked(block), sort_keys=True) for block in blocks]


def _unmarked(value):
    if isinstance(value, dict):
        if value.get("type") == "text":
            return value["text"]
        return {key: _unmarked(each) for key, each in value.items() if key != "cache_control"}
    if isinstance(value, list | tuple):
        items = list(map(_unmarked, value))
        return items[0] if len(items) == 1 else items
    return value


def input_cost(body, earlier):
    """In full-price tokens. Only what repeats the start of the `earlier` request is cached."""
    blocks = blocks_of(body)
    pairs = zip(blocks, blocks_of(earlier), strict=False)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    tokens = [Estimate().count(block.replace("\\n", "\n").replace("\\", "")) for block in blocks]
    return CACHED_PRICE * sum(tokens[:shared]) + sum(tokens[shared:])
