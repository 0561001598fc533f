"""Nothing that was planted through any feature is in what the database stores."""

import logging

from devkit.build import user
from sessions import Encryption, Store
from sessions.storage.clauses import Statement
from tests.encryption.support import (
    EVERY_TRACE,
    KEY,
    SECRETS,
    Telling,
    everything,
    plant,
    stored_bytes,
    traces,
)
from tests.production.tools import sql
from tests.recall.support import MARCH, QUESTION, Concepts, burying


async def test_no_secret_is_stored_or_logged(target, request, caplog):
    caplog.set_level(logging.DEBUG)
    async with Store(target, encryption=Encryption(KEY), embedder=Telling()) as store:
        draft = await plant(store)
        assert traces(stored_bytes(target, request)) == set()
        await draft.__aexit__(None)
        read = await everything(store)
    async with Store(target, encryption=Encryption(KEY), embedder=Telling()) as cold:
        assert await everything(cold) == read
    assert read["where"] == ["chat", "copy"] and read["repeat"] == 2
    assert traces(stored_bytes(target, request) + caplog.text.encode()) == set()


async def test_encrypting_earlier_rows_leaves_no_secret_and_changes_no_read(target, request):
    async with Store(target, encryption=None, embedder=Telling()) as plain:
        await plant(plain)
        before = await everything(plain)
        assert traces(stored_bytes(target, request)) == EVERY_TRACE
    async with Store(target, encryption=Encryption(KEY), embedder=(embedder := Telling())) as store:
        assert await everything(store) == before

        assert await store.encrypt() == 8

        assert traces(stored_bytes(target, request)) == set()
        embedder.embed = None  # the vectors were kept
        assert await store.index() == 0
        del embedder.embed
        assert await everything(store) == before
        assert await store.encrypt() == 0
        [kept] = (await (await store.session("streaming")).export())[1:]
        assert "zqdraft" in str(kept)
    async with Store(target, encryption=Encryption(KEY), embedder=Telling()) as cold:
        assert await everything(cold) == before


async def test_a_logs_checksum_is_keyed_and_covers_its_text(store, engine):
    for owner, pin in ("ann", "1234"), ("ann", "9876"), ("bob", "1234"):
        await (await store.new_session(user_id=owner)).append(user(pin), created_at=MARCH)
    assert len(await sql(engine, "SELECT DISTINCT digest FROM sessions_sessions")) == 3


async def test_the_checksum_of_an_upcoming_message_differs_between_owners(store, engine):
    for owner in "abcd":
        session = await burying(store, user_id=owner)
        assert (await session.prepare(upcoming=QUESTION)).recalled
        await session.append(user(QUESTION))
        assert (await session.context()).recalled
    assert len(await sql(engine, "SELECT DISTINCT asked FROM sessions_quotations")) > 1


async def test_no_unkeyed_checksum_lands_after_encrypt_has_passed(store, target, engine):
    class Overtaken(Concepts):
        async def embed(self, texts):
            if QUESTION in texts:
                await store.encrypt()
            return super().embed(texts)

    async with Store(target, encryption=None) as keyless:
        await burying(keyless, id="chat")
    async with Store(target, encryption=Encryption(KEY), embedder=Overtaken()) as other:
        assert (await (await other.session("chat")).prepare(upcoming=QUESTION)).recalled

    assert await sql(engine, "SELECT asked FROM sessions_quotations WHERE asked <> 0") == []


async def test_no_statement_carries_a_secret_to_the_servers_log(store, monkeypatch):
    sent, bind = [], Statement.bind
    monkeypatch.setattr(Statement, "bind", lambda *given: sent.append(made := bind(*given)) or made)
    await (await plant(store)).__aexit__(None)
    await everything(store)
    assert await (await store.session("chat")).entries(f"notes/{SECRETS['entryname']}")
    assert len(sent) > 100 and traces(repr(sent).encode()) == set()
