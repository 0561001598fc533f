import asyncio
import random

from sessions import Busy
from sessions.storage.slots import Slots


async def test_timeouts_and_cancellations_neither_add_slots_nor_lose_them():
    chance, slots = random.Random(0), Slots(3, 0.004, "a slot")
    holders = most = 0

    async def use():
        nonlocal holders, most
        await slots.acquire()
        holders += 1
        most = max(most, holders)
        try:
            await asyncio.sleep(chance.choice([0, 0, 0.006]))
        finally:
            holders -= 1
            slots.release()

    tasks = []
    for _ in range(500):
        tasks.append(asyncio.create_task(use()))
        await asyncio.sleep(chance.choice([0, 0, 0, 0.001]))
        if chance.random() < 0.3:
            chance.choice(tasks[-5:]).cancel()
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)

    assert {type(each) for each in outcomes} == {type(None), Busy, asyncio.CancelledError}
    assert most == 3
    for _ in range(3):
        await slots.acquire()
    assert slots.locked()
