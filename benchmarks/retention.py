"""What each compression strategy keeps, and what it costs.

    python -m benchmarks.retention [--plot docs/images/retention.png]

Conversations are replayed one message at a time, and the context is taken just before each model
message. KeyFacts was developed on the first 50 airline conversations; the others are held out.
"""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from sessions import Compression
from tests.support import data

FIGURE = re.compile(r"\d[\d:.-]+\d")
CHINESE_PUNCTUATION = re.compile(r"[，。！？；、,!?;（）()\s]")
CHAINED = 6  # Chinese conversations to a session, as one alone never reaches the limit


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def needed_values(message, earlier):
    """The id-like arguments of this message's calls that an earlier message supplied."""
    arguments = [
        json.loads(call["function"]["arguments"]) for call in message.get("tool_calls") or ()
    ]
    if isinstance(message["content"], list):
        arguments += [block["input"] for block in message["content"] if block["type"] == "tool_use"]
    return [
        value
        for value in strings(arguments)
        if " " not in value and 5 <= len(value) <= 120 and re.search(r"[\d_/]", value)
        if any(value in text for text in earlier)
    ]


def stated_figures(message, earlier):
    """Every clause so far that gives a price, a time, a year or a telephone number."""
    clauses = (clause for text in earlier for clause in CHINESE_PUNCTUATION.split(text))
    return {clause for clause in clauses if FIGURE.search(clause)}


@dataclass
class Corpus:
    name: str
    conversations: list
    limit: int
    format: str = "openai"
    needs: Callable = needed_values


def airline(part=slice(None), name="airline"):
    return Corpus(name, data.conversations("airline")[part], 1_500)


def coding():
    return Corpus("coding", [[message for message, _ in data.coding()]], 20_000, "anthropic")


def chinese():
    talks = data.conversations("chinese")
    chains = (talks[start : start + CHAINED] for start in range(0, len(talks), CHAINED))
    conversations = [[message for talk in chain for message in talk] for chain in chains]
    return Corpus("Chinese", conversations, 1_500, needs=stated_figures)


@dataclass
class Tally:
    needed: int = 0
    held: int = 0
    sizes: list = field(default_factory=list)  # of each context, without the system prompt
    sent: int = 0
    cached: int = 0
    seconds: list = field(default_factory=list)  # CPU time of each compression

    @property
    def retention(self):
        return self.held / self.needed


@dataclass
class Request:
    messages: list
    tokens: list  # of each message
    system: int = 0


async def with_sessions(store, corpus, conversation, tally, **options):
    """The request before each model message, under `Compression(max_tokens=limit, **options)`."""
    checkpoints = []
    compression = Compression(max_tokens=corpus.limit, on_compress=checkpoints.append, **options)
    session = await store.new_session(format=corpus.format, compression=compression)
    for message in conversation:
        if message["role"] == "assistant":
            yield request_of(await session.context(), store)
        started = time.process_time()
        await session.append(message)
        if checkpoints:
            tally.seconds.append(time.process_time() - started)
            checkpoints.clear()
