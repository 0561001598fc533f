"""Workers that keep running while the database goes back in time serve only what it holds."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import make_url

from devkit.build import user
from devkit.postgres import Cluster
from devkit.writers import until
from sessions import Compression, Store, Summary
from tests.support.chat import small_talk, texts

# With equal times and lengths, only the text itself tells the two histories apart.
AT = datetime(2026, 1, 1, tzinfo=UTC)
LOST, KEPT = ["Lost: apple", "Lost: grape"], ["Kept: lemon", "Kept: melon"]


def repeating(messages):
    return " ".join(["Earlier:", *(m.text for m in messages if m.text in LOST + KEPT)])


SETTINGS = Compression(compressor=repeating, strategy=Summary(), enabled=False)


@pytest.fixture
def primary(cluster):
    with Cluster(fsync="off") as running:
        yield running


@pytest.fixture(params=["failover", "restore of postgresql", "restore of sqlite"])
def setback(request, tmp_path):
    """A database's URL, and a generator: it saves the present, and at its next step goes back."""
    if request.param == "restore of sqlite":
        return f"sqlite:///{tmp_path / 'chat.db'}", restoring_sqlite(tmp_path / "chat.db")
    if request.param == "restore of postgresql":
        url = request.getfixturevalue("postgres_url")
        return url, restoring_postgresql(request.getfixturevalue("cluster"), url)
    primary = request.getfixturevalue("primary")
    steps = failing_over(primary)
    request.addfinalizer(steps.close)
    return primary.url(), steps


def restoring_sqlite(path):
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        yield
        backup.backup(live)
    yield


def restoring_postgresql(cluster, url):
    backup, name = cluster.dump(url), make_url(url).database
    yield
    cluster.sql(f"DROP DATABASE {name} WITH (FORCE)")
    cluster.sql(f"CREATE DATABASE {name}")
    cluster.restore(backup, url)
    yield


def failing_over(primary):
    with Cluster(standby_of=primary, fsync="off") as standby:
        streaming = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
        while primary.sql(streaming) != "1":
            pass
        standby.stop()  # from here on it lags
        yield
        primary.stop("immediate")
        standby.take_over(primary)
        yield


async def say(session, words):
    await session.append(*map(user, words), created_at=AT)


async def test_a_worker_serves_nothing_that_was_lost_or_erased_since(setback):
    url, steps = setback
    changes = {
        "as many": lambda session: say(session, KEPT),
        "more": lambda session: say(session, [*KEPT, "And more."]),
        "fewer": lambda session: say(session, KEPT[:1]),
        "other erasure": lambda session: asyncio.gather(say(session, LOST), session.redact(2)),
        "other rewind": lambda session: session.rewind(6),
    }
    calls = ("context", "append", "search")
    async with Store(url, compression=SETTINGS) as ours, Store(url) as theirs:
        held = {(c, call): await ours.new_session() for c in changes for call in calls}
        for session in held.values():
            await session.append(*small_talk(10))
        next(steps)
        for (change, _), session in held.items():
            await (session.rewind(4) if change == "other rewind" else say(session, LOST))
            if change == "other erasure":
                await session.redact(1)
            await asyncio.gather(session.context(), session.search("apple"), session.history())
        next(steps)

        for (change, call), session in held.items():
            await changes[change](await theirs.session(session.id))
            if call == "append":
                await session.append(user("Next."))
            async with Store(url) as fresh:
                truth = await fresh.session(session.id)
                if call == "search":
                    assert await session.search("apple lemon") == await truth.search("apple lemon")
                assert await session.context() == await truth.context(), (change, call)
                assert await texts(session) == await texts(truth), (change, call)


async def test_a_summary_of_messages_that_were_lost_meanwhile_is_not_stored(setback):
    url, steps = setback
    given, may_finish = [], asyncio.Event()

    async def slow(messages):
        given.append(repeating(messages))
        await may_finish.wait()
        return given[0]

    async with Store(url) as ours, Store(url) as theirs:
        session = await ours.new_session(compression=Compression(compressor=slow, enabled=False))
        next(steps)
        await say(session, LOST)
        await session.append(*small_talk(20), created_at=AT)
        compressing = asyncio.create_task(session.compress(Summary()))
        await until(lambda: given)
        next(steps)
        other = await theirs.session(session.id)
        await say(other, KEPT)
        await other.append(*small_talk(20), created_at=AT)
        may_finish.set()

        assert LOST[0] in given[0]
        assert await compressing is None
        assert (await session.context()).summary is None
