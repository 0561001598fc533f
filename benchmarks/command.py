"""Each command from start to exit, on a small session and on one of 10,000 messages.

python -m benchmarks.command [--quick]
"""

import asyncio
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sessions import Compression, Store
from sessions.cli import sample

SIZES = {"small": len(sample.MESSAGES), "long": 10_000}
COMMANDS = (
    "list",
    "show {id}",
    "log {id}",
    "context {id} --budget 8000",
    "search {id} allergic",
    "why {id} allergic to peanuts",
    "stats {id}",
    "compress {id} --dry-run",
    "report {id} -o report.html",
    "export {id} -o {id}.jsonl",
    "export {id} --full -o {id}-full.jsonl",
    "import {id}.jsonl --id {id}-copy",
    "import {id}-full.jsonl --id {id}-full-copy",
    "fork {id}",
    "rewind {id} --undo 1",
    "delete {id}-copy --yes",
)
QUICK = [each for each in COMMANDS if each.startswith(("context", "report", "why"))]


def conversation(size):
    """The demo's, over and over. Each text is made unique, since the report shares repeats."""
    turns = islice(cycle(sample.MESSAGES[1:]), size - 1)
    return [
        sample.MESSAGES[0],
        *({**m, "content": m["content"] and f"{m['content']} {n}"} for n, m in enumerate(turns)),
    ]


async def fill(folder):
    async with Store(
        Path(folder) / "sessions.db", compression=Compression(max_tokens=16_000)
    ) as store:
        for id, size in SIZES.items():
            session, messages = await store.new_session(id), conversation(size)
            for start in range(0, size, 50):
                await session.append(*messages[start : start + 50])


def seconds(folder, command, runs=1):
    # Bytecode is cached, as it is in an installed package.
    environment = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "PYTHONPYCACHEPREFIX": str(Path(folder) / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
        "SESSIONS_DB": "sessions.db",
    }
    arguments, times = [sys.executable, "-m", "sessions", *command.split()], []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(
            arguments, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL
        )
        times.append(time.perf_counter() - start)
    return median(times)


def main(commands):
    with TemporaryDirectory() as folder:
        asyncio.run(fill(folder))
        seconds(folder, "demo --report report.html")
        print("Seconds on SQLite, with Python's own start: one run each, but 9 for help.")
        print(f"{'--help':26}{seconds(folder, '--help', runs=9):8.2f}")
        print(f"{'demo':26}{seconds(folder, 'demo'):8.2f}")
        print(f"{'messages':26}" + "".join(f"{size:8,}" for size in SIZES.values()))
        for command in commands:
            name = command.split()[0] + " (full)" * ("full" in command)
            times = [seconds(folder, command.format(id=id)) for id in SIZES]
            print(f"{name:26}" + "".join(f"{each:8.2f}" for each in times))
        print(
            f"The long report takes {(Path(folder) / 'report.html').stat().st_size / 1e6:.1f} MB."
        )


if __name__ == "__main__":
    main(QUICK if "--quick" in sys.argv else COMMANDS)
