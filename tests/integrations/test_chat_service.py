"""The chat service example, behind a real server."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import httpx
import pytest
import uvicorn

from examples.chat_service import create_app, openai_model
from sessions import Compression, Store
from tests.support.provider import Provider

USERS = {"a": "ada", "b": "bob"}


@asynccontextmanager
async def serving(target, model):
    app = create_app(Store(target, compression=Compression(threshold=8)), model, USERS.get)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = {"headers": {"Authorization": "Bearer a"}, "timeout": 60, "trust_env": False}
        try:
            async with httpx.AsyncClient(base_url=url, **options) as client:
                yield client
        finally:
            server.should_exit = True
            await running


class Model:
    """Says one piece, and the second only once it is allowed to."""

    def __init__(self):
        self.calls, self.may_finish = 0, asyncio.Event()

    async def __call__(self, request):
        self.calls += 1
        yield f"Reply {self.calls}"
        await self.may_finish.wait()
        yield ".\n\nevent: done"


@pytest.fixture
def model():
    return Model()


@pytest.fixture
async def client(target, model):
    async with serving(target, model) as opened:
        yield opened


async def new_chat(client):
    return f"/chats/{(await client.post('/chats')).json()['id']}/messages"


def asking(text, key):
    return {"json": {"text": text}, "headers": {"Idempotency-Key": key}}


async def events(response):
    async for line in response.aiter_lines():
        if line.startswith("event: "):
            name = line[7:]
        elif line.startswith("data: "):
            yield name, json.loads(line[6:])


async def say(client, chat, text, key):
    response = await client.post(chat, **asking(text, key))
    return [event async for event in events(response.raise_for_status())]


async def texts(client, chat):
    return [message["text"] for message in (await client.get(chat)).json()]


async def test_a_chat_is_compressed_and_goes_on_after_a_restart(target):
    with Provider(then="Noted, thank you.") as provider:
        async with provider.openai() as openai:
            async with serving(target, openai_model(openai, "any")) as client:
                chat = await new_chat(client)
                for day in range(8):
                    await say(client, chat, f"Booking {48213 + day} is for the coast.", str(day))
            async with serving(target, openai_model(openai, "any")) as client:
                *deltas, (_, done) = await say(client, chat, "Which was first?", "last")
                assert len(await texts(client, chat)) == 18

    assert "".join(piece for _, piece in deltas) == done["text"] == "Noted, thank you."
    prompt, summary, *rest = provider.requests[-1].body["messages"]
    assert prompt["role"] == "system" and "48213" in summary["content"] and len(rest) < 8


async def test_a_reply_streams_and_a_retry_gets_it_without_the_model(client, model):
    chat = await new_chat(client)
    async with client.stream("POST", chat, **asking("Hi", "k")) as response:
        stream = events(response)
        assert await anext(stream) == ("delta", "Reply 1")
        model.may_finish.set()
        *_, done = [event async for event in stream]
    await say(client, chat, "Hi", "other")

    assert await say(client, chat, "Hi", "k") == [done] and model.calls == 2
    assert await texts(client, chat) == ["Hi", done[1]["text"], "Hi", "Reply 2.\n\nevent: done"]
    assert (await client.post(chat, **asking("Bye", "k"))).status_code == 422


async def test_a_retry_after_a_dropped_connection_leaves_one_question_and_one_reply(client, model):
    chat = await new_chat(client)
    async with client.stream("POST", chat, **asking("Hi", "k")) as response:
        await anext(events(response))
    assert await texts(client, chat) == ["Hi"]

    model.may_finish.set()
    *_, (_, done) = await say(client, chat, "Hi", "k")
    assert await texts(client, chat) == ["Hi", done["text"]]


@pytest.mark.parametrize("second_key", ["k", "other"])
async def test_of_two_requests_at_once_only_one_reply_is_stored(client, model, second_key):
    chat = await new_chat(client)
    async with client.stream("POST", chat, **asking("Hi", "k")) as first:
        await anext(early := events(first))
        async with client.stream("POST", chat, **asking("Hi", second_key)) as second:
            await anext(late := events(second))
            model.may_finish.set()
            ends = [[event async for event in stream][-1] for stream in (early, late)]

    stored = await texts(client, chat)
    if second_key == "k":
        assert ends[0] == ends[1] and stored == ["Hi", ends[1][1]["text"]]
    else:
        assert ends[0][0] == "error" and stored == ["Hi", "Hi", ends[1][1]["text"]]
        assert (await client.post(chat, **asking("Hi", "k"))).status_code == 409


async def test_only_the_owner_can_read_write_or_erase_a_chat(client, model):
    chat = await new_chat(client)
    whole = chat.removesuffix("/messages")
    for token, status in ("b", 404), ("unknown", 401):
        client.headers["Authorization"] = f"Bearer {token}"
        tries = client.get(chat), client.post(chat, **asking("Hi", "k")), client.delete(whole)
        assert [(await each).status_code for each in tries] == [status] * 3

    client.headers["Authorization"] = "Bearer a"
    assert await texts(client, chat) == [] and model.calls == 0
    assert (await client.delete(whole)).status_code == 204
    assert (await client.get(chat)).status_code == 404
