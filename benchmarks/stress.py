"""Load and faults on both databases: `python -m benchmarks.stress [--quick]`.

The exit status is 1 if any append was lost, doubled, half written or out of its writer's order.

Each append is two messages, so that half of one would show. A full disk is a limit on file size.
"""

import argparse
import asyncio
import sys

from devkit import stress


async def main(scale):
    columns = ("appends", "a second", "faults", "lost", "doubled", "torn", "disordered")
    print(" " * 27 + "".join(f"{name:>11}" for name in columns))
    status = 0
    async for run in stress.run_all(scale):
        figures = (run.appends, round(run.appends / run.seconds), run.faults, *run.audit)
        cells = "".join(f"{figure:>11,}" for figure in figures)
        print(f"{run.database:<11}{run.scenario:<16}{cells}  {run.description}", flush=True)
        if any(run.audit):
            status = 1
    return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the load")
    sys.exit(asyncio.run(main(1 if parser.parse_args().quick else 10)))
