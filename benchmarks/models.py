"""Whether requests stay valid, within budget and cacheable, and what `model=` costs a turn.

python -m benchmarks.models [--quick]
"""

import argparse
import asyncio
import json

from benchmarks.timing import endless_messages, race, row, support_messages, table
from devkit import data
from devkit.build import calls, user
from devkit.pictures import picture, screenshot
from sessions import Store

MODELS = {
    "openai": "gpt-5",
    "responses": "gpt-5",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-flash",
}


async def replayed(store, budget, length):
    """The usage was recorded for the uncompressed conversation, so it is far above the budget."""
    session, sizes, fitting = await store.new_session(format="anthropic"), [], 0
    for message, usage in data.coding()[:length]:
        if message["role"] == "assistant":
            context = await session.prepare(budget=budget)
            fitting += context.fits
            sizes.append(sum(item.tokens for item in context.items))
        await session.append(message, usage=usage)
    return len(sizes), fitting, sum(sizes) // len(sizes), len(await session.checkpoints())


async def screenshots(store, format, model, size, steps):
    """A request is cacheable as far as its messages begin with those of the one before."""
    session, before, cached, total, largest = await store.new_session(format=format), [], 0, 0, 0
    await session.append(user("Book the flight.", format))
    for n in range(steps):
        shot = screenshot(f"call_{n}", picture(size=size, mark=n), format)
        await session.append(*calls(f"call_{n}", format=format), shot)
        context = await session.prepare(model=model)
        context.request()  # raises unless it fits
        for item, old, new in zip(context.items, before, context.messages, strict=False):
            if old != new:
                break
            cached += item.tokens
        total, before = total + context.tokens.total, context.messages
        largest = max(largest, _bytes(before))
    await store.delete_session(session.id)
    return f"{cached / total:.0%}", largest / 1e6


def _bytes(value):
    """Of its JSON, without writing out the images."""
    if isinstance(value, dict):
        return _bytes([*value, *value.values()])
    if isinstance(value, list):
        return sum(map(_bytes, value)) + 2 * len(value) + 2
    return len(value) if isinstance(value, str) and len(value) > 9_999 else len(json.dumps(value))


async def turn_of(store, *, model=None, records=False):
    session = await store.new_session()
    await session.append(*support_messages(60))
    users, replies = endless_messages("user"), endless_messages("assistant")

    async def turn():
        await session.append(next(users))
        context = await session.prepare(model=model, budget=8_000)
        await session.append(next(replies), context=context if records else None)

    return turn


async def main(quick):
    async with Store(":memory:", scrub=False) as store:
        table("The coding session's budget", "Requests", "That fit", "Mean tokens", "Checkpoints")
        for budget in (30_000, 100_000):
            row(f"{budget:,}", *await replayed(store, budget, 60 if quick else None))
        table("300 screenshots", "Model", "Each, kB", "Cacheable", "Largest request, MB")
        for format, name in MODELS.items():
            for model, size in ((name, 200_000), (name, 1_000_000), (None, 1_000_000)):
                figures = await screenshots(store, format, model, size, 5 if quick else 300)
                row(format, model or "none", size // 1_000, *figures)
        turns = {
            "No model": await turn_of(store),
            "`model=`": await turn_of(store, model="gpt-5"),
            "`model=` and `context=`": await turn_of(store, model="gpt-5", records=True),
        }
        table("A turn", "Median ms")
        for name, times in (await race(turns, rounds=20 if quick else 1_000)).items():
            row(name, times.median)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    asyncio.run(main(parser.parse_args().quick))
