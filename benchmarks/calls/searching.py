"""Memory and search, in one long chat and in a user's many."""

import os
from functools import partial

import numpy as np

from benchmarks.calls import QUESTIONS, USAGE, median, once, talk, turn
from benchmarks.timing import megabytes
from sessions import Encryption, Memory, Store, Truncate

KEY, NEXT_KEY = b"1" * 32, b"2" * 32


class RandomEmbedder:
    """It takes no time, so that the figure is ours alone."""

    name = "random"

    async def embed(self, texts):
        return np.random.default_rng(len(texts[0])).standard_normal((len(texts), 384))


async def long_chat(store, size):
    """All but its newest messages are outside the window."""
    session = await store.new_session("chat")
    for _ in range(size // 500):
        await session.append(*talk(500))
    await session.compress(Truncate(keep=20))
    return session


async def one_chat(url, scale):
    async with Store(url) as store:
        await long_chat(store, 10_000 * scale)
        unindexed = await megabytes(url)
        yield "`index()` of a chat of 10,000 messages", await once(store.index())
        yield "The disk that it adds, in %", 100 * (await megabytes(url) / unindexed - 1)
    async with Store(url, memory=Memory()) as store:
        session = await store.session("chat")
        yield "A Store's first `search()` of it", await once(session.search(next(QUESTIONS)))
        yield "A later one", await median(lambda: session.search(next(QUESTIONS)))
        yield "A literal one", await median(lambda: session.search("went camp", literal=True))
        yield "`find()`", await once(session.find("REF12345"))
        forgetful = await store.session("chat", memory=Memory(enabled=False))
        yield "A turn that asks a question, without memory", await median(partial(turn, forgetful))
        yield "With memory", await median(partial(turn, session), 31)
        yield "`sent()`", await median(partial(session.sent, await turn(session)))
        yield "`pin()`", await median(partial(session.pin, 5))


async def with_embedder(url, scale):
    async with Store(url, memory=Memory(), embedder=RandomEmbedder()) as store:
        session = await long_chat(store, 2_000 * scale)
        await store.index()
        yield "A turn with memory and 2,000 vectors", await median(partial(turn, session))


async def encrypted(url, scale):
    async with Store(url, memory=Memory(), encryption=Encryption(KEY)) as store:
        session = await long_chat(store, 2_000 * scale)
        await store.index()
        yield "An encrypted turn with memory, at 2,000", await median(partial(turn, session))
        for number in range(100 * scale):
            await store.new_session(user_id=f"user-{number}")
    async with Store(url, encryption=Encryption(NEXT_KEY, previous=[KEY])) as store:
        yield "`rotate_keys()` for 100 users", await once(store.rotate_keys())


async def many_chats(url, scale):
    async with Store(url) as store:
        for number in range(100 * scale):
            chat = await store.new_session(user_id="ann", metadata={"archived": number % 3 == 0})
            await chat.append(*talk(50), usage=USAGE)
        unindexed = await megabytes(url)
        yield "`index()` of a user's 100 chats of 50 messages", await once(store.index())
        yield "The disk that their index adds, in %", 100 * (await megabytes(url) / unindexed - 1)
    async with Store(url, memory=Memory(scope="user")) as store:

        def search():
            return store.search(next(QUESTIONS), user_id="ann")

        yield "A Store's first `search()` of them", await once(search())
        yield "A later one of them", await median(search)
        chat = await store.new_session(user_id="ann")
        yield 'A turn with `scope="user"`', await median(partial(turn, chat))
        page = {"user_id": "ann", "limit": 50, "preview": True, "where": {"archived": False}}
        yield "A filtered page with previews", await median(lambda: store.list_sessions(**page))
        yield "`usage()` of that user", await median(lambda: store.usage(user_id="ann"), 3)
        yield "`export_user()`", await once(store.export_user("ann", os.devnull))
        yield "`delete_user()`", await once(store.delete_user("ann"))
