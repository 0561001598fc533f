"""What the ADK and LangChain benchmarks share: their options, and their table."""

import argparse
import asyncio
import time

from benchmarks.timing import databases, race, row, table

OURS = "sessions"


def main(description, measure, rounds=(15, 5)):
    """`measure(kind, new_url, size)` yields each job's name and rivals.

    `rounds` are for short sessions and for long ones.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("kinds", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--quick", action="store_true", help="fewer rounds, on shorter sessions")
    parser.add_argument("--cpu", action="store_true", help="this process's CPU time instead")
    options = parser.parse_args()
    if options.cpu:
        time.perf_counter = time.process_time
    sizes = {10: 5, 200: 3} if options.quick else {10: rounds[0], 1_000: rounds[1]}

    async def report(kind, new_url):
        table(f"{kind}, median ms", "Messages", OURS, "Fastest peer", "Its time", "Ratio")
        for size, count in sizes.items():
            async for job, rivals in measure(kind, new_url, size):
                times = await race(rivals, rounds=count)
                ours = times.pop(OURS).median
                name = min(times, key=lambda each: times[each].median)
                row(job, f"{size:,}", ours, name, times[name].median, times[name].median / ours)

    for kind in options.kinds:
        with databases(kind) as new_url:
            asyncio.run(report(kind, new_url))
