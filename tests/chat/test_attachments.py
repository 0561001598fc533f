"""Attachments are stored once, as bytes, and read only to be shown."""

import asyncio
import base64
import random
from types import SimpleNamespace

from devkit.build import assistant, calls, user
from devkit.pictures import picture, screenshot, showing
from devkit.sql import scalar
from sessions import Archive, Store, Truncate
from tests.support.chat import payloads, small_talk


def photo(size=60_000, seed=0):
    data = base64.b64decode(picture()) + random.Random(seed).randbytes(size)
    return base64.b64encode(data).decode()


def files(target):
    return scalar(target, "SELECT count(*) FROM sessions_attachments")


async def test_eight_uses_of_an_image_take_the_room_of_one(tmp_path):
    async with Store(tmp_path / "chat.db") as store:
        for _ in range(4):
            session = await store.new_session(user_id="ann")
            for _ in range(2):
                await session.append(showing(photo(2_600_000)))
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 3_000_000


async def test_every_way_of_writing_the_same_bytes_is_stored_once_and_reads_back(
    session, other, target
):
    text = photo(60_001)
    data = base64.b64decode(text)
    spellings = [text, text.rstrip("="), base64.urlsafe_b64encode(data).decode()]
    given = [(showing(text, format=f), f) for f in ("openai", "responses", "anthropic")]
    given += [(showing(each, format="gemini"), "gemini") for each in (*spellings, data)]
    given += [(showing(base64.encodebytes(data).decode(), text), "openai")]
    given += [(screenshot("a", text, "anthropic"), "anthropic")]
    for message, format in given:
        await session.append(message, format=format)

    cold = await other.session("chat")
    assert await payloads(cold) == [message for message, _ in given]
    assert [e.message.payload for e in await cold.events()] == await payloads(session)
    assert (await cold.context()).messages == (await session.context()).messages
    assert await files(target) == 1
    assert await scalar(target, "SELECT max(length(body)) FROM sessions_events") < 1_000


async def test_data_that_is_not_base64_stays_in_its_message(session, other, target):
    given = [showing("é!" * 5_000), showing("A" * 5_001), showing("QUJD " * 2_000)]
    await session.append(*given)
    assert await payloads(await other.session("chat")) == given and await files(target) == 0


async def test_the_bytes_go_with_the_last_message_of_their_owner(store, target):
    ann, again = [await store.new_session(user_id="ann") for _ in range(2)]
    bob = await store.new_session(user_id="bob")
    tenant = await store.scoped("t").new_session(user_id="ann")
    await asyncio.gather(*(each.append(showing(photo())) for each in (ann, again, bob, tenant)))
    assert await files(target) == 3
    fork, rolled = await again.fork(), await again.rollover()

    await ann.redact(1)
    await store.delete_session(again.id, forks="keep")
    await store.delete_session(rolled.id)
    assert await payloads(fork) == [showing(photo())] and await files(target) == 3
    await fork.clear()
    await store.delete_user("bob")
    assert await files(target) == 1
    await tenant.redact(1)
    assert await files(target) == 0
    assert await scalar(target, "SELECT count(*) FROM sessions_attachment_uses") == 0


async def test_a_new_use_that_races_the_last_ones_erasure_keeps_its_bytes(store, other):
    for seed in range(15):
        old, new = await store.new_session(user_id="ann"), await other.new_session(user_id="ann")
        await old.append(message := showing(photo(5_000, seed)))
        await asyncio.gather(old.redact(1), new.append(message))
        assert await payloads(new) == [message]


async def test_a_page_a_search_and_a_resume_read_only_the_bytes_that_they_show(
    session, target, queries
):
    for seed in range(10):
        await session.append(showing(photo(200_000, seed)), assistant("I see."))
    await session.append(*small_talk(5), user("The word is walrus."), showing(photo(200_000, 99)))

    for images, call in [
        (0, lambda cold: cold.history(limit=5, before=30)),
        (0, lambda cold: cold.history(limit=5, before=30, alternatives=True)),
        (0, lambda cold: cold.search("walrus", limit=1)),
        (1, lambda cold: cold.history(limit=5)),
        (2, lambda cold: cold.context(budget=1_400)),  # one is measured, and left out
    ]:
        async with Store(target) as fresh:
            queries.reset()
            assert await call(await fresh.session("chat"))
            assert queries.bytes // 200_000 <= images


async def test_a_budget_sees_the_same_images_after_a_restart(session, target):
    for seed in range(40):
        await session.append(showing(photo(5_000, seed)), assistant("I see."))
    for budget in (2_000, 9_000, 30_000, None):
        async with Store(target) as fresh:
            cold = await (await fresh.session("chat")).context(budget=budget)
        assert cold.messages == (await session.context(budget=budget)).messages


async def test_an_old_image_reaches_the_model_a_record_a_search_and_an_export(session, other):
    message = showing(photo())
    message["content"].append({"type": "text", "text": "My walrus."})
    await session.append(message)
    reply = await session.append(assistant("Nice."), context=await session.prepare())
    await session.append(*small_talk(30))
    await session.compress(Truncate())

    cold = await other.session("chat")
    read = await cold.run_tool(SimpleNamespace(id="a", name="read_message", arguments={"seq": 1}))
    await cold.append(*calls("a"), read)
    assert photo() in repr((await session.context()).messages)
    assert (await cold.sent(reply)).messages == [message]
    assert (await cold.search("walrus"))[0].message.payload == message
    assert (await cold.timeline())[0].last_link.shown[0][1].payload == message
    await other.scoped("t").import_sessions([Archive.of_records(await cold.export())])
    assert await payloads(await other.scoped("t").session("chat")) == await payloads(session)
    await cold.pin(1)
    assert message in (await session.context()).messages


async def test_text_that_repeats_an_attachment_is_previewed_as_it_was_written(store, session):
    message = showing(data := photo())
    message["content"].insert(0, {"type": "text", "text": f"Is this {data}?"})
    await session.append(message)
    [info] = await store.list_sessions(preview=True)
    assert info.preview == f"Is this {data}"[:200]
