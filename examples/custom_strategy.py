"""A strategy of your own: summarise the largest steps first, so that more of the others stay."""

import asyncio

from sessions import Compression, Plan, Store, Target, Window


class LargestFirst:
    async def plan(self, window: Window, target: Target) -> Plan:
        room = target.summary_tokens
        by_size = sorted(window.steps, key=lambda step: step.tokens, reverse=True)
        going = window.excess(target, by_size, summary_tokens=room)
        return Plan(drop=going, summary=await window.summarize(going, max_tokens=room))


async def main() -> None:
    compression = Compression(max_tokens=800, strategy=LargestFirst())
    async with Store(":memory:", compression=compression) as store:
        session = await store.new_session()
        log = "Build 7731 failed in src/billing/tax.py.\n" + "...... ok\n" * 400
        for text in ("Why is CI red?", log, "Please fix it without changing the rates."):
            await session.append({"role": "user", "content": text})
        for message in (await session.context()).messages:
            print(message["content"], end="\n\n")


asyncio.run(main())
