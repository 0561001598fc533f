import asyncio
import gc
import random
import tracemalloc

import pytest

from devkit.build import assistant, calls, result, system, text, user
from sessions import Conflict, Model, SessionNotFound, Store, Truncate
from sessions.storage.cache import Cache
from sessions.storage.database import Database
from sessions.storage.postgres.driver import Postgres
from sessions.storage.sqlite.driver import SQLite
from tests.support.chat import pop, small_talk, texts


@pytest.fixture
def trips(monkeypatch):
    """Each transaction under a lock, each attempt at an append, and each trip to SQLite."""
    made = []

    def note(owner, name):
        method = getattr(owner, name)

        async def noted(*arguments, **options):
            made.append(name)
            return await method(*arguments, **options)

        monkeypatch.setattr(owner, name, noted)

    note(Database, "transaction")
    note(Postgres, "append")
    note(SQLite, "append")
    note(SQLite, "in_thread")
    return made


async def test_a_session_is_weighed_the_same_step_by_step_as_all_at_once():
    chance = random.Random(0)
    async with Store(":memory:") as store:
        session = await store.new_session()
        access = await session._access()
        seqs = [await session.append(system("Be brief."), *small_talk(100))]
        for n in range(600):
            match chance.choice("aaaaacrpwwbtx"):
                case "a":
                    seqs.append(await session.append(user("word " * n), pin=n % 40 == 0))
                case "c":
                    await session.append(*calls(str(n)))
                    await session.append(result(str(n), "42"))
                case "r":
                    await session.rewind(chance.choice(seqs))
                case "p":
                    await pop(session)
                case "w" | "b":
                    await session.context(budget=chance.choice([None, 500, 20_000]))
                case "t" if n % 5 == 0:
                    await session.compress(Truncate(keep=40))
                case "x" if n % 10 == 0:
                    await session.redact(chance.choice(seqs))
            afresh = Cache()
            afresh.remember(0, await access.log.current())
            assert access.log.cache_entry.weight == afresh.of(0).weight


@pytest.mark.parametrize(
    "beside", ["x" * 200_000, [{"n": n} for n in range(2_000)]], ids=["text", "records"]
)
@pytest.mark.parametrize("place", ["metadata", "usage", "payload"])
async def test_the_bound_holds_for_all_that_is_cached(tmp_path, place, beside):
    message = {**assistant("Hi"), **({"more": beside} if place == "payload" else {})}
    options = {} if place == "payload" else {place: {"more": beside}}
    async with Store(tmp_path / "chat.db") as store:
        backend = await store._scope.backend()
        await (await store.new_session()).append(message, **options)
        backend.cache = Cache(max_bytes=3_000_000)
        tracemalloc.start()
        for _ in range(40):
            session = await store.new_session()
            await session.append(message, **options)
            await session.context()
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 4_000_000


async def test_the_bound_holds_when_each_session_is_rendered_for_many_models(tmp_path):
    models = [Model("ours", max_images=n) for n in range(1, 11)]
    async with Store(tmp_path / "chat.db") as store:
        (await store._scope.backend()).cache = Cache(max_bytes=3_000_000)
        await (await store.new_session()).context(model=models[0])
        tracemalloc.start()
        for _ in range(10):
            session = await store.new_session()
            await session.append({"role": "user", "content": [text("x" * 100_000)]})
            for model in models:
                await session.context(model=model)
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 4_000_000


async def test_the_least_recently_used_sessions_make_room(store):
    backend = await store._scope.backend()
    backend.cache = Cache(max_bytes=110_000)
    sessions = [await store.new_session() for _ in range(6)]
    for each in sessions:
        await each.append(user("x" * 10_000))

    assert [*backend.cache._entries] == [each._record.key for each in sessions[-2:]]
    assert await sessions[0].append(user("Again")) == 2


async def test_opening_a_session_catches_up_so_that_an_append_takes_no_lock(
    store, session, target, trips
):
    async with Store(target) as other:
        await (await other.session(session.id)).context()
        trips.clear()
        for n in range(6):
            opened = await (store if n % 2 else other).session(session.id)
            assert await opened.append(user(str(n))) == n + 1
        assert "transaction" not in trips
        assert trips.count("append") == 6
    assert await texts(session) == list("012345")


async def test_handles_that_take_turns_without_reopening_lose_nothing(session, target):
    async with Store(target) as other:
        theirs = await other.session(session.id)
        for n in range(0, 6, 2):
            assert await theirs.append(user(str(n))) == n + 1
            assert await session.append(user(str(n + 1))) == n + 2
    assert await texts(session) == list("012345")


async def test_catching_up_keeps_order_and_each_appends_own_outcome(store, session, target):
    async with Store(target) as other:
        await (await other.session(session.id)).append(user("theirs"))
        outcomes = await asyncio.gather(
            session.append(user("a")),
            session.append(user("late"), expect=0),
            session.append(user("b")),
            return_exceptions=True,
        )
        assert (outcomes[0], type(outcomes[1]), outcomes[2]) == (2, Conflict, 3)
        await other.delete_session(session.id)
    with pytest.raises(SessionNotFound):
        await session.append(user("c"))


async def test_continuing_from_the_newest_event_rewinds_only_if_another_store_went_on(
    session, target, trips
):
    first = await session.append(user("a"))
    trips.clear()
    second = await session.append(user("b"), after=first)
    assert "transaction" not in trips

    async with Store(target) as other:
        await (await other.session(session.id)).append(user("theirs"))
    await session.append(user("c"), after=second)
    assert await texts(session) == ["a", "b", "c"]


async def test_a_cold_context_takes_few_trips(tmp_path, trips):
    async with Store(tmp_path / "chat.db") as store:
        await (await store.new_session("chat")).append(system("Be brief."), *small_talk(500))
    async with Store(tmp_path / "chat.db") as store:
        session = await store.session("chat")
        trips.clear()
        assert (await session.context(budget=300)).system_prompt == "Be brief."
        assert len(trips) <= 4


@pytest.mark.parametrize("budget", [None, 20_000])
async def test_a_window_that_a_context_needed_is_not_read_again(tmp_path, trips, budget):
    async with Store(tmp_path / "chat.db") as store:
        await (await store.new_session("chat")).append(*small_talk(1_000))
    async with Store(tmp_path / "chat.db") as store:
        session = await store.session("chat")
        assert len((await session.context(budget=budget)).messages) > 600
        trips.clear()
        for _ in range(40):
            await session.append(user("Go on, and tell me more about that."))
            await session.context(budget=budget)
    assert trips.count("in_thread") == 80


@pytest.mark.parametrize("missed", ["append", "many", "rewind", "compress", "redact", "state"])
async def test_sessions_that_catch_up_together_see_what_a_new_store_sees(store, target, missed):
    changes = {
        "append": lambda session: session.append(*calls("a")),
        "many": lambda session: session.append(*small_talk(700)),
        "rewind": lambda session: session.rewind(4),
        "compress": lambda session: session.compress(Truncate(keep=4)),
        "redact": lambda session: session.redact(3),
        "state": lambda session: session.update_state({"seat": "4A"}),
    }
    sessions = [await store.new_session() for _ in range(6)]
    await asyncio.gather(*(each.append(*small_talk(10)) for each in sessions))
    async with Store(target) as other:
        for each in sessions[::2]:
            await changes[missed](await other.session(each.id))
    await asyncio.gather(*(each.append(result("a", "42")) for each in sessions))

    async with Store(target) as fresh:
        for each in sessions:
            afresh = await fresh.session(each.id)
            assert await each.context() == await afresh.context()
            assert await each.state() == await afresh.state()
            assert (await texts(each)).count("42") == 1


async def test_a_counter_of_fractions_leaves_the_session_readable(target):
    class Quarters:
        def count(self, text):
            return len(text) / 4

    async with Store(target, counter=Quarters()) as store:
        session = await store.new_session("chat")
        await session.append(user("Hi"))
        await session.append(assistant("Hello"), usage={"prompt_tokens": 1_000})
        await session.append(*small_talk(20))
    async with Store(target) as store:
        assert (await (await store.session("chat")).context(budget=1_050)).tokens.total > 1_000
