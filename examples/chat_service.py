"""A chat service on FastAPI: a sidebar, live tabs, and streamed replies that survive a crash.

Run as it is, it talks to itself offline. To serve it, give each uvicorn worker
`create_app(Store(url), openai_model(AsyncOpenAI()), your_token_check)`.
"""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Annotated

import httpx
from fastapi import Body, Depends, FastAPI, Header, HTTPException, Path
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent

from sessions import Conflict, EventNotFound, InvalidArgument, Session, SessionNotFound, Store

REQUEST = {"model": "gpt-5", "budget": 30_000, "system_prompt": "You are a travel agent."}
STATUSES = {SessionNotFound: 404, EventNotFound: 404, Conflict: 409, InvalidArgument: 422}
Text = Annotated[str, Body(embed=True, max_length=4_000, pattern=r"\S")]  # so it fits the budget
Key = Annotated[str, Header(alias="Idempotency-Key", min_length=1, max_length=200)]


def create_app(store, model, user_of_token):
    """`model` streams a reply's pieces, then its usage. `user_of_token` gives an id, or None."""

    @asynccontextmanager
    async def lifespan(_):
        async with store:
            yield

    async def refused(_, error):  # someone else's chat looks just like a missing one
        return JSONResponse({"detail": type(error).__name__}, STATUSES.get(type(error), 422))

    app = FastAPI(lifespan=lifespan, exception_handlers=dict.fromkeys(STATUSES, refused))

    async def signed_in(token: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]):
        if (user := user_of_token(token.credentials)) is None:
            raise HTTPException(401, "Unknown token.")
        return user

    User = Annotated[str, Depends(signed_in)]

    async def own_chat(id: Annotated[str, Path(max_length=64)], user: User):
        return await store.session(id, user_id=user)

    Chat = Annotated[Session, Depends(own_chat)]

    @app.post("/chats", status_code=201)
    async def start(user: User):
        return {"id": (await store.new_session(user_id=user)).id}

    @app.get("/chats")
    async def sidebar(user: User, after: str | None = None):
        page = await store.list_sessions(user_id=user, preview=True, limit=30, after=after)
        return [{"id": chat.id, "preview": chat.preview, "cursor": chat.cursor} for chat in page]

    @app.get("/chats/{id}/messages")
    async def history(chat: Chat, before: int | None = None):
        page = await chat.history(limit=50, before=before, alternatives=True)
        return [shown(m) | {"tips": [each.tip for each in m.alternatives]} for m in page]

    @app.get("/chats/{id}/live", response_class=EventSourceResponse)
    async def live(chat: Chat, after: int = 0, last_event_id: Annotated[int, Header()] = 0):
        async for event in chat.follow(after=last_event_id or after):
            if event.kind == "delta":
                yield ServerSentEvent(event="delta", data={"at": event.start, "text": event.text})
            else:
                data = shown(event.message) if event.kind == "message" else {"parent": event.parent}
                yield ServerSentEvent(event=event.kind, id=str(event.seq), data=data)

    @app.post("/chats/{id}/messages")
    async def send(chat: Chat, text: Text, key: Key):
        asked = await chat.append({"role": "user", "content": text}, key=f"ask:{key}")
        if (await chat.message(asked)).text != text:
            raise HTTPException(422, "That key was used for another message.")
        return await answer(chat, model, asked, key)

    @app.post("/chats/{id}/messages/{asked}/regenerate")
    async def regenerate(chat: Chat, asked: int, key: Key):
        return await answer(chat, model, asked, key)

    @app.post("/chats/{id}/stop", status_code=204)
    async def stop(chat: Chat):
        await chat.label("stop")

    @app.post("/chats/{id}/switch/{tip}", status_code=204)
    async def switch(chat: Chat, tip: int):
        await chat.rewind(tip)

    @app.delete("/chats/{id}", status_code=204)
    async def erase(chat: Chat):
        await store.delete_session(chat.id)

    @app.get("/usage")
    async def usage(user: User):
        month = await store.usage(user_id=user, since=timedelta(days=30))
        return {"requests": month.requests, "cost": month.cost}

    return app


async def answer(chat, model, asked, key):
    """It goes on if the client leaves. A retry gets the stored reply, or replaces a broken one."""
    async with chat.draft(key=f"reply:{key}") as earlier:
        if earlier.seq:
            return shown(await chat.message(earlier.seq))
    head, recent = (await chat.info()).seq, await chat.history(limit=2)
    if [m.seq for m in recent if m.role == "user"][-1:] != [asked]:
        raise HTTPException(409, "Only the newest question can be answered.")
    context = await chat.prepare(**REQUEST, at=None if recent[-1].seq == asked else asked)
    draft = chat.draft(key=f"reply:{key}", after=asked, expect=head)

    async def write():
        async with draft:
            usage = None
            async for piece in model(context.request()):
                if isinstance(piece, str):
                    await draft.write(piece)
                else:
                    usage = piece
            await draft.finish(usage=usage, context=context)

    async def stop_when_asked():  # from any tab, through any worker
        async for event in chat.follow(after=head):
            if event.kind == "label" and event.name == "stop":
                writing.cancel()

    writing, watching = asyncio.create_task(write()), asyncio.create_task(stop_when_asked())
    await asyncio.wait([writing])
    watching.cancel()
    if not writing.cancelled():
        writing.result()
    return draft.seq and shown(await chat.message(draft.seq))


def shown(message):
    return {"seq": message.seq, "role": message.role, "text": message.text, **message.metadata}


def openai_model(client):
    async def stream(request):
        options = {"stream": True, "stream_options": {"include_usage": True}, **request}
        async with await client.chat.completions.create(model=REQUEST["model"], **options) as got:
            async for chunk in got:
                if chunk.choices and (piece := chunk.choices[0].delta.content):
                    yield piece
                if chunk.usage:
                    yield chunk.usage

    return stream


async def scripted_model(request):
    yield f"You said: {request['messages'][-1]['content']}"
    yield {"prompt_tokens": 20, "completion_tokens": 8}


async def main():
    async with Store("chat.db") as store:
        transport = httpx.ASGITransport(create_app(store, scripted_model, {"token": "ann"}.get))
        headers = {"Authorization": "Bearer token", "Idempotency-Key": "k1"}
        async with httpx.AsyncClient(
            transport=transport, base_url="http://a", headers=headers
        ) as client:
            url = f"/chats/{(await client.post('/chats')).json()['id']}/messages"
            for attempt in "First try", "Retry":
                print(attempt, (await client.post(url, json={"text": "Fly me to Oslo."})).json())
            for path in url, "/chats", "/usage":
                print(path, (await client.get(path)).raise_for_status().json())


if __name__ == "__main__":
    asyncio.run(main())
