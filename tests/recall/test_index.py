"""The index is stored, shared, and holds nothing of what was erased."""

import asyncio
from random import Random

import pytest
from sqlalchemy import text

from devkit.build import user
from devkit.sql import scalar
from sessions import Busy, Memory, Store, Truncate
from sessions.actions.memory import choosing
from sessions.actions.search.by_words import WordIndexing
from sessions.recall import indexer
from sessions.recall.term_keys import range_of
from sessions.recall.vectors import Vectors
from sessions.recall.words import Postings
from sessions.storage.clauses import Statement
from sessions.storage.index_cache import IndexCache
from tests.production.tools import every_table
from tests.recall.support import FACT, SUBJECTS, Concepts, asked, chatter, sent, texts

postgresql_only = pytest.mark.parametrize("target", ["postgresql"], indirect=True)


@pytest.fixture
def indexed(monkeypatch):
    """The seq of each message that is read into the index."""
    seqs, block_of = [], indexer.block_of

    def noting(first, messages):
        messages = list(messages)
        seqs.extend(message.seq for message in messages)
        return block_of(first, messages)

    monkeypatch.setattr(indexer, "block_of", noting)
    return seqs


async def stored(engine):
    """The seqs that have terms, whether "lockbox" is among them, and the seqs with vectors."""
    rows = [(row[1], row[-1]) for row in (await every_table(engine))["sessions_index"]]
    words = Postings([data for kind, data in rows if kind == "words"])
    vectors = Vectors([data for kind, data in rows if kind != "words"])
    has_term = bool(len(words.read(words.locate([range_of("lockbox")])).places))
    return set(words.seqs.tolist()), has_term, set(vectors.seqs.tolist())


async def test_each_message_is_indexed_once_for_all_searches_processes_and_forks(
    session, target, indexed
):
    await session.append(user(FACT), *chatter(300))
    assert not indexed

    await asyncio.gather(*(session.search("lockbox") for _ in range(4)))
    async with Store(target) as other:
        fork = await (await other.session("chat")).fork(400)
        await fork.rewind(300)
        assert texts(await fork.search("lockbox"))[0] == FACT

    assert sorted(indexed) == list(range(1, 602))


async def test_an_index_that_grew_by_searches_ranks_as_one_made_at_once(session, target):
    chance = Random(7)
    for _ in range(40):
        words = (" ".join(chance.choices(SUBJECTS, k=4)) for _ in range(chance.randint(1, 45)))
        await session.append(*map(user, words))
        grown = await session.search("owls and tea", limit=50)
    assert await scalar(target, "SELECT count(*) FROM sessions_index") <= 4

    await scalar(target, "DELETE FROM sessions_index RETURNING 1", commit=True)
    async with Store(target) as other:
        assert await (await other.session("chat")).search("owls and tea", limit=50) == grown


async def test_index_catches_up_every_namespace_with_progress(store, target, indexed):
    for view, turns in ((store, 1), (store.scoped("a"), 700), (store.scoped("a").scoped("b"), 2)):
        await (await view.new_session("chat", user_id="ann")).append(*chatter(turns))
    steps = []

    assert await store.scoped("a").index(progress=lambda *step: steps.append(step)) == 1_404
    assert (await store.index(), await store.index()) == (2, 0)

    assert steps == sorted(steps) and steps[0] < steps[-1] == (1_404, 1_404)
    indexed.clear()
    async with Store(target) as other:
        assert await other.scoped("a").search("tulips", user_id="ann")
    assert not indexed


async def test_a_users_search_takes_as_many_queries_for_many_chats_as_for_few(
    store, target, monkeypatch
):
    queries, bind = [], Statement.bind
    monkeypatch.setattr(Statement, "bind", lambda *given: queries.extend(given[2]) or bind(*given))
    counts = []
    for chats in (10, 60):
        for _ in range(chats):
            await (await store.new_session(user_id="ann")).append(user(FACT))
        await store.index()
        async with Store(target) as other:
            queries.clear()
            assert await other.search("lockbox", user_id="ann", limit=3)
            counts.append(len(queries))

    assert 0 < counts[0] == counts[1]


async def test_one_prepare_indexes_a_bounded_amount_newest_first(store, indexed, monkeypatch):
    monkeypatch.setattr(choosing, "MOST_EVENTS", 500)
    session = await store.new_session(memory=Memory())
    await session.append(user(FACT), *chatter(450))
    await session.compress(Truncate(keep=4))

    assert "4821-K" not in sent(await asked(session))
    assert 500 <= len(indexed) <= 756 and max(indexed) == 901
    assert "4821-K" in sent(await asked(session))


async def test_one_prepare_indexes_only_the_newest_of_some_long_messages(
    store, indexed, monkeypatch
):
    monkeypatch.setattr(choosing, "MOST_CHARS", 100_000)
    session = await store.new_session(memory=Memory())
    await session.append(*(user(f"Volume {n}. " + "word " * 8_000) for n in range(10)), user("Hi."))
    await session.compress(Truncate(keep=1))

    await asked(session)

    assert sorted(indexed) == [8, 9, 10, 11]
    assert (await session.search("volume 0"))[0].message.seq == 1


async def test_an_erased_message_leaves_no_term_or_vector_and_the_others_keep_theirs(
    target, engine
):
    async with Store(target, embedder=(embedder := Concepts())) as store:
        session = await store.new_session("chat")
        await session.append(user("Hello."), user(FACT), user("My puppy."), user("A lockbox."))
        await session.fork(3, id="fork")
        await store.index()
        assert await stored(engine) == ({1, 2, 3, 4}, True, {1, 2, 3, 4})

        await session.redact(2)
        assert await stored(engine) == ({1, 3, 4}, True, {1, 3, 4})
        await store.delete_session("chat", forks="keep")
        assert await stored(engine) == ({1, 3}, False, {1, 3})
        assert (await store.index(), len(embedder.seen)) == (0, 4)
        await store.delete_session("fork")
        assert await scalar(target, "SELECT count(*) FROM sessions_index") == 0


@pytest.mark.parametrize("how", ["redact", "delete"])
async def test_a_block_made_from_text_that_was_erased_meanwhile_is_not_stored(
    store, session, target, engine, monkeypatch, how
):
    await session.append(user(FACT), *chatter())
    events_in = WordIndexing._events_in

    async def overtaken(indexing, pieces):
        found = await events_in(indexing, pieces)
        monkeypatch.undo()
        async with Store(target) as other:
            await (
                (await other.session("chat")).redact(1)
                if how == "redact"
                else other.delete_session("chat")
            )
        return found

    monkeypatch.setattr(WordIndexing, "_events_in", overtaken)

    assert FACT not in texts(await session.search("lockbox"))
    assert await stored(engine) == (set(), False, set())


@postgresql_only
@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
async def test_an_erasure_that_cannot_see_a_new_block_fails_whole(store, session, engine, level):
    await session.append(user(FACT), *chatter())
    async with engine.execution_options(isolation_level=level).begin() as connection:
        await connection.execute(text("SELECT 1"))
        inside = await store.using(connection).session("chat")
        await store.index()

        with pytest.raises(Busy):
            await inside.redact(1)


@postgresql_only
async def test_a_search_neither_waits_for_an_open_erasure_nor_stores_its_text(
    store, session, engine
):
    await session.append(user(FACT), *chatter())
    async with engine.begin() as connection:
        await (await store.using(connection).session("chat")).redact(1)

        assert await asyncio.wait_for(session.search("tulips"), 5)

    assert await stored(engine) == (set(), False, set())


async def test_in_the_applications_transaction_memory_is_rolled_back_with_the_rest(
    store, target, engine
):
    await (await store.new_session("old", user_id="ann")).append(user(FACT))
    async with engine.connect() as connection:
        inside = await store.using(connection).new_session(
            user_id="ann", memory=Memory(scope="user")
        )
        assert (
            texts((await asked(inside)).recalled)
            == texts((await inside.context()).recalled)
            == [FACT]
        )
        await connection.rollback()

    for table in ("sessions_index", "sessions_quotations"):
        assert await scalar(target, f"SELECT count(*) FROM {table}") == 0


def test_the_least_recently_used_parts_go_when_memory_is_short():
    cache = IndexCache(max_bytes=25_000)
    for key in "abac":
        cache.put(key, key, 10_000, [1])

    assert [cache.get(key) for key in "abc"] == ["a", None, "c"] and cache.size <= 25_000


def test_an_erasure_drops_every_cached_part_that_was_made_from_its_sessions():
    cache = IndexCache()
    for key, sessions in {"own": [1], "shared": [2, 3], "other": [3, 4]}.items():
        cache.put(key, key, 10, sessions)

    cache.forget({1, 2})

    assert [cache.get(key) for key in ("own", "shared", "other")] == [None, None, "other"]
