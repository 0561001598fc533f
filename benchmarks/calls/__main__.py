"""Calls at a usual size and at ten times that, in a process whose memory is capped.

python -m benchmarks.calls [--quick]
"""

import argparse
import asyncio
import resource
from collections import defaultdict

from benchmarks.calls import chatting, searching
from benchmarks.timing import MEMORY_CAP, cap_memory, databases, row, table

SCENARIOS = (
    searching.one_chat,
    searching.with_embedder,
    searching.encrypted,
    searching.many_chats,
    chatting.regenerations,
    chatting.streaming,
    chatting.following,
    chatting.large_inputs,
)


async def main(scales):
    cells, headings = defaultdict(list), []
    for kind, name in (("sqlite", "SQLite"), ("postgresql", "PostgreSQL")):
        headings += [name, *(f"× {scale}" for scale in scales[1:])]
        with databases(kind) as new_url:
            for scenario in SCENARIOS:
                for scale in scales:
                    async for title, milliseconds in scenario(new_url(), scale):
                        cells[title].append(milliseconds)
    table("Call, and the usual size", *headings)
    for title, figures in cells.items():
        row(title, *figures)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"\nUnder a cap of {MEMORY_CAP >> 20:,} MiB, the process peaked at {peak:,.0f} MiB.")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="only the usual size")
cap_memory()
asyncio.run(main([1] if parser.parse_args().quick else [1, 10]))
