import asyncio
import base64
import os
import resource
import tracemalloc
from functools import reduce
from pathlib import Path

import pytest

from devkit.build import assistant, user
from devkit.writers import exit_codes, start
from sessions import Compression, LimitExceeded, Store, Truncate, limits
from sessions.storage.postgres.driver import Postgres
from sessions.storage.sqlite.driver import SQLite
from tests.production.tools import sql
from tests.support.chat import payloads, small_talk

MB = 10**6


def nested(levels):
    return reduce(lambda inner, _: [inner], range(levels - 1), [])


async def test_input_past_a_limit_is_refused_with_the_limit_and_nothing_saved(store, session):
    looped, long = user("hi"), "x" * (limits.MAX_NAME_CHARS + 1)
    looped["again"] = looped
    large = user("x" * (limits.MAX_VALUE_BYTES - 100))
    doubling = reduce(lambda inner, _: [inner, inner], range(100), [])
    refusals = [
        ("67,108,864", session.append(user("x" * limits.MAX_VALUE_BYTES))),
        ("67,108,864", session.append({**user("hi"), "copies": [large] * 10_000})),
        ("67,108,864", session.append({**user("hi"), "doubling": doubling})),
        ("268,435,456", session.append(*[large] * 1000)),
        ("100,000", session.append(*[user("hi")] * (limits.MAX_BATCH_MESSAGES + 1))),
        ("128", session.append({**user("hi"), "deep": nested(128)})),
        ("128", session.append({**user("hi"), "deep": nested(5000)})),
        ("128", session.append(looped)),
        ("128", session.append(user("hi"), metadata={"deep": nested(128)})),
        ("128", session.update_state({"deep": nested(128)})),
        ("128", session.update_metadata({"deep": nested(128)})),
        ("255", session.append(user("hi"), key=long)),
        ("255", session.label(long)),
        ("255", session.fork(id=long)),
        ("255", store.new_session(long)),
        ("255", store.new_session(user_id=long)),
    ]
    for limit, call in refusals:
        with pytest.raises(LimitExceeded, match=limit):
            await call

    assert [(info.seq, info.metadata) for info in await store.list_sessions()] == [(0, {})]


@pytest.mark.parametrize("leaf", ["text", b"bytes"])
async def test_the_deepest_value_allowed_works_everywhere(session, leaf):
    deep = {"deep": reduce(lambda inner, _: [inner], range(127), leaf)}
    await session.append({**user("hi"), **deep}, metadata=deep)
    await session.update_state(deep)
    rolled = await session.rollover()

    assert (await rolled.message(1)).metadata == await rolled.state() == deep
    assert (await rolled.context()).request()["messages"]


async def test_the_longest_names_fit_postgresqls_indexes(store):
    name = "".join(chr(0xD800 + byte * 7) for byte in os.urandom(255))  # each takes five bytes
    session = await store.scoped(name).new_session(name, user_id=name, agent_id=name)
    assert await session.append(user("hi"), key=name) == 1
    with pytest.raises(LimitExceeded):
        store.scoped(name).scoped("nested")


def with_attachment(size):
    url = f"data:image/png;base64,{base64.b64encode(os.urandom(size)).decode()}"
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}


async def converse(target, messages):
    async with Store(target, compression=Compression(threshold=1000)) as store:
        session = await store.new_session()
        await session.append(*messages, assistant("Seen."))
        assert (await session.prepare(budget=100_000)).fits
    async with Store(target) as store:
        assert (await payloads(await store.session(session.id)))[:-1] == messages


async def converse_under_a_cap(target):
    await converse(target, [with_attachment(100)])  # so that imports and threads are counted
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 500 * MB,) * 2)
    await converse(target, [with_attachment(20 * MB)])


async def test_a_20_mb_attachment_works_under_a_memory_cap(target):
    assert await exit_codes([start(converse_under_a_cap, target)]) == [0]


@pytest.mark.parametrize(
    "make",
    [
        lambda scale: [with_attachment(scale * 200_000)],
        lambda scale: [{**user("hi"), "wide": [{"n": n} for n in range(scale * 2000)]}],
        lambda scale: small_talk(scale * 40),
    ],
    ids=["attachment", "structure", "batch"],
)
async def test_ten_times_the_input_takes_about_ten_times_the_memory(tmp_path, make):
    peaks = []
    await converse(tmp_path / "chat.db", make(1))
    for scale in (1, 10):
        messages = make(scale)
        tracemalloc.start()
        try:
            await converse(tmp_path / "chat.db", messages)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] < 15 * peaks[0]


async def test_a_turn_reads_as_much_of_a_long_session_as_of_a_short_one(
    store, target, engine, monkeypatch
):
    for size in (100, 50_000):
        session = await store.new_session(str(size))
        await session.append(*[user("Before."), assistant("Yes.")] * (size // 2 - 10))
        await session.append(*small_talk(10))
        await session.compress(Truncate(keep=20))
    if engine.dialect.name == "postgresql":
        await sql(engine, "ANALYZE")
    runner, reads = SQLite if engine.dialect.name == "sqlite" else Postgres, []

    async def noted(self, statement, batch, run=runner.run):
        found = await run(self, statement, batch)
        text, [arguments, *_] = statement.bind(self.dialect, batch)
        reads.append((len(found), await plan_of(self, text, arguments)))
        return found

    async def one_by_one(self, several):
        return [await self.run(statement, [values]) for statement, values in several]

    async def rows_read(id):
        async with Store(target) as cold:
            reads.clear()
            session = await cold.session(id)
            await session.append(user("And now?"))
            assert len((await session.context()).messages) == 21
        return sum(count for count, _ in reads)

    monkeypatch.setattr(runner, "run", noted)
    monkeypatch.setattr(runner, "run_together", one_by_one)
    assert await rows_read("100") == await rows_read("50000") < 70
    plans = " ".join(plan for _, plan in reads)
    assert "sessions_events" in plans
    assert "SCAN sessions_events" not in plans and "Seq Scan on sessions_events" not in plans


async def plan_of(runner, text, arguments):
    if isinstance(runner, SQLite):
        return repr(await runner.raw.execute_fetchall(f"EXPLAIN QUERY PLAN {text}", arguments))
    return repr([row[0] for row in await runner.raw.fetch(f"EXPLAIN {text}", *arguments)])


@pytest.mark.parametrize(("writers", "messages"), [(1, 1), (1, 2), (6, 1), (6, 2)])
async def test_postgresql_plans_an_append_once(postgres_url, writers, messages):
    async with Store(postgres_url, pool_size=1) as store:
        sessions = [await store.new_session() for _ in range(writers)]
        for _ in range(20):
            await asyncio.gather(*(each.append(*[user("Hi")] * messages) for each in sessions))

        database = (await store._scope.backend()).database
        counts = "SELECT max(generic_plans), max(custom_plans) FROM pg_prepared_statements"
        [(reused, planned)] = await database.read(lambda driver: driver.sql(counts))

    assert reused >= 15 and planned == 5  # it always tries five before it settles on one
