"""Erased text must leave the bytes of SQLite's files."""

import asyncio
import random
import re
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import event
from sqlalchemy.ext.asyncio import create_async_engine

from devkit.build import user
from sessions import Busy, Store
from tests.production.tools import file_bytes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chat.db"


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


async def test_an_erasure_says_so_when_a_reader_keeps_the_text_in_the_log(path):
    async with Store(path, timeout=0.3) as store:
        session = await store.new_session()
        await session.append(user("<1000>"))
        with closing(sqlite3.connect(path)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM sessions_events").fetchall()

            with pytest.raises(Busy, match=r"is committed.*scrub\(\)"):
                await session.redact(1)

        assert (await session.message(1)).erased
        await store.scrub()
        assert marks_in(path) == set()
