"""Replaying a conversation under one setting, and measuring each of its requests.

The cached share is what repeats the start of the request before, where that has 1,024 tokens or
more. A reply costs a token for every four characters. Details are the names, numbers and ids that
replies took from earlier messages, and the share is of those that their requests still held.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from genai_prices import Usage, calc_price

from sessions import (
    Compression,
    Context,
    InvalidArgument,
    Memory,
    Message,
    Store,
    parse_message,
)

_LEAST_CACHED = 1_024  # tokens; providers cache no shorter prefix
_WORD = re.compile(r"\w[\w./@-]{2,80}")
# A detail has a digit or a mark inside it, or a capital in the middle of a sentence.
_DETAIL = re.compile(r"[\d_/@]|\w\.\w")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w{2,80}")


class Setting(NamedTuple):
    name: str
    compression: Compression | None
    memory: bool

    @property
    def limit(self) -> int | None:
        return self.compression.max_tokens if self.compression else None


@dataclass
class Run:
    setting: Setting
    sizes: list[int] = field(default_factory=list)  # tokens, of each request
    cached: int = 0
    cost: float = 0
    checkpoints: int = 0
    reused: int = 0  # details that replies took from earlier messages
    held: int = 0  # of those, how many the reply's request held
    lost: list[str] = field(default_factory=list)
    whole: int = 0  # messages that the last request shows as they were

    def as_json(self) -> dict[str, Any]:
        return {
            "strategy": self.setting.name,
            "max_tokens": self.setting.limit,
            "memory": self.setting.memory,
            "checkpoints": self.checkpoints,
            "input_tokens": sum(self.sizes),
            "largest_request": max(self.sizes),
            "cache_share": self.cached / sum(self.sizes),
            "cost": self.cost,
            "details_kept": self.held / self.reused if self.reused else None,
            "details_lost": list(dict.fromkeys(self.lost)),
            "messages_kept": self.whole,
            "request_tokens": self.sizes,
        }


def price(model: str, tokens: int, cached: int, output: int) -> float:
    """Claude also charges for what it writes to the cache."""
    written = tokens - cached if "claude" in model and tokens >= _LEAST_CACHED else 0
    usage = Usage(
        input_tokens=tokens,
        cache_read_tokens=cached,
        cache_write_tokens=written,
        output_tokens=output,
    )
    try:
        return float(calc_price(usage, model).total_price)
    except LookupError:
        raise InvalidArgument(f"No price is known for {model!r}. Name another --model.") from None


async def replay(messages: list[Message], setting: Setting, model: str) -> Run:
    """With a `prepare()` before each reply, as an application makes one."""
    run, known, before = Run(setting), set[str](), None
    words: dict[Any, set[str]] = {}  # of each item that a request has shown
    memory = Memory(enabled=setting.memory)
    async with Store(":memory:", compression=setting.compression, memory=memory) as store:
        session = await store.new_session(format=messages[0].format)
        for step in _steps(messages):
            text = "\n".join(message.transcript for message in step)
            if step[0].role == "assistant" and step[0] is not messages[0]:
                context = await session.prepare()
                cached, reply_tokens = _cached(before, context), len(text) // 4
                run.sizes.append(context.tokens.total)
                run.cached += cached
                run.cost += price(model, context.tokens.total, cached, reply_tokens)
                _note_details(run, _details(text) & known, context, words)
                run.whole = sum(not i.clipped and i.seq in context.originals for i in context.items)
                before = context
            if step[0].role != "system":
                known |= _words(text)
            await session.append(*[each.payload for each in step], created_at=step[0].created_at)
        run.checkpoints = len(await session.checkpoints())
    return run


def _steps(messages: list[Message]) -> Iterator[list[Message]]:
    """Each message alone, but the items of one reply together."""
    step = messages[:1]
    for message in messages[1:]:
        if not message.role == step[0].role == "assistant":
            yield step
            step = []
        step.append(message)
    yield step


def _cached(before: Context | None, context: Context) -> int:
    """The tokens with which the request before also began."""
    if before is None or before.system_prompt != context.system_prompt:
        return 0
    same = 0
    while same < min(len(before.messages), len(context.messages)):
        if before.messages[same] != context.messages[same]:
            break
        same += 1
    shared = context.tokens.total - sum(item.tokens for item in context.items[same:])
    return shared if shared >= _LEAST_CACHED else 0


def _words(text: str) -> set[str]:
    return {word.rstrip("./-") for word in _WORD.findall(text)}


def _details(text: str) -> set[str]:
    return {word for word in _words(text) if _DETAIL.search(word)} | set(_NAME.findall(text))


def _note_details(run: Run, reused: set[str], context: Context, words: dict[Any, set[str]]) -> None:
    missing = reused - _words(context.system_prompt or "")
    for item, payload in zip(context.items[::-1], context.messages[::-1], strict=True):
        if not missing:
            break
        if item.seq is None or item not in words:
            words[item] = _words(parse_message(payload, context.format).transcript)
        missing -= words[item]
    run.reused += len(reused)
    run.held += len(reused) - len(missing)
    run.lost += sorted(missing)
