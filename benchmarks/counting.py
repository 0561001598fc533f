"""How far counts are from the truth. Nothing here is timed.

    python -m benchmarks.counting [--quick] [FOLDER]

It compares `Estimate` with `o200k_base` on text that it was not fitted to, and contexts' totals
with what providers billed. FOLDER holds the text in other languages and the source code, which are
fetched on first use (see devkit/text_corpus.py); without it, or with --quick, those are left out.
"""

import asyncio
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles

from devkit import data, text_corpus
from devkit.data import messages_of
from devkit.generated_text import generated
from sessions import Estimate, Store, Tiktoken, compile_budget
from sessions.tokens.usage import prompt_tokens

# The provider runs these itself, and bills for text that the request doesn't hold.
PROVIDER_SIDE_WORK = {"builtin_tools", "compaction"}


def table(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|")


def spread(ratios):
    deciles = quantiles(ratios, n=10, method="inclusive")
    return f"{median(ratios):.2f} ({deciles[0]:.2f}–{deciles[-1]:.2f})"


def by_kind(kinds, exact):
    estimate, groups, outside = Estimate(), defaultdict(list), []
    for kind, texts in kinds.items():
        ratio = sum(map(estimate.count, texts)) / sum(map(exact.count, texts))
        groups[kind.partition(":")[0]].append(ratio)
        low, high = text_corpus.bounds(kind)
        if not low <= ratio <= high:
            outside.append(f"{kind} ({ratio:.2f})")
    table("Estimate ÷ o200k_base", "Group", "Kinds", "Lowest", "Median", "Highest")
    for group, ratios in groups.items():
        row(group, len(ratios), min(ratios), median(ratios), max(ratios))
    print(f"\nOutside their bounds: {len(outside)} of {len(kinds)}.", ", ".join(outside))


async def by_provider(exact):
    title = "Counted ÷ billed: median (10th to 90th percentile)"
    table(title, "Format", "Requests", "n", "Median billed", "`Estimate`", "`Tiktoken`")
    for format in data.FORMATS:
        groups = {"text": [], "with tools": [], "with media": []}
        for recorded in data.recorded_requests(format):
            request, flags = recorded["request"], recorded["flags"]
            billed = recorded["prompt_tokens"]
            if not (recorded["first_party"] and billed and PROVIDER_SIDE_WORK.isdisjoint(flags)):
                continue
            tools = request.get("tools")
            tools = [tools] if isinstance(tools, dict) else tools
            options = {"budget": 10**9, "format": format, "tools": tools}
            counted = [
                await compile_budget(messages_of(format, request), counter=counter, **options)
                for counter in (Estimate(), exact)
            ]
            group = "with media" if "media" in flags else "with tools" if tools else "text"
            groups[group].append((billed, *(each.tokens.total / billed for each in counted)))
        for group, found in groups.items():
            sizes, *ratios = zip(*found, strict=True)
            row(f"`{format}`", group, len(found), round(median(sizes)), *map(spread, ratios))


async def long_conversation():
    title = "coding.jsonl, counted ÷ billed before each reply of over 20,000 prompt tokens"
    table(title, "`usage=`", "Replies", "Lowest", "Median", "Highest")
    async with Store(":memory:") as store:
        for with_usage in (True, False):
            session, ratios = await store.new_session(format="anthropic"), []
            for message, usage in data.coding():
                if (billed := prompt_tokens(usage or {})) > 20_000:
                    ratios.append((await session.context()).tokens.total / billed)
                await session.append(message, usage=usage if with_usage else None)
            label = "passed" if with_usage else "not passed"
            row(label, len(ratios), min(ratios), median(ratios), max(ratios))


async def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    data.use_bundled_vocabularies()
    exact = Tiktoken("gpt-4o")
    if options.folder and not options.quick:
        text_corpus.unpack(options.folder)
        by_kind(text_corpus.unseen(options.folder), exact)
    else:
        by_kind(text_corpus.sampled(text_corpus.conversations(1) | generated(1)), exact)
    if not data.HAS_PUBLIC_DATA:
        print(f"\nOnly the public data has real bills to compare with. {data.HOW_TO_GET}")
        return
    await by_provider(exact)
    if not options.quick:
        await long_conversation()


if __name__ == "__main__":
    asyncio.run(main())
