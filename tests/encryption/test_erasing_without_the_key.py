"""An erasure with no key leaves what one with the key does."""

import asyncio

import pytest

from devkit.build import assistant, tool, user
from sessions import Archive, ClipToolResults, Encryption, EventNotFound, Store
from sessions.storage.sealing import converting
from tests.encryption.support import KEY, SECRETS, Telling, plant, traces
from tests.production.tools import every_row, sql
from tests.released import test_opening as released
from tests.support.rules import assert_valid


async def exports(store):
    """Without what differs between two databases."""
    found = {}
    for info in await store.list_sessions():
        header, *events = await (session := await store.session(info.id)).export()
        assert_valid("openai", (await session.context()).request(), strict=True)
        shapes = [{k: v for k, v in e.items() if k not in ("created_at", "draft")} for e in events]
        found[info.id] = header["metadata"], header.get("entries"), shapes
    return found


async def redact_all(store):
    session = await store.session("chat")
    for seq in (2, 3, 4, 7, 8, 51):
        await session.redact(seq)


@pytest.mark.parametrize(
    "erase",
    [
        redact_all,
        lambda store: store.delete_session("chat", forks=True),
        lambda store: store.delete_session("chat", forks="keep"),
    ],
    ids=["redact", "delete", "keep"],
)
async def test_it_leaves_what_an_erasure_of_plain_text_does(store, keyless, erase):
    async with Store(":memory:", encryption=None) as plain:
        for writer, eraser in (plain, plain), (store, keyless):
            await (await plant(writer)).__aexit__(None)
            await writer.delete_session("copy")
            await erase(eraser)
        assert await exports(store) == await exports(plain)
        assert await store.usage() == await plain.usage()


async def test_not_even_the_key_finds_what_it_redacted(target, keyless, engine):
    async with Store(target, encryption=Encryption(KEY), embedder=Telling()) as store:
        await (await plant(store)).__aexit__(None)
        for name in ("copy", "ownerless"):
            await keyless.delete_session(name)
        gone = {"question", "annotation", "argument", "result", "note", "reasoning", "reply"}
        gone |= {"prompt", "description", "usage", "summary"}
        assert gone <= traces((await every_row(engine, KEY)).encode())

        await redact_all(keyless)

        assert not gone & traces((await every_row(engine, KEY)).encode())
        assert await sql(engine, "SELECT * FROM sessions_attachments") == []
        assert await store.search(SECRETS["question"], user_id="ann", literal=True) == []
        assert await store.search("tulips", user_id="ann", literal=True)


async def test_a_checkpoint_that_clipped_the_message_is_erased_whole(store, keyless, engine):
    session = await store.new_session("chat")
    await session.append(user("Look."), *tool("read", f"{SECRETS['result']} " * 3_000))
    await session.append(*[user("Go on."), assistant("Yes.")] * 12)
    assert await session.compress(ClipToolResults())

    await (await keyless.session("chat")).redact(3)

    assert [event.erased for event in await session.events() if event.kind == "checkpoint"] == [
        True
    ]
    assert SECRETS["result"] not in await every_row(engine, KEY)


@pytest.mark.parametrize("name", ["rollover", "imported rollover"])
async def test_it_redacts_the_summary_that_a_rollover_carried(store, keyless, name):
    await (await plant(store)).__aexit__(None)
    records = await (await store.session("rollover")).export()
    await store.import_sessions([Archive.of_records(records).renamed("imported rollover")])
    session = await store.session(name)
    [summary] = await session.find(SECRETS["summary"])

    await (await keyless.session(name)).redact(summary.seq)

    assert (await session.context()).summary is None
    for eraser in keyless, store:  # a retry is no error
        await (await eraser.session(name)).redact(summary.seq)


@pytest.mark.parametrize(("seq", "said"), [(0, "the start"), (2, "a label"), (3, "no event 3")])
async def test_a_seq_that_is_no_message_is_not_blamed_on_the_key(store, keyless, seq, said):
    session = await store.new_session("chat")
    await session.append(user("Hello."))
    await session.label("here")
    with pytest.raises(EventNotFound, match=said):
        await (await keyless.session("chat")).redact(seq)


@pytest.mark.one_server
@pytest.mark.parametrize("forks", [None, "keep", True])
async def test_it_erases_from_the_first_release_after_a_write_with_a_key(target, request, forks):
    released.restore(target, "0001", request)
    async with (
        Store(target, encryption=Encryption(KEY)) as store,
        Store(target, encryption=None) as keyless,
    ):
        for name in ("main", "fork", "rollover"):
            session = await store.session(name)
            await session.append(user("Years later."))
            for message in await session.history():
                await session.update_metadata({"seen": True}, seq=message.seq)

        if forks:
            await keyless.delete_session("main", forks=forks)
        if forks is not True:
            await (await keyless.session("fork")).redact(2)
            assert (await (await store.session("fork of fork")).message(2)).erased

        assert (await (await store.session("rollover")).context()).summary is None


@pytest.mark.one_server
async def test_it_erases_from_the_first_release_when_encrypt_was_stopped(
    target, request, engine, monkeypatch
):
    released.restore(target, "0001", request)
    [(main,)] = await sql(engine, "SELECT id FROM sessions_sessions WHERE name = 'main'")
    unfinished = converting.unfinished

    async def main_first(*given):
        return sorted(await unfinished(*given), key=lambda key: key != main)

    def stop(*_):
        raise asyncio.CancelledError

    monkeypatch.setattr(converting, "unfinished", main_first)
    async with (
        Store(target, encryption=Encryption(KEY)) as store,
        Store(target, encryption=None) as keyless,
    ):
        with pytest.raises(asyncio.CancelledError):
            await store.encrypt(progress=stop)

        await (await keyless.session("main")).redact(2)

        assert (await (await store.session("fork of fork")).message(2)).erased
