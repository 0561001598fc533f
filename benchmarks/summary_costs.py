"""What a model compressor's input costs, as the live request and as a fresh quotation.

    python -m benchmarks.summary_costs

The coding session is replayed with a `prepare()` before each reply. No model is called.
"""

import asyncio
from types import SimpleNamespace

from devkit import data
from devkit.summary_costs import input_cost
from sessions import AnthropicCompressor, Compression, Memory, Store

SUMMARY = "Done:\n" + "- Changed the colours of the dark theme in theme/dark.json.\n" * 70
PROMPT = "You are a coding agent. Read a file before you edit it, and keep changes small.\n" * 60
TOOLS = [
    {"name": name, "description": f"{name} a file. " * 25, "input_schema": {"type": "object"}}
    for name in ("read", "write", "edit", "bash")
]


async def costs(store, limit, summariser):
    """That of each request to the summariser, and how many of them were live."""
    found, live, last = [], 0, None

    async def create(**request):
        nonlocal live
        found.append(input_cost(request, last))
        live += "tools" in request
        text = SimpleNamespace(type="text", text=SUMMARY)
        return SimpleNamespace(stop_reason="end_turn", content=[text])

    client = SimpleNamespace(messages=SimpleNamespace(create=create))
    compressor = AnthropicCompressor(client, summariser)
    compression = Compression(max_tokens=limit, compressor=compressor)
    session = await store.new_session(format="anthropic", compression=compression)
    for message, _ in data.coding():
        if message["role"] == "assistant":
            options = {"budget": 180_000, "system_prompt": PROMPT, "tools": TOOLS}
            last = (await session.prepare(model="own", **options)).request(cache=True)
        await session.append(message)
    return found, live


async def main():
    for memory in (Memory(enabled=False), Memory()):
        async with Store(":memory:", memory=memory) as store:
            for limit in (20_000, 60_000):
                own, live = await costs(store, limit, "own")
                fresh, _ = await costs(store, limit, "another")
                print(
                    f"max_tokens={limit:,}, memory {'on' if memory.enabled else 'off'}: {live} of "
                    f"{len(own)} live, {sum(own):,.0f} against {sum(fresh):,.0f} full-price tokens "
                    f"in {len(fresh)}: {1 - sum(own) / sum(fresh):.0%} less"
                )


if __name__ == "__main__":
    asyncio.run(main())
