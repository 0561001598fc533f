"""`on_erase`, and the line that the log gets."""

import json
import logging
from datetime import timedelta

import pytest
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from devkit.build import user
from sessions import Erasure, InvalidArgument, SessionHasForks, Store, Summary, blocking
from sessions.integrations.openai_agents import AgentsSession
from tests.production.tools import with_driver
from tests.support.chat import small_talk


@pytest.fixture
def heard():
    return []


@pytest.fixture
async def store(target, heard):
    async def on_erase(erasure):
        heard.append(erasure)

    async with Store(target, on_erase=on_erase) as opened:
        yield opened


@pytest.fixture
async def engine(target):
    yield (opened := create_async_engine(with_driver(target)))
    await opened.dispose()


async def chat(store, id="chat", **options):
    session = await store.new_session(id, user_id="ann", **options)
    await session.append(user("A secret"), *small_talk(12))
    return session


async def test_a_redaction_names_every_event_that_went_in_every_session(store, heard, caplog):
    session = await chat(store.scoped("a/b").scoped("c"))
    await session.fork(1, id="early")
    checkpoint = await session.compress(Summary())
    await session.fork(id="late")
    with caplog.at_level(logging.INFO, "sessions"):
        await session.redact(1)

    both = [1, checkpoint.seq]
    assert heard == [
        Erasure("redact", ("a/b", "c"), seqs={"chat": both, "early": [1], "late": both})
    ]
    [line] = caplog.messages
    assert json.loads(line.removeprefix("Erased: "))["seqs"] == heard[0].seqs
    assert "secret" not in line


async def test_each_kind_of_deletion_names_its_sessions(store, heard):
    session = await chat(store)
    await session.fork(id="fork")
    rolled = await session.rollover(id="rolled")
    with pytest.raises(SessionHasForks):
        await store.delete_session("chat")
    await store.delete_session("chat", forks=True)
    carried = [event.seq for event in await rolled.events()]
    await AgentsSession("rolled", store).clear_session()
    await store.prune(older_than=timedelta(days=1))
    await store.prune(older_than=timedelta(0))
    await (await chat(store)).fork(id="fork")
    await store.delete_session("chat", forks="keep")
    for name in ("ann", "nobody"):
        await store.delete_user(name)

    assert heard == [
        Erasure("delete_session", deleted=["chat", "fork"], seqs={"rolled": carried}),
        Erasure("clear", deleted=["rolled"]),
        Erasure("prune", deleted=["rolled"]),
        Erasure("delete_session", deleted=["chat"]),
        Erasure("delete_user", user_id="ann", deleted=["fork"]),
        Erasure("delete_user", user_id="nobody"),
    ]


async def test_in_your_transaction_it_is_called_after_the_commit_and_never_for_a_rollback(
    target, engine
):
    async def on_erase(erasure):
        heard.append((erasure.deleted, sorted(each.id for each in await store.list_sessions())))

    heard = []
    async with Store(target, on_erase=on_erase) as store, engine.connect() as connection:
        for id in "abcd":
            await chat(store, id)
        await store.using(connection).delete_session("a")
        await connection.rollback()
        await store.using(connection).delete_session("b")
        async with connection.begin_nested() as savepoint:
            await store.using(connection).delete_session("c")
            await savepoint.rollback()
        async with connection.begin_nested():
            await store.using(connection).delete_session("d")
        assert heard == []
        await connection.commit()
        await connection.commit()

    assert heard == [(["b"], ["a", "c"]), (["d"], ["a", "c"])]


async def test_it_follows_an_orm_session_and_a_connection_in_autocommit(store, engine, heard):
    await chat(store, "a"), await chat(store, "b")
    async with AsyncSession(engine) as orm, orm.begin():
        await store.using(await orm.connection()).delete_session("a")
    async with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        await store.using(connection).delete_session("b")
        assert [each.deleted for each in heard] == [["a"], ["b"]]


async def test_it_is_called_after_a_failed_statement_only_if_the_commit_holds(store, engine, heard):
    await chat(store)
    async with engine.begin() as connection:
        await store.using(connection).delete_session("chat")
        with pytest.raises(DBAPIError):
            await connection.exec_driver_sql("SELECT * FROM no_such_table")

    assert bool(heard) != bool(await store.list_sessions())


async def test_a_callback_that_fails_is_logged_with_what_it_missed(target, caplog):
    def on_erase(_):
        raise KeyError("A secret")

    async with Store(target, on_erase=on_erase) as store:
        await chat(store)
        assert await store.delete_user("ann") == 1

    [record] = caplog.records
    assert record.levelname == "ERROR" and "secret" not in record.message
    assert "KeyError" in record.message and '"deleted": ["chat"]' in record.message
    with pytest.raises(InvalidArgument, match="on_erase"):
        Store(target, on_erase="index")


def test_a_blocking_stores_callback_can_use_that_store(target):
    left = []
    with blocking.Store(target, on_erase=lambda _: left.append(store.list_sessions())) as store:
        store.new_session("chat")
        store.delete_session("chat")
    assert left == [[]]
