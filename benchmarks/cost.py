"""The bill for a conversation, at listed prices with caching, beside LangChain's.

    python -m benchmarks.cost FOLDER [--contenders NAME ...] [--conversations KEY ...]

No model is called here. Where the middleware needs a summary, this writes its prompt to FOLDER and
says where a model's reply must go. Run it again until it asks for none.
"""

import asyncio
from argparse import ArgumentParser
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.timing import row, table
from devkit.contenders import Conversation, SummaryWanted, contender
from devkit.prompt_cache import Block, ClaudeCache, GptCache, blocks_of, tokens_in
from sessions import Store, parse_message

CONTENDERS = ("sessions", "memory_off", "whole", "trim", "trim_to_half", "middleware")
CONVERSATIONS = ("coding-907", "talk-5", "talk-7", "talk-9")
# The system prompt and tools: for the coding agent, what its first recorded request was billed.
PREAMBLES = {"coding": [Block("prompt", 1_684, is_marked=True)]}


async def billed(player, conversation, preamble):
    """The totals of a replay, and the caches as it leaves them."""
    caches, totals, day = (ClaudeCache(), GptCache()), Counter(), None
    for message, date in conversation.messages:
        if day != (day := date):  # a talk's sittings are days apart
            for cache in caches:
                cache.expire()
        if message["role"] == "assistant":
            blocks = preamble + await player.request()
            reply = parse_message(message, format=conversation.format).transcript
            output = tokens_in(blocks_of([{"role": "assistant", "content": reply}]))
            totals.update({cache.model: cache.price(blocks, output) for cache in caches})
            totals.update(requests=1, replies=caches[0].listed(0, output))
        await player.add(message, date)
    for sent, output in player.summaries:
        totals.update({cache.model: cache.listed(sent, output) for cache in caches})
        totals.update(summaries=1, summarising=caches[0].listed(sent, output))
    totals.update(sent=caches[0].sent, read=caches[0].read)
    return totals, caches


async def main(folder, contenders, conversations):
    folder.mkdir(parents=True, exist_ok=True)
    totals, wanted = defaultdict(Counter), []
    async with Store(":memory:") as store:
        for key in conversations:
            kind, conversation = key.split("-")[0], Conversation.named(key)
            for name in contenders:
                player = contender(name, store, conversation, folder)
                try:
                    found, _ = await billed(player, conversation, PREAMBLES.get(kind, []))
                    totals[kind, name].update(found, conversations=1)
                except SummaryWanted as request:
                    wanted.append(f"{key}: {request}")
    if wanted:
        print(*wanted, sep="\n")
        return
    models = (ClaudeCache.model, GptCache.model)
    table("A conversation", *models, "Replies", "Summaries", "Mean request", "Cached")
    for (kind, name), total in totals.items():
        dollars = [total[each] / total["conversations"] for each in (*models, "replies")]
        row(
            f"{kind}, {name}",
            *(f"${each:.2f}" for each in dollars),
            f"${total['summarising'] / total['conversations']:.2f} ({total['summaries']} in all)",
            f"{total['sent'] / total['requests']:,.0f}",
            f"{total['read'] / total['sent']:.0%}",
        )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--contenders", nargs="+", default=CONTENDERS)
    parser.add_argument("--conversations", nargs="+", default=CONVERSATIONS)
    asyncio.run(main(**vars(parser.parse_args())))
