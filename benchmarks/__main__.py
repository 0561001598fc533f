"""Every timing, one after another. Run it on an idle machine."""

import argparse
import subprocess
import sys

NAMES = (
    "round_trips",
    "against_peers",
    "scaling",
    "adapters",
    "calls",
    "command",
    "erasure",
    "encryption",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME")
parser.add_argument("--quick", action="store_true", help="small inputs, to see that they run")
options = parser.parse_args()

for name in options.names:
    print(f"\n## {name}", flush=True)
    # A process for each, so that none inherits another's heap.
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    subprocess.run([*command, "--quick"] if options.quick else command, check=True)
