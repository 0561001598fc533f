"""Search sees the current branch alone, whatever the state of its index."""

import asyncio
import random
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import dataclass, field

from sessions import Store
from sessions.recall import Searcher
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


@dataclass
class Watched:
    """A branch of given messages that records what is read, and can be held up."""

    history: list
    key: str = "a"
    edition: int = 0
    hold_from: int | None = None
    held: asyncio.Event = field(default_factory=asyncio.Event)
    read: list = field(default_factory=list)
    threads: set = field(default_factory=set)

    @property
    def spans(self):
        return ((1, len(self.history)),)

    async def between(self, first, last):
        if self.hold_from and first >= self.hold_from:
            self.held.set()
            await asyncio.Future()
        self.read += range(first, last + 1)
        return map(self._decoded, self.history[first - 1 : last])

    def _decoded(self, message):
        self.threads.add(threading.current_thread())
        return message

    async def messages(self, seqs):
        return [self.history[seq - 1] for seq in seqs]


async def long_history():
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append(*filler(700))
        return await session.history()


async def test_each_message_is_read_once_through_cancelled_concurrent_and_later_searches():
    history = await long_history()
    searcher, branch = Searcher(), Watched(history[:-1], hold_from=300)
    cancelled = asyncio.create_task(searcher.search(branch, "number 650", limit=1))
    await branch.held.wait()
    branch.hold_from = None
    waiting = asyncio.gather(*(searcher.search(branch, "number 650", limit=1) for _ in range(4)))
    cancelled.cancel()

    assert [hits[0].message.seq for hits in await waiting] == [651] * 4
    branch.history = history
    assert (await searcher.search(branch, "number 699", limit=1))[0].message.seq == 700
    assert branch.read == list(range(1, 701))


async def test_messages_are_decoded_and_indexed_off_the_event_loop():
    branch = Watched(await long_history())

    await Searcher().search(branch, "talk", limit=1)

    assert branch.threads
    assert threading.current_thread() not in branch.threads


async def test_the_least_recently_searched_indexes_go_when_memory_is_short():
    history = await long_history()
    probe = Searcher()
    await probe.search(Watched(history), "talk", limit=1)
    searcher = Searcher(max_bytes=probe.size * 5 // 2)
    branches = {key: Watched(history, key) for key in "abc"}

    for key in "abacab":
        assert await searcher.search(branches[key], "talk", limit=1)
        assert searcher.size <= probe.size * 2

    assert {key: len(b.read) for key, b in branches.items()} == {"a": 700, "b": 1_400, "c": 700}


def test_the_search_libraries_are_not_loaded_before_the_first_search():
    script = (
        "import sys; from sessions import Store; print({'numpy', 'Stemmer'} & set(sys.modules))"
    )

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
