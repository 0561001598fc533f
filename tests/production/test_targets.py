import asyncio
import os
import socket
import stat
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url
from sqlalchemy.ext.asyncio import create_async_engine

from devkit.build import user
from sessions import InvalidArgument, StorageError, Store
from sessions.storage.sqlite.engine import Connection, File
from tests.production.tools import as_logged, sql
from tests.support.chat import texts

PASSWORD = "hunter2-swordfish"


async def round_trip(target, id="chat"):
    async with Store(target) as store:
        await (await store.new_session(id)).append(user("hello"))
        assert await texts(await store.session(id)) == ["hello"]


async def test_every_usual_spelling_of_a_file_names_the_same_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    spellings = [
        *("chat.db", "./chat.db", "~/chat.db", Path("chat.db"), tmp_path / "chat.db"),
        *("sqlite:///chat.db", "sqlite:///./chat.db", f"sqlite:///{tmp_path}/chat.db"),
        *("sqlite+aiosqlite:///chat.db", "sqlite+pysqlite:///chat.db?check_same_thread=false"),
        make_url("sqlite:///chat.db"),
    ]
    for number, spelling in enumerate(spellings):
        await round_trip(spelling, str(number))

    async with Store("chat.db") as store:
        assert len(await store.list_sessions()) == len(spellings)


@pytest.mark.parametrize("name", ["a b#c?d%20e.db", "会话.db", "ghost=1.db", "12:30.db"])
async def test_a_file_may_have_an_awkward_name(tmp_path, name):
    await round_trip(str(tmp_path / name))
    assert os.listdir(tmp_path) == [name]


async def test_every_usual_spelling_of_a_postgresql_url_works(postgres_url):
    rest, url = postgres_url.partition("://")[2], make_url(postgres_url)
    schemes = ("postgres", "postgresql+asyncpg", "postgresql+psycopg", "postgresql+psycopg2")
    options = (
        *("sslmode=disable", "sslmode=prefer&channel_binding=prefer", "ssl=false", "ssl=disable"),
        *("application_name=chat&connect_timeout=20", "options=-c%20statement_timeout%3D60s"),
        *("schema=public&pgbouncer=true&connection_limit=1", "keepalives=1&keepalives_idle=30"),
        "target_session_attrs=read-write&prepared_statement_cache_size=0",
    )
    spellings = [
        *(f"{scheme}://{rest}" for scheme in schemes),
        *(f"{postgres_url}?{each}" for each in options),
        f"postgresql:///{url.database}?host={url.host}&port={url.port}&user=tester",
        f" {postgres_url}\n",
        url,
    ]
    for number, spelling in enumerate(spellings):
        await round_trip(spelling, str(number))


@pytest.mark.parametrize("option", ["sslmode=require", "ssl=true"])
async def test_a_demand_for_tls_is_never_dropped(postgres_url, option):
    with pytest.raises(StorageError, match="SSL"):
        await round_trip(f"{postgres_url}?{option}")


@pytest.mark.parametrize("target", [":memory:", "sqlite://", "sqlite+aiosqlite:///:memory:"])
async def test_each_store_in_memory_is_its_own_database(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with Store(target) as one, Store(target) as other:
        session = await one.new_session("chat")
        await asyncio.gather(
            *(call for n in range(30) for call in (session.append(user("hi")), session.context()))
        )
        await session.redact(1)

        assert len(await session.history()) == 30
        assert await other.list_sessions() == []
    assert os.listdir(tmp_path) == []


async def test_a_new_file_and_its_companions_are_for_their_owner_only(tmp_path):
    usual = os.umask(0)
    try:
        async with Store(tmp_path / "chat.db") as store:
            await (await store.new_session()).append(user("hello"))
            await store.scrub()
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    finally:
        os.umask(usual)
    assert modes == dict.fromkeys(["chat.db", "chat.db-wal", "chat.db-shm"], 0o600)


async def test_the_applications_engine_is_neither_reconfigured_nor_disposed(engine):
    names = ("journal_mode", "synchronous", "secure_delete", "busy_timeout")
    probes = [f"PRAGMA {name}" for name in names]
    if engine.dialect.name == "postgresql":
        probes = [
            "SELECT name FROM pg_settings WHERE setting <> reset_val",
            "SELECT pg_backend_pid()",
        ]
    before, pool = [await sql(engine, probe) for probe in probes], engine.pool

    async with Store(engine) as store:
        session = await store.new_session()
        await session.append(user("one"), user("two"))
        await session.redact(1)
        assert pool.checkedout() == 0

    assert engine.pool is pool
    assert [await sql(engine, probe) for probe in probes] == before


async def test_the_applications_engine_may_be_in_memory():
    engine = create_async_engine("sqlite+aiosqlite://")
    async with Store(engine) as store:
        session = await store.new_session("chat")
        await asyncio.gather(
            *(call for n in range(20) for call in (session.append(user("hi")), session.context()))
        )
        await session.redact(1)
        await sql(engine, "CREATE TABLE orders (id integer)")
        async with engine.begin() as connection:
            await connection.exec_driver_sql("INSERT INTO orders VALUES (1)")
            assert len(await session.history()) == 20
            with pytest.raises(StorageError, match="using"):
                await session.append(user("it could be rolled back after it was acknowledged"))
            await (await store.using(connection).session("chat")).append(user("inside"))

    assert await sql(engine, "SELECT * FROM orders") == [(1,)]
    async with Store(engine) as store:
        assert len(await (await store.session("chat")).history()) == 21
    await engine.dispose()


async def test_a_wrong_password_is_named_and_not_shown(cluster, postgres_url):
    cluster.sql("CREATE ROLE guarded SUPERUSER LOGIN PASSWORD 'p@ss/w:rd#'")
    await round_trip(postgres_url.replace("tester", "guarded:p%40ss%2Fw%3Ard%23"))

    for url in (
        postgres_url.replace("tester", f"guarded:{PASSWORD}"),
        postgres_url.replace("tester", "guarded") + f"?password={PASSWORD}",
    ):
        with pytest.raises(StorageError, match="password authentication failed") as caught:
            await round_trip(url)
        assert PASSWORD not in as_logged(caught.value) + repr(Store(url))


@pytest.mark.parametrize("listens", [False, True])
async def test_a_server_that_refuses_or_never_answers_is_a_clear_error(listens):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(StorageError, match=f"{address}.*could not be opened") as caught:
            async with Store(f"postgresql://me:{PASSWORD}@{address}/chat", timeout=0.2):
                pass
    assert PASSWORD not in as_logged(caught.value)


async def test_a_missing_postgresql_database_is_named(cluster):
    with pytest.raises(StorageError, match='"absent" does not exist'):
        await round_trip(cluster.url("absent"))


async def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a database\n" * 100)

    for path, cause in [
        (notes, "not a database"),
        (tmp_path, "unable to open"),
        (tmp_path / "absent" / "chat.db", "No such file"),
    ]:
        with pytest.raises(StorageError, match=cause) as caught:
            await round_trip(path)
        assert str(path) in str(caught.value)

    assert notes.read_text() == "not a database\n" * 100
    assert os.listdir(tmp_path) == ["notes.txt"]


@pytest.mark.parametrize(
    "given",
    [
        *(None, "", 7, create_engine("sqlite://"), "sqlite://chat.db"),
        f"mysql://me:{PASSWORD}@127.0.0.1/chat",
        f"postgresql:/me:{PASSWORD}@127.0.0.1/chat",
        f"postgresql://me:{PASSWORD}/chat",
        f"postgresql://me:x@{PASSWORD}?y@127.0.0.1/chat",
        f"host=127.0.0.1 password={PASSWORD}",
        Path(f"postgresql://me:{PASSWORD}@127.0.0.1/chat"),
    ],
)
def test_a_target_that_cannot_work_is_refused_at_once(given):
    with pytest.raises(InvalidArgument) as caught:
        Store(given)
    assert PASSWORD not in as_logged(caught.value)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
async def test_a_database_that_is_not_in_utf8_holds_any_message(cluster, encoding):
    url = cluster.new_database(f"ENCODING '{encoding}' TEMPLATE template0")
    odd = "Café … 中文 😀 \\u2026 \\… \x01\x7f " + "é😀" * 1_000
    messages = [user(f"{odd[:30]} {n}") for n in range(300)] + [user(odd)]
    async with Store(url) as store, Store(url) as other:
        session = await store.new_session("é", metadata={"title": odd})
        await session.append(*messages, metadata={"note": odd})
        theirs = await other.session("é")
        assert (await session.compress()).summary == (await theirs.context()).summary
        await asyncio.gather(session.append(user(odd)), session.append(user(odd)))

        assert [m.payload for m in await theirs.history()] == [*messages, user(odd), user(odd)]
        context = await session.prepare(system_prompt=odd, tools=[{"name": odd}])
        reply = await session.append({"role": "assistant", "content": "Oui"}, context=context)
        assert (await theirs.sent(reply)).request() == context.request()
        assert (await theirs.message(1)).metadata["note"] == theirs.metadata["title"] == odd


def test_a_large_sqlite_transaction_still_spills_to_disk(tmp_path):
    with closing(Connection(File(tmp_path / "chat.db"), create=True, timeout=1)) as db:
        [(pages,)] = db.execute("PRAGMA cache_spill")
    assert 0 < pages < 5_000  # SQLite reads any multiple of 256 as "never"
