"""Records in the tools that applications pass them to."""

from datetime import UTC, datetime

import pytest
from fastapi import FastAPI
from httpx import ASGITransport, AsyncClient
from rich.pretty import pretty_repr

from devkit.build import assistant, calls, user
from sessions import Checkpoint, Delta, Hit, Message, Rewind, SessionInfo, Store, Truncate


async def test_fastapi_sends_a_messages_documented_fields_typed_or_not():
    app = FastAPI()

    @app.get("/untyped")
    async def untyped():
        return await session.history()

    @app.get("/typed")
    async def typed() -> list[Message]:
        return await session.history()

    @app.get("/hits")
    async def hits() -> list[Hit]:
        return await session.search("hello")

    client = AsyncClient(transport=ASGITransport(app), base_url="http://test")
    async with Store(":memory:") as store, client:
        session, when = await store.new_session(), datetime(2024, 3, 5, tzinfo=UTC)
        await session.append(user("Hello"), metadata={"rating": 5}, created_at=when)
        sent = [(await client.get(path)).json()[0] for path in ("/untyped", "/typed")]
        sent.append((await client.get("/hits")).json()[0]["message"])

    said = {"seq": 1, "role": "user", "text": "Hello", "payload": user("Hello"), "format": "openai"}
    beside = {"usage": None, "metadata": {"rating": 5}, "pinned": False}
    assert [datetime.fromisoformat(each.pop("created_at")) for each in sent] == [when] * 3
    assert sent == [said | beside] * 3
    assert set(app.openapi()["paths"]) == {"/untyped", "/typed", "/hits"}


async def sent_by_fastapi(value, kind):
    """`kind` is the route's response model, or None."""
    app = FastAPI()
    app.get("/", response_model=kind)(lambda: value)
    assert app.openapi()
    async with AsyncClient(transport=ASGITransport(app), base_url="http://test") as client:
        return (await client.get("/")).json()


typed_or_not = pytest.mark.parametrize("is_typed", [False, True])


@typed_or_not
async def test_a_client_can_ask_for_the_next_page_of_a_list_that_fastapi_sent(is_typed):
    async with Store(":memory:") as store:
        for id in "old", "new":
            await store.new_session(id)
        page = await store.list_sessions(limit=1, preview=True)
        [sent] = await sent_by_fastapi(page, list[SessionInfo] if is_typed else None)
        assert [each.id for each in await store.list_sessions(after=sent["cursor"])] == ["old"]
    assert [name for name in sent if name.startswith("_")] == []


@typed_or_not
async def test_fastapi_sends_the_alternatives_that_history_was_asked_for(is_typed):
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append(user("Which?"), assistant("This."))
        await session.append(assistant("That."), after=1)
        page = await session.history(alternatives=True)
    _, sent = await sent_by_fastapi(page, list[Message] if is_typed else None)
    tried = [(each["message"]["text"], each["tip"]) for each in sent["alternatives"]]
    assert tried == [("This.", 2), ("That.", 4)]


@typed_or_not
async def test_fastapi_sends_each_events_kind_and_nothing_private(is_typed):
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append(*[user("Go on. " * 50), assistant("I will. " * 50)] * 20)
        events = [await session.compress(Truncate()), await session.rewind(2)]
    events.append(Delta("Hel", 0, "draft", None))
    sent = await sent_by_fastapi(events, list[Checkpoint | Rewind | Delta] if is_typed else None)
    assert [each["kind"] for each in sent] == ["checkpoint", "rewind", "delta"]
    assert [name for each in sent for name in each if name.startswith("_")] == []


async def test_no_repr_holds_a_messages_text():
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append(user("secret"), *calls("a", arguments={"word": "secret"}))
        context = await session.context()
        held = [await session.events(), await session.search("secret"), context, context._steps]

    assert "seq=2" in pretty_repr(held)
    assert "secret" not in repr(held) + pretty_repr(held)
