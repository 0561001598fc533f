"""What memory brings into a request, and what it costs.

python -m benchmarks.memory [--quick] [--embedder] [evidence] [cost]
"""

import asyncio
from argparse import ArgumentParser
from collections import Counter, defaultdict
from itertools import takewhile
from statistics import mean

from benchmarks.timing import row, table
from devkit import data
from devkit.talks import HALVES, append_talk, questions_of, request_for, turns_of
from sessions import Compression, LocalEmbedder, Memory, Store

LIMIT = 4_000
ON, OFF = Memory(), Memory(enabled=False)


def words_of(text):
    """A quotation marks each further line of a message with ">"."""
    return " ".join(word for word in text.split() if word != ">")


async def evidence(store, talks):
    """The share of the turns that answer a question whose whole text its request holds."""
    shares = defaultdict(list)
    for number, talk in enumerate(talks):
        session = await store.new_session(compression=Compression(max_tokens=LIMIT))
        await append_talk(session, talk)
        await store.index()
        for name, memory in (("off", OFF), ("on", ON)):
            handle = await store.session(
                session.id, compression=Compression(max_tokens=LIMIT), memory=memory
            )
            for question in questions_of(talk):
                request = (await request_for(handle, question, LIMIT)).request()
                held = words_of(" ".join(message["content"] for message in request["messages"]))
                share = mean(words_of(text) in held for text in question.evidence.values())
                shares[name, HALVES[number % 2]].append(share)
                shares[name, "all"].append(share)
    table("Evidence in context", *HALVES, "all")
    for name in ("on", "off"):
        row(f"Memory {name}", *(f"{mean(shares[name, part]):.1%}" for part in (*HALVES, "all")))


async def replayed(store, conversations, format, compression, memory):
    """With a `prepare()` before each reply."""
    totals = Counter()
    for conversation in conversations:
        session = await store.new_session(format=format, compression=compression, memory=memory)
        previous = []
        for message, when in conversation:
            if message["role"] == "assistant":
                context = await session.prepare()
                shown = list(zip(context.messages, context.items, strict=True))
                same = takewhile(
                    lambda pair: pair[0][0] == pair[1][0], zip(shown, previous, strict=False)
                )
                totals["cached"] += sum(item.tokens for (_, item), _ in same)
                totals.update(sent=context.tokens.total, requests=1, quoting=bool(context.recalled))
                previous = shown
            await session.append(message, created_at=when)
        totals["compressions"] += len(await session.checkpoints())
    return totals


async def cost(store, talks, quick):
    def undated(conversations):
        return [[(message, None) for message in each] for each in conversations]

    locomo = [[(message, when) for _, message, when in turns_of(talk)] for talk in talks]
    coding = undated([[message for message, _ in data.coding()[: 200 if quick else None]]])
    chinese = undated(
        [[m for talk in data.conversations("chinese")[: 10 if quick else 40] for m in talk]]
    )
    airline = undated(data.conversations("airline")[: 10 if quick else None])
    table("Replay", "Requests that quote", "Tokens", "Compressions", "Cacheable, on", "off")
    for name, conversations, format, compression in (
        ("LoCoMo, 4,000 tokens", locomo, "openai", Compression(max_tokens=LIMIT)),
        ("LoCoMo, 50 messages", locomo, "openai", Compression()),
        ("Chinese, 4,000 tokens", chinese, "openai", Compression(max_tokens=LIMIT)),
        ("Airline, 2,500 tokens", airline, "openai", Compression(max_tokens=2_500)),
        ("Coding, 30,000 tokens", coding, "anthropic", Compression(max_tokens=30_000)),
    ):
        on, off = [await replayed(store, conversations, format, compression, m) for m in (ON, OFF)]
        row(
            name,
            f"{on['quoting'] / on['requests']:.0%}",
            *(f"{on[each] / max(off[each], 1):.2f}×" for each in ("sent", "compressions")),
            *(f"{each['cached'] / each['sent']:.1%}" for each in (on, off)),
        )


async def main(options):
    talks = data.long_talks()[: 2 if options.quick else None]
    async with Store(":memory:", embedder=LocalEmbedder() if options.embedder else None) as store:
        if "evidence" in options.parts:
            await evidence(store, talks)
        if "cost" in options.parts:
            await cost(store, talks, options.quick)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=["evidence", "cost"])
    parser.add_argument("--embedder", action="store_true", help="with LocalEmbedder()")
    parser.add_argument("--quick", action="store_true", help="a small part of the data")
    asyncio.run(main(parser.parse_args()))
