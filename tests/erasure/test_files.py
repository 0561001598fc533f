"""Erased text must leave the bytes of SQLite's files."""

import asyncio
import random
import re
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta
from itertools import count
from types import SimpleNamespace

import pytest
from sqlalchemy import event
from sqlalchemy.ext.asyncio import create_async_engine

from devkit.build import user
from devkit.writers import Audit, Ledger, start, until
from sessions import Busy, Store
from sessions.actions.erasure import purging
from sessions.storage.sqlite import scrubber
from tests.production.tools import file_bytes

pytestmark = pytest.mark.plain


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chat.db"


@pytest.fixture(params=["rewritten", "swept"], autouse=True)
def way(request, monkeypatch):
    """Small files are rewritten, and large ones swept."""
    if request.param == "swept":
        monkeypatch.setattr(scrubber, "SMALL_FILE", 0)
        monkeypatch.setattr(scrubber, "_vacuum", None)
    return request.param


@pytest.fixture(params=["own", "delete", "wal"])
async def store(request, path):
    """On its own engine, or the application's in that journal mode and without secure_delete."""
    engine = create_async_engine(f"sqlite+aiosqlite:///{path}")

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection, _):
        connection.cursor().execute("PRAGMA secure_delete = OFF")
        connection.cursor().execute(f"PRAGMA journal_mode = {request.param}")

    async with Store(path if request.param == "own" else engine) as opened:
        yield opened
    await engine.dispose()


def marks_in(path):
    return {mark.decode() for mark in re.findall(rb"<1\d{3}>", file_bytes(path))}


async def test_no_trace_stays_of_interleaved_sessions_erased_one_by_one(store, path):
    chance, sessions = random.Random(1), {}
    for number in range(1000, 1040):
        mark = f"<{number}>"
        sessions[mark] = await store.new_session(
            mark, user_id=mark, metadata={"title": mark * chance.randint(1, 40)}
        )
    for _ in range(20):
        await asyncio.gather(
            *(
                sessions[mark].append(
                    user(mark * chance.randint(1, chance.choice([150] * 20 + [3000])))
                )
                for mark in chance.sample(list(sessions), len(sessions))
            )
        )

    for mark in chance.sample(list(sessions), len(sessions)):
        await chance.choice([store.delete_session, store.delete_user])(mark)
        del sessions[mark]
        assert marks_in(path) == set(sessions)


async def test_no_trace_stays_of_redacted_messages_or_their_metadata(store, path):
    chance, session = random.Random(2), await store.new_session()
    marks = {seq: f"<{1000 + seq}>" for seq in range(1, 61)}
    await session.append(*(user(mark * chance.choice([1, 1, 30, 900])) for mark in marks.values()))
    for seq in chance.sample(list(marks), 30):
        await session.update_metadata({"note": marks[seq] * chance.randint(1, 150)}, seq=seq)

    for seq in chance.sample(list(marks), 30):
        await session.redact(seq)
        del marks[seq]
        assert marks_in(path) == set(marks.values())
    await store.prune(older_than=timedelta(0))
    assert marks_in(path) == set()


@pytest.mark.parametrize("way", ["rewritten"], indirect=True)
async def test_scrub_finishes_an_erasure_made_in_the_applications_transaction(path):
    engine = create_async_engine(f"sqlite+aiosqlite:///{path}")
    async with Store(path) as store:
        await (await store.new_session(user_id="ann")).append(user("<1000>"))
        async with engine.begin() as connection:
            await store.using(connection).delete_user("ann")
        assert marks_in(path) == {"<1000>"}

        await store.scrub()

        assert marks_in(path) == set()
    await engine.dispose()


async def test_an_erasure_says_so_when_a_reader_keeps_the_text_in_the_log(path, monkeypatch):
    async with Store(path, timeout=0.3) as store:
        session = await store.new_session()
        await session.append(user("<1000>"))
        with closing(sqlite3.connect(path)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM sessions_events").fetchall()

            with pytest.raises(Busy, match=r"is committed.*scrub\(\)"):
                await session.redact(1)

        assert (await session.message(1)).erased
        monkeypatch.undo()
        await store.scrub()
        assert marks_in(path) == set()


async def keep_writing(path, ledger, name):
    async with Store(path) as store:
        await ledger.write(await store.session(name, create=True), name)


@pytest.mark.parametrize("way", ["swept"], indirect=True)
async def test_a_sweep_beside_other_processes_writes_harms_nothing(path, tmp_path):
    chance, ledger = random.Random(3), Ledger(tmp_path / "ledger")
    async with Store(path) as store:
        marks = [f"<{number}>" for number in range(1000, 1025)]
        sessions = [await store.new_session(mark) for mark in marks]
        writers = [start(keep_writing, path, ledger, name) for name in "ab"]
        try:
            await until(lambda: {entry[0] for entry in ledger.entries()} == {"a", "b"})
            for session in chance.choices(sessions, k=500):
                await session.append(user(session.id * chance.randint(1, 150)))
            while marks:
                await store.delete_session(marks.pop(chance.randrange(len(marks))))
                assert marks_in(path) == set(marks)
        finally:
            for writer in writers:
                writer.kill()

    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert await ledger.audit(path) == Audit()


@pytest.mark.parametrize("way", ["rewritten"], indirect=True)
@pytest.mark.parametrize("obstacle", ["auto_vacuum", "no interpreter"])
async def test_a_large_file_that_cannot_be_swept_is_rewritten(path, monkeypatch, obstacle):
    monkeypatch.setattr(scrubber, "SMALL_FILE", 0)
    if obstacle == "auto_vacuum":
        with closing(sqlite3.connect(path)) as db:
            db.executescript("PRAGMA auto_vacuum = INCREMENTAL; CREATE TABLE orders (id)")
    else:
        monkeypatch.setattr("sys.executable", str(path.parent / "absent"))
    async with Store(path) as store:
        await (await store.new_session("chat")).append(user("<1000>" * 100_000))
        await store.delete_session("chat")
        assert marks_in(path) == set()
        assert path.stat().st_size < 300_000


@pytest.mark.parametrize("way", ["rewritten"], indirect=True)
@pytest.mark.parametrize("dies", [False, True])
async def test_a_large_deletion_is_hidden_at_once_and_lets_others_write(path, monkeypatch, dies):
    moments = count()  # so each transaction has time for one round
    monkeypatch.setattr(purging, "time", SimpleNamespace(monotonic=lambda: 0.15 * next(moments)))
    async with Store(path) as store, Store(path) as other:
        session, bystander = await store.new_session("chat"), await other.new_session("other")
        await session.append(user("<1001>"), *[user("<1000>")] * 5)
        fork = await session.fork(1)

        async def between_transactions(database):
            assert "<1000>" in marks_in(path)
            assert "chat" not in [info.id for info in await other.list_sessions()]
            await bystander.append(user("Meanwhile."))
            if dies:
                raise RuntimeError("The process died.")

        with monkeypatch.context() as patch, suppress(RuntimeError):
            patch.setattr(purging, "let_others_write", between_transactions)
            await store.delete_session("chat", forks="keep")
        if dies:
            await other.scrub()

        assert marks_in(path) == {"<1001>"}
        assert len(await fork.history()) == 1 and await bystander.history()
