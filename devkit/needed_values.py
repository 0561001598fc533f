"""Replays a conversation, and measures what each request holds."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import contains

from devkit import data
from devkit.text_corpus import strings
from sessions import Compression

FIGURE = re.compile(r"\d[\d:.-]+\d")
CHAINED = 6  # Chinese conversations to a session, as one alone never reaches the limit


def text_of(value):
    return "\n".join(strings(value))


def needed_values(message, earlier):
    """The id-like arguments of this message's calls that an earlier message supplied."""
    calls = message.get("tool_calls") or ()
    arguments = [json.loads(call["function"]["arguments"]) for call in calls]
    if isinstance(message["content"], list):
        arguments += [block["input"] for block in message["content"] if block["type"] == "tool_use"]
    return [
        value
        for value in strings(arguments)
        if " " not in value and 5 <= len(value) <= 120 and re.search(r"[\d_/]", value)
        if value in earlier
    ]


def stated_figures(message, earlier):
    """For talk without tools: every price, time, year and telephone number so far."""
    return set(FIGURE.findall(earlier))


@dataclass
class Corpus:
    name: str
    conversations: list
    limit: int
    format: str = "openai"
    needs: Callable = needed_values
    holds: Callable = contains  # given a request's text and a needed value


def airline(part=slice(None), name="airline", dataset=data.DEFAULT):
    return Corpus(name, dataset.conversations("airline")[part], 1_500)


def coding(part=slice(None), dataset=data.DEFAULT):
    return Corpus(
        "coding", [[message for message, _ in dataset.coding()][part]], 20_000, "anthropic"
    )


def chinese(part=slice(None), dataset=data.DEFAULT):
    talks = dataset.conversations("chinese")
    chains = (talks[start : start + CHAINED] for start in range(0, len(talks), CHAINED))
    conversations = [[message for talk in chain for message in talk] for chain in chains]
    return Corpus("Chinese", conversations[part], 1_500, needs=stated_figures)


@dataclass
class Tally:
    needed: int = 0
    missed: list = field(default_factory=list)
    sizes: list = field(default_factory=list)  # of each context, without the system prompt

    @property
    def retention(self):
        return 1 - len(self.missed) / self.needed

    def add(self, needed, holds, request):
        held = text_of([message for message, _ in request]) if needed else ""
        self.needed += len(needed)
        self.missed += [value for value in needed if not holds(held, value)]
        self.sizes.append(sum(tokens for _, tokens in request))


async def measure(store, corpus, requests):
    """`requests` replays one conversation, and yields the request before each model message.

    That is its messages, each with its tokens, without the system prompt.
    """
    tally = Tally()
    for conversation in corpus.conversations:
        replay = requests(store, corpus, conversation)
        earlier = ""
        for message in conversation:
            if message["role"] == "assistant":
                request = await anext(replay)
                tally.add(corpus.needs(message, earlier), corpus.holds, request)
            if message["role"] != "system":
                earlier += text_of(message) + "\n"
        await replay.aclose()
    return tally


def compressed(**options):
    """Requests from a session under `Compression(max_tokens=the corpus's limit, **options)`."""

    async def requests(store, corpus, conversation):
        compression = Compression(max_tokens=corpus.limit, **options)
        session = await store.new_session(format=corpus.format, compression=compression)
        for message in conversation:
            if message["role"] == "assistant":
                context = await session.context()
                shown = zip(context.messages, context.items, strict=True)
                yield [(each, item.tokens) for each, item in shown if each["role"] != "system"]
            await session.append(message)

    return requests
