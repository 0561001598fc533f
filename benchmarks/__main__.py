"""Every timing, one after another: `python -m benchmarks [NAME ...]`. Run it on an idle machine."""

import subprocess
import sys

NAMES = (
    "against_peers",
    "turn_profile",
    "scaling",
    "features",
    "adapter_agents",
    "adapter_adk",
    "adapter_langchain",
    "adapter_pydantic_ai",
    "search_speed",
    "command",
)

for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}", flush=True)
    # A process for each, so that none inherits another's heap.
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
