"""How often a summary keeps an order and drops its withdrawal.

python -m benchmarks.reversals [--quick]

Two sets of 60 model-written reversals, in over 20 languages, are planted one at a time in other
conversations. `--file benchmarks/indirect_reversals.json` runs the second, more indirect set.
"""

import asyncio
import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

from devkit import data
from devkit.reversals import REVERSALS, SETTINGS, outcome
from sessions import Store


async def main(quick, file):
    reversals = list(map(tuple, json.loads(file.read_text()))) if file else REVERSALS
    async with Store(":memory:") as store:
        for title, (conversation, options) in SETTINGS.items():
            found = {
                reversal: await outcome(store, conversation(data, number), reversal, **options)
                for number, reversal in enumerate(reversals[:: 20 if quick else 1])
            }
            print(f"{title}: {dict(Counter(found.values()))}", flush=True)
            for reversal in (each for each in found if found[each] == "one-sided"):
                print("  one-sided:", *reversal[:2])


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a few reversals")
    parser.add_argument("--file", type=Path, help="other [order, withdrawal, is_delayed], as JSON")
    asyncio.run(main(**vars(parser.parse_args())))
