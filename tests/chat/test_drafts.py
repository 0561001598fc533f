"""A streamed reply survives whatever ends it."""

import asyncio

import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from devkit.build import assistant, user
from devkit.sql import scalar
from sessions import Conflict, EventNotFound, InvalidArgument, LimitExceeded, Store
from sessions.storage.live import drafts
from tests.chat.live import abandoned_draft, until
from tests.production.tools import every_row, with_driver
from tests.support.chat import texts


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(drafts, "LEASE", 0.4)


async def test_a_thousand_pieces_become_one_message_in_a_few_queries(session, queries, target):
    await session.append(user("Hi"))
    context = await session.prepare()
    async with session.draft() as draft:
        queries.reset()
        for _ in range(1_000):
            await draft.write("a")
        assert queries.count < 50
        seq = await draft.finish(assistant("Final"), usage={"prompt_tokens": 9}, context=context)

    assert seq == draft.seq == len(await session.events()) == 2
    assert await texts(session) == ["Hi", "Final"] and (await session.usage()).input_tokens == 9
    assert (await session.sent(seq)).messages == [user("Hi")]
    assert await scalar(target, "SELECT count(*) FROM sessions_drafts") == 0


@pytest.mark.parametrize("format", ["openai", "responses", "anthropic", "gemini"])
async def test_leaving_the_block_appends_the_text_if_there_is_any(store, format):
    session = await store.new_session(format=format)
    async with session.draft() as empty:
        pass
    async with session.draft() as draft:
        await draft.write("Héllo \0\ud83d")

    [message] = await session.history()
    assert (empty.seq, draft.seq) == (None, 1)
    assert (message.role, message.text, message.metadata) == ("assistant", "Héllo \0\ud83d", {})


@pytest.mark.parametrize("ending", [ZeroDivisionError, asyncio.CancelledError])
async def test_interrupted_text_is_kept_and_leaves_the_key_for_a_retry(session, ending):
    await session.append(user("Hi"))
    with pytest.raises(ending):
        async with session.draft(key="k") as broken:
            await broken.write("Hal")
            raise ending
    assert (await session.message(broken.seq)).metadata == {"interrupted": True}

    for text in ("Hello", "Again"):
        async with session.draft(key="k", after=1) as retry:
            await retry.write(text)
    assert await texts(session) == ["Hi", "Hello"] and retry.seq == 4


async def test_a_cancellation_at_any_moment_stores_the_reply_once(store):
    async def reply(session):
        async with session.draft() as draft:
            await draft.write("Hal")
            started.set()
            await draft.finish(assistant("Hello"))

    for ticks in range(0, 40, 4):
        session, started = await store.new_session(), asyncio.Event()
        task = asyncio.create_task(reply(session))
        await started.wait()
        for _ in range(ticks):
            await asyncio.sleep(0)
        while not task.done():  # again and again, as anyio does
            task.cancel()
            await asyncio.sleep(0)
        assert len(await until(session.history)) == 1


async def test_a_reply_that_is_refused_leaves_its_text_as_interrupted(session):
    with pytest.raises(ValueError, match="role"):
        async with session.draft() as draft:
            await draft.write("Hal")
            await draft.finish({"role": "nobody", "content": "Hello"})
    assert await texts(session) == ["Hal"]


async def test_expect_is_checked_at_both_ends(session):
    await session.append(user("Hi"))
    with pytest.raises(Conflict):
        async with session.draft(expect=1) as draft:
            await draft.write("Late")
            await session.append(user("Wait"))
    with pytest.raises(Conflict):
        await session.draft(expect=1).__aenter__()
    assert await texts(session) == ["Hi", "Wait"]


@pytest.mark.parametrize("overtake", ["rewind", "redact", "clear", "delete"])
async def test_a_draft_that_a_rewind_or_an_erasure_overtook_is_dropped(
    session, other, target, overtake
):
    engine = create_async_engine(with_driver(target))
    await session.append(user("Hi"))
    fork, parent = await session.fork(id="fork"), await other.session("chat")
    async with fork.draft() as draft:
        await draft.write("walrus")
        await until(lambda: scalar(target, "SELECT length(text) FROM sessions_drafts"))
        twin = await other.session("fork")
        await {
            "rewind": lambda: twin.rewind(0),
            "redact": lambda: parent.redact(1),
            "clear": twin.clear,
            "delete": lambda: other.delete_session("fork"),
        }[overtake]()
        await draft.write("walrus")
        await asyncio.sleep(0.1)
        assert overtake == "rewind" or "walrus" not in await every_row(engine)
        assert await draft.finish(assistant("walrus")) is None
    assert draft.seq is None and "walrus" not in await every_row(engine)
    await engine.dispose()


@pytest.mark.parametrize("call", ["append", "prepare", "follow", "find"])
async def test_the_next_call_stores_a_lapsed_draft(session, target, short_lease, call):
    await session.append(user("Hi"))
    await abandoned_draft(target, "Hal", key="k")
    await asyncio.sleep(0.45)

    if call == "append":
        assert await session.append(user("Well?"), key="k") == 3
    elif call == "prepare":
        assert (await session.prepare()).messages[-1] == assistant("Hal")
    elif call == "find":
        assert len(await session.find("Hal")) == 1
    else:
        await anext(e async for e in session.follow(after=1) if e.kind == "message")
    message = await session.message(2)
    assert (message.text, message.metadata) == ("Hal", {"interrupted": True})


async def test_a_living_draft_keeps_its_lease_while_the_model_is_silent(
    session, other, monkeypatch
):
    monkeypatch.setattr(drafts, "LEASE", 1)
    async with session.draft() as draft:
        await draft.write("Hal")
        await asyncio.sleep(1.5)
        await (await other.session("chat")).append(user("Well?"))
        await draft.write("lo")
    assert await texts(session) == ["Well?", "Hallo"]


async def test_a_lapsed_draft_does_not_undo_its_retry(session, target, short_lease):
    await session.append(user("Hi"))
    await abandoned_draft(target, "Hal", key="k", after=1)
    async with session.draft(key="k", after=1, expect=1) as retry:
        await asyncio.sleep(0.45)
        await session.prepare()
        await retry.write("Hello")
    await session.prepare()
    assert await texts(session) == ["Hi", "Hello"]


async def test_a_process_that_only_stalled_replaces_its_interrupted_text(
    session, target, short_lease
):
    await session.append(user("Hi"))
    async with Store(target) as stalled:
        chat = await stalled.session("chat")
        async with chat.draft(expect=1) as draft:
            await draft.write("Hal")
            await until(lambda: scalar(target, "SELECT length(text) FROM sessions_drafts"))
            await stalled.close()
            await asyncio.sleep(0.45)
            assert (await session.prepare()).messages[-1] == assistant("Hal")
            await draft.write("lo")
    assert await texts(session) == ["Hi", "Hallo"]


async def test_misuse_is_refused(store, session, target):
    with pytest.raises(InvalidArgument):
        await session.draft().write("early")
    with pytest.raises(EventNotFound):
        await session.draft(after=7).__aenter__()
    async with session.draft() as draft:
        with pytest.raises(InvalidArgument, match="string"):
            await draft.write(None)
        with pytest.raises(LimitExceeded):
            await draft.write("a" * 2**23)
        await draft.finish(assistant("Done"))
        with pytest.raises(InvalidArgument, match="only once"):
            await draft.finish(assistant("Twice"))
    engine = create_async_engine(with_driver(target))
    async with engine.begin() as connection:
        with pytest.raises(InvalidArgument, match="using"):
            await (await store.using(connection).session("chat")).draft().__aenter__()
    await engine.dispose()
