"""Load and faults on both databases: `python -m benchmarks.stress [--quick]`.

The exit status is 1 if any append was lost, doubled, half written or out of its writer's order.

Each append is two messages, so that half of one would show. A full disk is a limit on file size.
"""

import argparse
import asyncio
import sys

from devkit import citus, citus_stress, stress


async def main(runs):
    columns = ("appends", "a second", "faults", "lost", "doubled", "torn", "disordered")
    print(" " * 27 + "".join(f"{name:>11}" for name in columns))
    status = 0
    async for run in runs:
        figures = (run.appends, round(run.appends / run.seconds), run.faults, *run.audit)
        cells = "".join(f"{figure:>11,}" for figure in figures)
        print(f"{run.database:<11}{run.scenario:<16}{cells}  {run.description}", flush=True)
        if any(run.audit):
            status = 1
    return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the load")
    parser.add_argument("--citus", action="store_true", help="on SESSIONS_TEST_CITUS instead")
    parser.add_argument("--spare", metavar="HOST:PORT", help="a Citus node to add as a worker")
    parser.add_argument("--crash", metavar="COMMAND", help="kills and restarts a Citus worker")
    given = parser.parse_args()
    if given.citus and not citus.URL:
        parser.error(citus.HOW_TO_GET)
    scale = 1 if given.quick else 10
    if given.citus:
        sys.exit(asyncio.run(main(citus_stress.run_all(scale, given.spare, given.crash))))
    sys.exit(asyncio.run(main(stress.run_all(scale))))
