"""Providers' prompt caches, simulated from their documented rules, and the bills that follow."""

import json
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from genai_prices import Usage, calc_price

from sessions import Estimate, parse_message
from sessions.tokens.cost import Costs

LEAST_CACHED = 1_024  # tokens
_COSTS = Costs("anthropic", Estimate().count)


class Block(NamedTuple):
    """The unit that a cache compares."""

    content: str
    tokens: int
    is_marked: bool = False


def blocks_of(messages):
    """Those of messages in the anthropic format."""
    blocks = []
    for message in messages:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            bare = {key: value for key, value in block.items() if key != "cache_control"}
            text = json.dumps({"role": message["role"], "content": [bare]}, sort_keys=True)
            blocks.append(Block(text, _tokens_of(text), "cache_control" in block))
    return blocks


@cache
def _tokens_of(text):
    message = parse_message(json.loads(text), format="anthropic")
    return _COSTS.message(message.role, message.parts)


def tokens_in(blocks):
    return sum(block.tokens for block in blocks)


class PromptCache:
    """It bills requests at the listed prices of `model`."""

    model: str

    def __init__(self):
        self._stored = set()
        self.sent = self.read = 0

    def expire(self):
        self._stored.clear()

    def price(self, blocks, output, *, keeps=True):
        """In US dollars. Without `keeps`, the request leaves no trace."""
        digests = accumulate((b.content for b in blocks), lambda *pair: hash(pair))
        prefixes = list(zip(digests, accumulate(b.tokens for b in blocks), strict=True))
        read, written, stored = self._served(blocks, prefixes)
        if keeps:
            self._stored.update(digest for digest, size in stored if size >= LEAST_CACHED)
            self.sent, self.read = self.sent + tokens_in(blocks), self.read + read
        return self.listed(tokens_in(blocks), output, read, written)

    def listed(self, sent, output, read=0, written=0):
        usage = Usage(
            input_tokens=sent,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=output,
        )
        return float(calc_price(usage, self.model).total_price)

    def _longest(self, prefixes):
        return max((size for digest, size in prefixes if digest in self._stored), default=0)


class ClaudeCache(PromptCache):
    """It stores only at markers, at a surcharge, and looks a little way back from each."""

    model = "claude-sonnet-4-5"
    LOOK_BACK = 20  # blocks

    def _served(self, blocks, prefixes):
        marks = [at for at, block in enumerate(blocks) if block.is_marked]
        near = [p for at in marks for p in prefixes[max(at + 1 - self.LOOK_BACK, 0) : at + 1]]
        read, marked = self._longest(near), prefixes[marks[-1]][1] if marks else 0
        return read, marked - read if marked >= LEAST_CACHED else 0, [prefixes[at] for at in marks]


class GptCache(PromptCache):
    """It stores every prefix free of charge, and serves whole steps of it."""

    model = "gpt-5"
    STEP = 128  # tokens

    def _served(self, blocks, prefixes):
        return self._longest(prefixes) // self.STEP * self.STEP, 0, prefixes
