"""What a chat product asks of one session."""

import asyncio
import random
from functools import partial
from statistics import median as median_of

from benchmarks.calls import median, once, talk, turn
from devkit import data
from devkit.build import assistant, user
from devkit.pictures import picture, showing
from sessions import Store, blocking


async def regenerations(url, scale):
    async with Store(url) as store:
        chat = await store.new_session()
        for _ in range(100 * scale):
            asked = await chat.append(*talk(2)) - 1
            await chat.append(assistant("A better answer."), after=asked)
        page = partial(chat.history, limit=50, alternatives=True)
        yield "A page with alternatives, after 100 regenerations", await median(page)


async def streaming(url, scale):
    async def stream():
        async with chat.draft() as draft:
            for _ in range(1_000 * scale):
                await draft.write("word ")

    async def stream_blocking():
        with same_chat.draft() as draft:
            for _ in range(1_000 * scale):
                draft.write("word ")

    async with Store(url) as store:
        chat = await store.new_session()
        yield "A draft of 1,000 writes", await median(stream, 3)
    with blocking.Store(url) as store:
        same_chat = store.session(chat.id)
        yield "The same, blocking", await median(stream_blocking, 3)


async def following(url, scale):
    """The writer has a Store of its own, so it reaches the followers only through the database."""

    async def follow():
        async for _ in chat.follow(after=0):
            seen.put_nowait(None)

    async def deliver():
        await same_chat.append(user("Hi"))
        for _ in followers:
            await seen.get()

    seen, dice, times = asyncio.Queue(), random.Random(0), []
    async with Store(url) as store, Store(url) as writer:
        same_chat = await writer.session((chat := await store.new_session()).id)
        followers = [asyncio.create_task(follow()) for _ in range(100 * scale)]
        for _ in range(21):
            await asyncio.sleep(dice.uniform(0.05, 0.1))  # out of step with any polling
            times.append(await once(deliver()))
    await asyncio.gather(*followers)  # closing the Store has ended them
    yield "From `append()` until 100 followers have it", median_of(times)


async def large_inputs(url, scale):
    code = " ".join(str(message["content"]) for message, _ in data.coding())
    text = (code * (100_000 * scale // len(code) + 1))[: 100_000 * scale]
    images = [showing(picture(size=500_000 * scale, mark=number)) for number in range(4)]
    async with Store(url) as store:
        chat = await store.new_session()
        await chat.append(*talk(20))
        tools = [_tool(number) for number in range(30 * scale)]
        yield "A turn with 30 tools", await median(partial(turn, chat, tools=tools, budget=None))
        yield "Appending an image of 0.5 MB", await median(lambda: chat.append(images.pop()), 3)
        yield "Reading it back", await median(partial(chat.history, limit=1), 3)

        chat = await store.new_session()
        await chat.append(*[user(f"{number} {text}") for number in range(20)])
        search = partial(chat.search, "the test that failed")
        yield "`search()` of 20 messages of 100 kB", await median(search, 3)

        chat = await store.new_session()
        await chat.append(*talk(1_000 * scale))
        yield "A first turn that compresses 1,000 messages", await once(turn(chat))


def _tool(number):
    description, *fields = [message["content"] for message in talk(6)]
    properties = {f"p{n}": {"type": "string", "description": text} for n, text in enumerate(fields)}
    parameters = {"type": "object", "properties": properties}
    function = {"name": f"tool_{number}", "description": description, "parameters": parameters}
    return {"type": "function", "function": function}
