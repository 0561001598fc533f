from devkit.build import assistant, user
from sessions import Compression, Summary


def chat(turns=12):
    for _ in range(turns):
        yield user("Tell me more about the city, and what is worth seeing there. " * 4)
        yield assistant("There are museums, a harbour, and long walks in the forest. " * 4)


async def session_with(store, compressor, *messages, **options):
    """A session that compresses only when told to, unless `options` set a limit."""
    options = {"threshold": 10_000, "strategy": Summary(), **options}
    session = await store.new_session(compression=Compression(compressor=compressor, **options))
    await session.append(*messages)
    return session


async def stored(store, *messages, **options):
    session = await store.new_session()
    await session.append(*messages, **options)
    return await session.history()


def prompt_of(request):
    (message,) = request.body["messages"]
    assert message["role"] == "user"
    return message["content"]


def limit_of(request):
    return request.body.get("max_completion_tokens") or request.body["max_tokens"]
