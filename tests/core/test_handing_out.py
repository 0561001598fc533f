"""A message in the tools that applications pass it to."""

from datetime import UTC, datetime

from fastapi import FastAPI
from httpx import ASGITransport, AsyncClient
from rich.pretty import pretty_repr

from devkit.build import calls, user
from sessions import Hit, Message, Store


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


async def test_no_repr_holds_a_messages_text():
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append(user("secret"), *calls("a", arguments={"word": "secret"}))
        context = await session.context()
        held = [await session.events(), await session.search("secret"), context, context._steps]

    assert "seq=2" in pretty_repr(held)
    assert "secret" not in repr(held) + pretty_repr(held)
