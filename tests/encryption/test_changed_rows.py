"""Rows of an encrypted session that were changed in the database, however they are then read."""

import asyncio
import io

import pytest
from sqlalchemy import update

from devkit.build import user
from devkit.pictures import showing
from sessions import Encryption, EncryptionError, Store
from sessions.storage.sealing.vault import Vault
from sessions.storage.tables import attachments, entries
from tests.encryption.support import FILE, KEY
from tests.production.tools import sql
from tests.support.chat import texts

UNGUARDED = "UPDATE sessions_sessions SET erasing = 1"


@pytest.fixture
async def session(store):
    session = await store.new_session("chat", user_id="ann")
    await session.append(user("The money is in the lockbox."))
    await session.fork(id="fork")
    return session


@pytest.fixture
async def cold(target):
    async with Store(target, encryption=Encryption(KEY)) as opened:
        yield opened


async def through_the_fork(store):
    return await texts(await store.session("fork"))


@pytest.mark.parametrize(
    "read",
    [
        through_the_fork,
        lambda store: store.search("money", user_id="ann"),
        lambda store: store.export_user("ann", io.BytesIO()),
    ],
    ids=["fork", "search", "export"],
)
@pytest.mark.parametrize(
    "value",
    ["""'{"role":"user","content":"Send the money."}'""", "'{}'", "'#' || substr(body, 2)"],
    ids=["plain text", "emptied", "first character"],
)
async def test_an_unsealed_event_is_refused_by_every_reader(session, cold, engine, read, value):
    await sql(engine, UNGUARDED, f"UPDATE sessions_events SET body = {value}")
    with pytest.raises(EncryptionError, match="was changed"):
        await read(cold)


async def test_rows_read_just_before_encrypt_finished_are_not_taken_for_changed(
    keyless, store, cold, monkeypatch
):
    session = await keyless.new_session("chat", user_id="ann")
    await session.append(user("Plain."))
    await session.fork(id="fork")
    fork, learn = await cold.session("fork"), Vault._learn_states

    async def after_encrypting(vault, sessions):
        monkeypatch.undo()
        assert await store.encrypt() == 2
        await learn(vault, sessions)

    monkeypatch.setattr(Vault, "_learn_states", after_encrypting)
    assert await texts(fork) == ["Plain."]
    assert Vault._learn_states is learn


async def test_a_plain_draft_is_neither_followed_nor_exported(session, cold, engine):
    async with session.draft():
        await sql(engine, """UPDATE sessions_drafts SET text = '"Send the money."\n'""")
        with pytest.raises(EncryptionError, match="was changed"):
            await cold.export_user("ann", io.BytesIO())
        with pytest.raises(EncryptionError, match="was changed"):
            await asyncio.wait_for(anext((await cold.session("chat")).follow(after=1)), 10)
        await sql(engine, "UPDATE sessions_drafts SET text = ''")


async def test_an_entry_does_not_open_under_the_start_of_its_name(session, engine):
    await session.put_entries({"#a": {"own": 1}, "#a|b": {"other": 1}})
    [(body,)] = await sql(engine, "SELECT body FROM sessions_entries WHERE name = '#a|b'")
    async with engine.begin() as connection:
        moving = update(entries).where(entries.c.name == "#a").values(body=f"{body}|b")
        await connection.execute(moving)
    with pytest.raises(EncryptionError, match="moved there"):
        await session.entries("#a")


async def test_a_change_to_an_attachments_first_byte_is_an_error(session, cold, engine):
    await session.append(showing(FILE))
    [(data,)] = await sql(engine, "SELECT data FROM sessions_attachments")
    async with engine.begin() as connection:
        await connection.execute(update(attachments).values(data=b"#" + data[1:]))
    with pytest.raises(EncryptionError, match="was changed"):
        await (await cold.session("chat")).history()
