"""Search sees the current branch alone, whatever the state of its index."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing

from sessions import Store
from tests.recall.test_search import filler, found, said

WORDS = ["apple", "river", "ticket", "blue", "Ana", "yesterday", "why?", "北京"]


async def ranking(session, query):
    return [(hit.message.text, hit.score) for hit in await session.search(query, limit=100)]


async def test_rewound_messages_are_not_found_until_they_are_redone(session):
    kept = await session.append(*filler())
    wrong = await session.append(said("Take the zeppelin."))
    assert (await found(session, "zeppelin"))[0] == wrong

    rewind = await session.rewind(kept)
    assert await found(session, "zeppelin") == []
    assert wrong not in await found(session, "talk", limit=100)

    await session.rewind(rewind.previous)
    assert (await found(session, "zeppelin"))[0] == wrong


async def test_a_branch_ranks_as_a_fresh_sqlite_session_of_its_messages_would(session):
    chance = random.Random(5)
    async with Store(":memory:") as other:
        for _ in range(25):
            texts = [" ".join(chance.choices(WORDS, k=3)) for _ in range(chance.randint(1, 9))]
            tip = await session.append(*(said(t, name=chance.choice(["Ana", "Bo"])) for t in texts))
            if chance.random() < 0.4:
                await session.rewind(chance.randint(1, tip))
            fresh = await other.new_session()
            for message in await session.history():
                await fresh.append(message.payload, created_at=message.created_at)

            query = " ".join(chance.sample(WORDS, 3))
            assert await ranking(session, query) == await ranking(fresh, query)


async def test_rewound_messages_do_not_make_a_word_of_a_long_query_common(session):
    seq = await session.append(*filler(), said("zeppelin"))
    await session.append(*[said("zeppelin")] * 9)
    await session.rewind(seq)
    many = " ".join(f"w{n}" for n in range(40))
    await session.append(*filler(), said(many), said(many))

    assert seq in await found(session, f"{many} zeppelin", limit=100)


async def test_a_fork_finds_its_inherited_past_and_nothing_of_other_sessions(store, session):
    shared = await session.append(said("We like otters."))
    fork = await session.fork()
    await session.append(said("And walruses."))
    own = await fork.append(said("And puffins."))
    stranger = await store.new_session()
    await stranger.append(said("Hello."))

    assert (await found(fork, "otter"))[0] == shared
    assert (await found(fork, "puffin"))[0] == own
    assert await found(fork, "walrus") == []
    assert await found(session, "puffin") == []
    assert await found(stranger, "otter") == []


async def test_a_redacted_message_leaves_no_trace_in_any_session_that_shared_it(session):
    secret = await session.append(*filler(), said("My passport is X99112."))
    fork = await session.fork()
    for handle in (session, fork):
        assert (await found(handle, "X99112"))[0] == secret

    await session.redact(secret)

    for handle in (session, fork):
        assert await found(handle, "X99112") == []
        assert secret not in await found(handle, "talk", limit=100)


async def test_a_new_session_under_a_deleted_id_starts_with_nothing_to_find(store):
    session = await store.new_session("again")
    seq = await session.append(said("We like otters."))
    assert await found(session, "otter") == [seq]
    await store.delete_session("again")

    session = await store.new_session("again")
    await session.append(said("Hello."))

    assert await found(session, "otter") == []


def test_the_libraries_for_search_and_importing_are_not_loaded_before_they_are_used():
    libraries = {"numpy", "Stemmer", "pydantic", "dateutil"}
    script = f"import sys; from sessions import Store; print({libraries} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


async def test_a_database_restored_under_a_live_store_is_indexed_afresh(tmp_path):
    path = tmp_path / "chat.db"
    async with Store(path) as store:
        session = await store.new_session()
        await session.append({"role": "user", "content": "Hello"})
        with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as saved:
            live.backup(saved)
            await session.append({"role": "user", "content": "An apple"})
            assert await ranking(session, "apple")
            saved.backup(live)

        await session.append({"role": "user", "content": "A river"})

        assert await ranking(session, "apple") == []
        assert (await session.search("river"))[0].message.text == "A river"
