"""A chat service on FastAPI: streamed replies, an owner check, and requests that are safe to retry.

Run as it is, it talks to itself offline. To serve it, give uvicorn
`create_app(Store(url), openai_model(AsyncOpenAI(), name), your_token_check)`.
"""

import asyncio
from contextlib import asynccontextmanager
from typing import Annotated

import httpx
from fastapi import Body, Depends, FastAPI, Header, HTTPException, Path, Query
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent

from sessions import Compression, Conflict, Session, SessionNotFound, Store

BUDGET, RESERVE = 32_000, 2_000  # tokens
MAX_TEXT = 4_000  # characters, so that one message always fits the budget
MOVED_ON = "The chat has moved on. Send the message again under a new key."


def create_app(store, model, user_of_token):
    """`model` streams the reply to a request. `user_of_token` gives a user's id, or None."""

    @asynccontextmanager
    async def lifespan(_):
        async with store:
            yield

    app = FastAPI(lifespan=lifespan)

    @app.exception_handler(SessionNotFound)
    async def not_found(*_):  # someone else's chat looks just like a missing one
        return JSONResponse({"detail": "No such chat."}, 404)

    async def signed_in(token: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]):
        if (user := user_of_token(token.credentials)) is None:
            raise HTTPException(401, "Unknown token.")
        return user

    User = Annotated[str, Depends(signed_in)]

    async def own_chat(id: Annotated[str, Path(max_length=64)], user: User):
        return await store.session(id, user_id=user)

    Chat = Annotated[Session, Depends(own_chat)]

    async def accepted(
        chat: Chat,
        text: Annotated[str, Body(embed=True, max_length=MAX_TEXT, pattern=r"\S")],
        idempotency_key: Annotated[str, Header(min_length=1, max_length=200)],
    ):
        """Store the question once, and find its reply if an earlier try got that far."""
        seq = await chat.append({"role": "user", "content": text}, key=f"ask:{idempotency_key}")
        if (await chat.message(seq)).text != text:
            raise HTTPException(422, "That key was used for another message.")
        later = [e.message for e in await chat.events(after=seq, limit=8) if e.kind == "message"]
        if later and later[0].role != "assistant":
            raise HTTPException(409, MOVED_ON)
        return seq, later[0] if later else None

    @app.post("/chats", status_code=201)
    async def start(user: User):
        return {"id": (await store.new_session(user_id=user)).id}

    @app.post("/chats/{id}/messages", response_class=EventSourceResponse)
    async def send(chat: Chat, question: Annotated[tuple, Depends(accepted)]):
        asked, reply = question
        if reply is None:
            context = await chat.prepare(
                budget=BUDGET, reserve_for_output=RESERVE, system_prompt="You are a travel agent."
            )
            pieces = []
            async for piece in model(context.request()):
                pieces.append(piece)
                yield ServerSentEvent(event="delta", data=piece)
            # Only a whole reply is stored. Of two tries at once, both end with the one stored.
            answer = {"role": "assistant", "content": "".join(pieces)}
            try:
                seq = await chat.append(answer, key=f"reply:{asked}", expect=asked)
            except Conflict:
                yield ServerSentEvent(event="error", data=MOVED_ON)
                return
            reply = await chat.message(seq)
        yield ServerSentEvent(event="done", data=shown(reply))

    @app.get("/chats/{id}/messages")
    async def history(chat: Chat, before: Annotated[int | None, Query(ge=1, lt=2**63)] = None):
        return [shown(message) for message in await chat.history(limit=50, before=before)]

    @app.delete("/chats/{id}", status_code=204)
    async def erase(chat: Chat):
        await store.delete_session(chat.id)

    return app


def shown(message):
    return {"seq": message.seq, "role": message.role, "text": message.text}


def openai_model(client, name):
    async def stream(request):
        async with await client.chat.completions.create(model=name, stream=True, **request) as got:
            async for chunk in got:
                if chunk.choices and (piece := chunk.choices[0].delta.content):
                    yield piece

    return stream


async def scripted_model(request):
    for piece in "You said: ", request["messages"][-1]["content"]:
        yield piece


async def main():
    users = {"token-1": "user-1", "token-2": "user-2"}
    async with Store("chat.db", compression=Compression(max_tokens=16_000)) as store:
        transport = httpx.ASGITransport(create_app(store, scripted_model, users.get))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            client.headers["Authorization"] = "Bearer token-1"
            url = f"/chats/{(await client.post('/chats')).json()['id']}/messages"
            for attempt in "First try", "Retry":
                headers = {"Idempotency-Key": "k1"}
                reply = await client.post(url, json={"text": "Fly me to Oslo."}, headers=headers)
                print(f"{attempt}:\n{reply.raise_for_status().text}")
            print("Stored:", (await client.get(url)).json())
            client.headers["Authorization"] = "Bearer token-2"
            print("Another user gets:", (await client.get(url)).status_code)


if __name__ == "__main__":
    asyncio.run(main())
