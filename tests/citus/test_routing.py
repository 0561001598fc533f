"""Statements name their distribution column. PostgreSQL's partitions stand in for shards."""

import re

import asyncpg
import pytest
from sqlalchemy import func, select, update

from devkit.build import assistant, user
from sessions import Compression, Store
from sessions.storage.citus import routines
from sessions.storage.citus.distributing import distribution_column
from sessions.storage.clauses import Statement, int_param
from sessions.storage.tables import events, metadata, sessions
from tests.citus.routing import EVERY_SHARD, NEVER_SENT, listed, plan_of, sql_of, statements
from tests.support.chat import small_talk

SHARDS = 4


@pytest.fixture
async def parted(lone_url):
    connection = await asyncpg.connect(lone_url)
    for name, table in metadata.tables.items():
        await connection.execute(
            f"CREATE TABLE parted (LIKE {name} INCLUDING ALL) "
            f"PARTITION BY HASH ({distribution_column(table)}); "
            f"DROP TABLE {name}; ALTER TABLE parted RENAME TO {name};"
            + "".join(
                f"CREATE TABLE {name}_shard{n} PARTITION OF {name} "
                f"FOR VALUES WITH (MODULUS {SHARDS}, REMAINDER {n});"
                for n in range(SHARDS)
            )
        )
    await connection.execute("SET constraint_exclusion = off")
    yield connection
    await connection.close()


async def crosses_shards(connection, sql):
    """A plan doesn't show all that a recursive step reads, so any counts."""
    shards = set(re.findall(r"_shard(\d)", await plan_of(connection, sql)))
    return len(shards) > 1 or "RECURSIVE" in sql


def is_refused(sql):
    """Citus refuses these functions in a write, and commits a write with a WITH in two phases."""
    writes = re.search(r"\b(INSERT INTO|UPDATE \w+ SET|DELETE FROM)", sql)
    return bool(writes and re.search(r"\b(WITH|pg_notify|set_config|clock_timestamp)\b", sql))


async def test_every_statement_names_its_distribution_column_or_has_a_reason(parted):
    named = statements()
    crossing = {name for each, name in named.items() if await crosses_shards(parted, sql_of(each))}

    assert len(named) > 100
    assert crossing == listed(EVERY_SHARD) | listed(NEVER_SENT)
    assert [name for each, name in named.items() if is_refused(sql_of(each))] == []


async def test_the_guard_catches_what_would_go_to_every_shard(parted):
    s, e = sessions.c, events.c
    this = s.id == int_param("session")
    careless = [
        select(s.id).where(s.head == int_param("head")),
        select(s.id).where(this | (s.forked_from == int_param("session"))),
        select(e.seq).join_from(sessions, events, e.session == s.forked_from).where(this),
        select(select(func.max(e.seq)).where(e.session == s.id).scalar_subquery(), s.id).where(
            this
        ),
        update(sessions)
        .where(s.id == select(s.id).where(this).scalar_subquery())
        .values(head=s.head),
    ]
    for clause in careless:
        assert await crosses_shards(parted, sql_of(Statement(lambda clause=clause: clause)))
    assert is_refused("WITH held AS (UPDATE a SET b = 1) SELECT 1")


async def test_an_append_opens_one_shard(parted, lone_url):
    async with Store(lone_url) as store:
        key = (await (await store.new_session()).info())._key
    claim, row = (key, 0, 0, 1, 1, 0, 0), (*"100100", None, None, None, "{}")

    fresh = await asyncpg.connect(lone_url)
    async with fresh.transaction():
        assert await fresh.fetchval(routines.CALL_APPEND, *claim, *([each] for each in row)) == 0
        used = await fresh.fetch(
            "SELECT relname FROM pg_stat_xact_user_tables "
            "WHERE seq_scan + coalesce(idx_scan, 0) + n_tup_ins > 0"
        )
    await fresh.close()

    assert len(used) == 2 and len({name[-1] for (name,) in used}) == 1


async def test_a_turn_sends_none_of_the_exceptions(lone_url, monkeypatch):
    named, sent = statements(), set()

    def noted(self, *arguments, bind=Statement.bind):
        sent.add(named[self])
        return bind(self, *arguments)

    async def turn(store, id):
        session = await store.session(id, create=True, user_id="ann")
        await session.append(user("What did I say about order 3?"))
        context = await session.prepare(model="gpt-5")
        await session.append(assistant("Little."), context=context)

    async with (
        Store(lone_url) as other,
        Store(lone_url, compression=Compression(threshold=9)) as store,
    ):
        session = await other.new_session("chat", user_id="ann")
        await session.append(*small_talk(40))
        await session.fork(id="fork")
        monkeypatch.setattr(Statement, "bind", noted)
        for id in ("chat", "fork", "new") * 2:
            await turn(store, id)

    assert {"names.key_named", "search_index._add"} < sent
    assert not sent & (listed(EVERY_SHARD) | listed(NEVER_SENT))


async def test_citus_routes_each_statement_as_the_guard_says(citus_url):
    connection, crossing = await asyncpg.connect(citus_url), set()
    for statement, name in statements().items():
        if name not in listed(NEVER_SENT):
            plan = await plan_of(connection, sql_of(statement))
            crossing |= {name} if set(re.findall(r"Task Count: (\d+)", plan)) - {"1"} else set()
    await connection.close()

    assert crossing == listed(EVERY_SHARD)
