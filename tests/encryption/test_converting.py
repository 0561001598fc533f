"""Sessions that began in plain text."""

import asyncio
from contextlib import suppress

import pytest

from devkit.build import assistant, user
from devkit.pictures import showing
from sessions import Encryption, EncryptionError, InvalidArgument, Store
from sessions.storage.sealing import converting
from tests.encryption.support import FILE, KEY, PROMPT, SECRETS, stored_bytes, traces
from tests.production.tools import every_row, sql
from tests.released import test_opening as released
from tests.support.chat import payloads, small_talk, texts


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(converting, "PAGE", 8)


async def test_the_first_write_with_a_key_is_encrypted_and_shuts_out_stores_with_none(
    store, keyless, target, request
):
    old = await keyless.new_session("chat", user_id="ann")
    first = await old.append(user("Plain."), key="first")
    await old.label("start")
    await old.put_entries({"name": {"v": 1}})
    session = await store.session("chat")
    assert await session.search("plain")
    await old.append(user("Reading shuts out nobody."))

    await session.append(user(SECRETS["question"]), key=SECRETS["key"])
    await session.put_entries({"name": {"v": SECRETS["entry"]}})

    assert await session.append(user("Plain."), key="first") == first
    assert await texts(session, at="start") == ["Plain."]
    assert await session.entries() == {"name": {"v": SECRETS["entry"]}}
    with pytest.raises(EncryptionError, match="has no key"):
        await old.append(user(SECRETS["reply"]))
    assert traces(stored_bytes(target, request)) == set()


async def test_a_draft_of_a_store_with_no_key_stores_no_more_plain_text(store, keyless, engine):
    old = await keyless.new_session("chat")
    with suppress(EncryptionError):
        async with old.draft() as draft:
            await draft.write("So far")
            following = old.follow(after=0)
            assert (await anext(following)).text == "So far"
            await following.aclose()
            await store.encrypt()
            await draft.write(SECRETS["draft"])
            await asyncio.sleep(0.2)
    assert SECRETS["draft"] not in await every_row(engine)
    assert (await (await store.session("chat")).prepare()).messages[-1] == assistant("So far")


async def test_it_can_be_stopped_at_any_step_and_erased_in_and_resumed(
    store, keyless, target, request, engine, monkeypatch
):
    old = await keyless.new_session("chat", user_id="ann")
    replies = []
    for _ in range(12):
        await old.append(showing(FILE))
        context = await old.prepare(system_prompt=PROMPT)
        replies.append(await old.append(assistant(SECRETS["reply"]), context=context))
    await old.put_entries(
        {f"{mark}{n}": {"v": SECRETS["entry"]} for n in range(9) for mark in "#a"}
    )
    await old.fork(id="fork")
    session, fork = await store.session("chat"), await store.session("fork")
    entries, seen = await session.entries(), await payloads(fork)
    transaction, steps = (await store._scope.backend()).database.transaction, []

    async def only_one(*given):
        if steps:
            raise asyncio.CancelledError
        steps.append(1)
        return await transaction(*given)

    for _ in range(5):
        with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
            patch.setattr((await store._scope.backend()).database, "transaction", only_one)
            await store.encrypt()
        steps.clear()
        assert await payloads(fork) == seen == (await fork.context()).messages
        assert await session.entries() == entries
        assert {(await fork.sent(seq)).messages[0]["content"] for seq in replies} == {PROMPT}
    await store.encrypt()

    assert traces(stored_bytes(target, request)) == set()
    assert await session.entries() == entries
    assert await sql(engine, "SELECT seq FROM sessions_prompts") == [(replies[0],)]
    assert await sql(engine, "SELECT uses FROM sessions_attachment_uses") == [(12,)]


async def test_writers_go_on_meanwhile_and_lose_nothing(store, keyless, target, request):
    for n in range(4):
        old = await keyless.new_session(str(n), user_id="ann" if n % 2 else None)
        await old.append(user(SECRETS["question"]), *small_talk(30))

    async def write(name):
        session = await store.session(name)
        for turn in range(10):
            await session.append(user(f"turn {turn}"), key=f"{turn}")
            await session.append(user(f"turn {turn}"), key=f"{turn}")
            async with session.draft() as draft:
                await session.prepare()
                await draft.write(SECRETS["reply"])
        return (await texts(session))[61:]

    async with Store(target, encryption=Encryption(KEY)) as command:
        *written, _, _ = await asyncio.gather(
            *map(write, "0123"), command.encrypt(), store.encrypt()
        )

    assert written == [[t for n in range(10) for t in (f"turn {n}", SECRETS["reply"])]] * 4
    assert traces(stored_bytes(target, request)) == set()


async def test_it_keeps_to_its_tenant_and_needs_a_key(store, keyless):
    for view in (
        keyless,
        keyless.scoped("a"),
        keyless.scoped("a").scoped("b"),
        keyless.scoped("ab"),
    ):
        await view.new_session("chat")
    assert await store.scoped("a").encrypt() == 2
    await (await keyless.scoped("ab").session("chat")).append(user("Still plain."))
    for call in (keyless.encrypt, keyless.rotate_keys):
        with pytest.raises(InvalidArgument, match="encryption="):
            await call()


@pytest.mark.one_server
async def test_what_the_first_release_stored_is_encrypted_whole(target, request):
    released.restore(target, "0001", request)
    async with Store(target, encryption=Encryption(KEY)) as store:
        before = await released.contents(store)
        assert b"QX7731" in stored_bytes(target, request)
        await store.encrypt()
        assert b"QX7731" not in stored_bytes(target, request)
    async with Store(target, encryption=Encryption(KEY)) as store:
        assert await released.contents(store) == before
        async with Store(target, encryption=None) as keyless:
            await (await keyless.session("main")).redact(2)
        assert (await (await store.session("main")).message(2)).erased


@pytest.mark.parametrize("call", ["compress", "prepare"])
async def test_a_compression_is_kept_even_if_it_is_the_first_write_with_a_key(store, keyless, call):
    await (await keyless.new_session("chat")).append(*small_talk(turns=40))
    session = await store.session("chat")

    await (session.compress() if call == "compress" else session.prepare(budget=400))

    assert len(await session.checkpoints()) == 1
