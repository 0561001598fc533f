"""A whole run through each adapter, beside the framework's own SQL store.

python -m benchmarks.adapters [--quick]
"""

import argparse
import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack
from functools import partial
from importlib.util import find_spec

from benchmarks.adapters import adk, langchain, langgraph, openai_agents, pydantic_ai
from benchmarks.timing import analyze, databases, megabytes, race, row, table, with_setup
from sessions import Compression, Memory, Store

SHORT = 10  # messages
FRAMEWORKS = {  # each with the messages of its long session
    "OpenAI Agents": (openai_agents, 10_000),
    "Pydantic AI": (pydantic_ai, 10_000),
    "ADK": (adk, 1_000),
    "LangChain": (langchain, 1_000),
}
GRAPH_TURNS = 300
PAIR = "ours", "peer"


async def on_a_new_session(start):
    """So that a short one stays short. Its first run is not timed."""
    await (run := await start(SHORT))()
    return run


async def medians(starts, urls, size, rounds):
    """For each side, of a run on a session of that many messages."""
    rivals = {}
    for name, start in starts.items():
        is_short = size == SHORT
        rivals[name] = (
            with_setup(partial(on_a_new_session, start)) if is_short else await start(size)
        )
        await analyze(urls[name])
    times = await race(rivals, rounds=rounds, warm_up=2)
    return {name: each.median for name, each in times.items()}


async def compare(title, framework, size, new_url, rounds):
    """Yields each row's title, our time and the peer's."""
    urls = {name: new_url() for name in (*PAIR, "forgetful")}
    async with AsyncExitStack() as stack:
        starts = {"peer": await framework.peer(urls["peer"], stack)}
        for name, memory in (("ours", Memory()), ("forgetful", Memory(enabled=False))):
            store = Store(urls[name], compression=Compression(), memory=memory)
            starts[name] = framework.ours(await stack.enter_async_context(store))
        short = await medians({name: starts[name] for name in PAIR}, urls, SHORT, rounds)
        long = await medians(starts, urls, size, rounds)
    yield f"{title}, short", short["ours"], short["peer"]
    yield f"{title}, {size:,} messages", long["ours"], long["peer"]
    yield f"{title}, the same without memory", long["forgetful"], long["peer"]


async def compare_savers(turns, new_url, rounds):
    """Likewise, and then the databases' sizes."""
    urls = {name: new_url() for name in (*PAIR, "deltas")}
    async with AsyncExitStack() as stack:
        starts = {
            "ours": langgraph.ours(await stack.enter_async_context(Store(urls["ours"]))),
            "peer": await langgraph.peer(urls["peer"], stack),
            "deltas": await langgraph.peer_with_deltas(urls["deltas"], stack),
        }
        long = await medians(starts, urls, 2 * (turns - rounds), rounds)
        sizes = {name: await megabytes(url) for name, url in urls.items()}
        short = await medians({name: starts[name] for name in PAIR}, urls, SHORT, rounds)
    yield "LangGraph, short", short["ours"], short["peer"]
    for title, figures in ((f"{turns} turns", long), ("their MB on disk", sizes)):
        yield f"LangGraph, {title}", figures["ours"], figures["peer"]
        yield f"LangGraph, {title}, against `DeltaChannel`", figures["ours"], figures["deltas"]


async def main(quick):
    shrink, rounds, cells = *((10, 3) if quick else (1, 25)), defaultdict(list)
    if not find_spec("pydantic_ai_harness"):
        print("Pydantic AI is left out.", FRAMEWORKS.pop("Pydantic AI")[0].__doc__)
    for kind in ("sqlite", "postgresql"):
        with databases(kind) as new_url:
            comparisons = [
                compare(title, framework, size // shrink, new_url, rounds)
                for title, (framework, size) in FRAMEWORKS.items()
            ]
            for comparison in (
                *comparisons,
                compare_savers(GRAPH_TURNS // shrink, new_url, rounds),
            ):
                async for title, ours, peer in comparison:
                    cells[title] += [ours, peer, peer / ours]
    table("A run", "SQLite: ours", "Peer", "Ratio", "PostgreSQL: ours", "Peer", "Ratio")
    for title, figures in cells.items():
        row(title, *figures)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
asyncio.run(main(parser.parse_args().quick))
