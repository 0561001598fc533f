import asyncio

from devkit.sql import scalar
from sessions import Store


async def until(read, seconds=20):
    """The first result that is true."""
    async with asyncio.timeout(seconds):
        while not (found := await read()):
            await asyncio.sleep(0.01)
    return found


async def abandoned_draft(target, text, **options):
    """What a process leaves that dies once its text is saved."""
    async with Store(target) as store:
        draft = await (await store.session("chat")).draft(**options).__aenter__()
        await draft.write(text)
        await until(lambda: scalar(target, "SELECT length(text) FROM sessions_drafts"))


def take(follower):
    return asyncio.wait_for(anext(follower), 20)
