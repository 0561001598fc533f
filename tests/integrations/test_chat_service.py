"""The chat service example, behind a real server."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx
import pytest
import uvicorn

from examples.chat_service import create_app, openai_model
from sessions import Compression, Store
from tests.production.tools import ROOT
from tests.support.provider import Provider

USERS = {"a": "ada", "b": "bob"}


def client_of(listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    options = {"headers": {"Authorization": "Bearer a"}, "timeout": 60, "trust_env": False}
    return httpx.AsyncClient(base_url=url, **options)


@asynccontextmanager
async def serving(target, model):
    app = create_app(Store(target, compression=Compression(threshold=8)), model, USERS.get)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(server.serve([listener]))
        try:
            async with client_of(listener) as client:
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
        yield {"prompt_tokens": 100, "completion_tokens": 5}


@pytest.fixture
def model():
    return Model()


@pytest.fixture
async def client(target, model):
    async with serving(target, model) as opened:
        yield opened


async def new_chat(client):
    return f"/chats/{(await client.post('/chats')).json()['id']}"


def say(client, chat, text, key):
    return client.post(f"{chat}/messages", json={"text": text}, headers={"Idempotency-Key": key})


async def events(response):
    async for line in response.aiter_lines():
        if line.startswith("event: "):
            name = line[7:]
        elif line.startswith("data: "):
            yield name, json.loads(line[6:])


@asynccontextmanager
async def tab(client, chat):
    async with client.stream("GET", f"{chat}/live") as response:
        yield events(response.raise_for_status())


async def next_of(stream, wanted):
    return await anext(data async for name, data in stream if name == wanted)


async def texts(client, chat):
    return [message["text"] for message in (await client.get(f"{chat}/messages")).json()]


async def test_a_chat_is_compressed_and_goes_on_after_a_restart(target):
    with Provider(then="Noted, thank you.") as provider:
        async with provider.openai() as openai:
            async with serving(target, openai_model(openai)) as client:
                chat = await new_chat(client)
                for day in range(8):
                    await say(client, chat, f"Booking {48213 + day} is for the coast.", str(day))
            async with serving(target, openai_model(openai)) as client:
                reply = await say(client, chat, "Which was first?", "last")
                assert len(await texts(client, chat)) == 18

    assert reply.json()["text"] == "Noted, thank you."
    prompt, summary, *rest = provider.requests[-1].body["messages"]
    assert prompt["role"] == "system" and "48213" in summary["content"] and len(rest) < 9


async def test_a_reply_survives_a_reload_and_a_retry_gets_it_without_the_model(client, model):
    chat = await new_chat(client)
    async with tab(client, chat) as first:
        asking = asyncio.create_task(say(client, chat, "Hi", "k"))
        assert await next_of(first, "delta") == {"at": 0, "text": "Reply 1"}
        asking.cancel()
    async with tab(client, chat) as reloaded:
        assert await next_of(reloaded, "delta") == {"at": 0, "text": "Reply 1"}
        model.may_finish.set()
        done = await next_of(reloaded, "message")
    await say(client, chat, "Hi", "other")

    assert (await say(client, chat, "Hi", "k")).json() == done and model.calls == 2
    assert await texts(client, chat) == ["Hi", done["text"], "Hi", "Reply 2.\n\nevent: done"]
    assert (await say(client, chat, "Bye", "k")).status_code == 422


async def test_a_stopped_reply_is_kept_and_can_be_regenerated_and_switched_back_to(client, model):
    chat = await new_chat(client)
    async with tab(client, chat) as live:
        asking = asyncio.create_task(say(client, chat, "Hi", "k"))
        await next_of(live, "delta")
        await client.post(f"{chat}/stop")
        assert (await asking).json()["interrupted"]
    model.may_finish.set()
    await client.post(f"{chat}/messages/1/regenerate", headers={"Idempotency-Key": "again"})

    _, reply = (await client.get(f"{chat}/messages")).json()
    assert reply["text"].startswith("Reply 2") and len(reply["tips"]) == 2
    await client.post(f"{chat}/switch/{reply['tips'][0]}")
    assert [each["preview"] for each in (await client.get("/chats")).json()] == ["Reply 1"]
    usage = (await client.get("/usage")).json()
    assert usage["requests"] == 1 and usage["cost"] > 0


@pytest.mark.parametrize("second_key", ["k", "other"])
async def test_of_two_requests_at_once_only_one_reply_is_stored(client, model, second_key):
    chat = await new_chat(client)
    async with tab(client, chat) as live:
        requests = []
        for key in ("k", second_key):
            requests.append(asyncio.create_task(say(client, chat, "Hi", key)))
            await next_of(live, "delta")
    model.may_finish.set()
    early, late = await asyncio.gather(*requests)

    if second_key == "k":
        assert early.json() == late.json() and await texts(client, chat) == [
            "Hi",
            late.json()["text"],
        ]
    else:
        assert await texts(client, chat) == ["Hi", "Hi", late.json()["text"]]
        assert early.status_code == (await say(client, chat, "Hi", "k")).status_code == 409


async def test_when_one_of_two_workers_is_killed_in_mid_reply_the_other_carries_on(
    postgres_url, model
):
    model.may_finish.set()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "tests.integrations.chat_worker", postgres_url]
        fd = listener.fileno()
        with subprocess.Popen([*command, str(fd)], cwd=ROOT, pass_fds=[fd]) as worker:
            try:
                async with serving(postgres_url, model) as client, client_of(listener) as doomed:
                    chat = await new_chat(client)
                    async with tab(client, chat) as live:
                        asking = asyncio.create_task(say(doomed, chat, "How do I get there?", "k"))
                        assert (await next_of(live, "delta"))["text"] == "The night train"
                        worker.kill()
                        with pytest.raises(httpx.TransportError):
                            await asking
                        saved = await next_of(live, "message")
                    retried = (await say(client, chat, "How do I get there?", "k")).json()
                    _, reply = (await client.get(f"{chat}/messages")).json()
            finally:
                worker.kill()

    assert saved == {"seq": 2, "role": "assistant", "text": "The night train", "interrupted": True}
    assert reply["text"] == retried["text"] != saved["text"] and len(reply["tips"]) == 2


async def test_only_the_owner_can_reach_a_chat_and_bad_input_is_refused(client, model):
    chat = await new_chat(client)
    for token, status in ("b", 404), ("unknown", 401):
        client.headers["Authorization"] = f"Bearer {token}"
        tries = [client.get(f"{chat}/{path}") for path in ("messages", "live")]
        tries += [say(client, chat, "Hi", "k"), client.post(f"{chat}/stop"), client.delete(chat)]
        assert [(await each).status_code for each in tries] == [status] * 5

    client.headers["Authorization"] = "Bearer a"
    tries = client.get("/chats?after=x"), client.get(f"{chat}/messages?before=-1")
    assert [(await each).status_code for each in tries] == [422, 422]
    assert (await client.post(f"{chat}/switch/9")).status_code == 404
    assert await texts(client, chat) == [] and model.calls == 0
    assert (await client.delete(chat)).status_code == 204
    assert (await client.get(f"{chat}/messages")).status_code == 404
