"""What the fixtures hold from format 0002 on, once in plain text and once encrypted."""

import base64

from devkit.build import assistant, user
from sessions import Compression, Encryption, Summary
from tests.support.chat import small_talk

PLAIN, ENCRYPTED = "plain", "encrypted"  # tenants
ENCRYPTION = Encryption(bytes(range(32)))
FACT = "The cabin's lockbox opens with 4821."
PICTURE = "data:image/png;base64," + base64.b64encode(bytes(range(256)) * 17).decode()
TOOLS = [{"type": "function", "function": {"name": "unlock", "parameters": {"type": "object"}}}]


async def fill(store):
    settings = Compression(compressor=lambda said: f"- {len(said)} messages.", enabled=False)
    about = {"user_id": "bo", "metadata": {"title": "Cabin"}, "compression": settings}
    chat = await store.new_session("chat", **about)
    await chat.append(user(FACT), key="first", metadata={"source": "app"})
    await chat.append(
        assistant("Noted."), user([{"type": "image_url", "image_url": {"url": PICTURE}}])
    )
    await chat.append(assistant("A fine cabin."), *small_talk(8))
    await chat.compress(Summary())
    await chat.pin(3)

    await chat.append(user("What opens my lockbox?"))
    context = await chat.prepare(model="gpt-5", system_prompt="Be exact.", tools=TOOLS)
    assert FACT in [hit.message.text for hit in context.recalled]
    usage = {"prompt_tokens": 1_200, "completion_tokens": 4}
    reply = await chat.append(assistant("It is 4821."), usage=usage, context=context)
    assert await chat.recover(RuntimeError("prompt is too long"), context=context)
    await chat.put_entries({"plan": {"next": "unlock"}}, sources={"plan": range(reply, reply + 1)})
    await chat.update_metadata({"rating": 5}, seq=reply)
    await chat.label("answered")

    gone = await store.new_session("gone", user_id="bo")
    await gone.append(user("Kept by a fork."), assistant("Yes."), user("Not kept."))
    await gone.fork(2, id="heir")
    await store.delete_session("gone", forks="keep")
    await (await store.new_session("ownerless")).append(user("Nobody's."))
    await store.index()


async def contents(session):
    """What is stored beside the session's events."""
    found = {"entries": await session.entries(), "usage": (await session.usage()).input_tokens}
    found["found"] = [hit.message.seq for hit in await session.search("lockbox", literal=True)]
    for message in await session.history():
        if sent := await session.sent(message.seq):
            quoted = sorted(hit.message.seq for hit in sent.recalled)
            found[f"sent {message.seq}"] = [sent.system_prompt, sent.request()["tools"], quoted]
    return found
