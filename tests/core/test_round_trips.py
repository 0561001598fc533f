"""How often the README's turn waits for PostgreSQL, counted on the wire."""

import pytest

from devkit.build import assistant, system, user
from devkit.relay import Relay
from sessions import Compression, Store
from tests.support.chat import small_talk

FACT = "My locker code at the Riverside gym is 4471."
QUESTION, UNRELATED = "What is my locker code?", "Bananas ripen slowly."


@pytest.fixture
def relay(postgres_url):
    with Relay(postgres_url) as running:
        yield running


async def turn(relay, store, text, id="chat"):
    """Its round trips, and what it quoted."""
    before = relay.trips
    session = await store.session(id, create=True, user_id="ann")
    await session.append(user(text))
    context = await session.prepare(model="gpt-5", budget=2_500, system_prompt="Be brief.")
    usage = {"prompt_tokens": context.tokens.total, "completion_tokens": 1}
    await session.append(assistant("Noted."), usage=usage, context=context)
    return relay.trips - before, [hit.message.text for hit in context.recalled]


async def fill(store, id, turns):
    session = await store.new_session(id, user_id="ann")
    await session.append(system("Be kind."), user(FACT), assistant("Noted."))
    await session.append(user("Call me Ann."), pin=True)
    await session.rewind(await session.append(*small_talk(turns)) - 2)
    await store.index()


@pytest.mark.parametrize(
    ("turns", "text", "more"), [(3, UNRELATED, 0), (400, UNRELATED, 0), (400, QUESTION, 2)]
)
async def test_a_turn_takes_four_round_trips_or_five_on_a_new_worker(relay, turns, text, more):
    settings = {"compression": Compression(max_tokens=2_000), "pool_size": 1}
    async with Store(relay.url, **settings) as one, Store(relay.url, **settings) as other:
        for id in ("warm-up", "chat"):  # a connection prepares each statement at its first use
            await fill(one, id, turns)
            await turn(relay, one, UNRELATED, id)
            new, earlier, last = [await turn(relay, s, text, id) for s in (other, one, one)]

    assert [new[0], earlier[0], last[0]] == [5 + more, 4 + more, 4 + more]
    assert all((FACT in quoted) == bool(more) for _, quoted in (new, earlier, last))


async def test_an_append_after_another_workers_catches_up_without_the_lock(relay):
    async with Store(relay.url, pool_size=1) as one, Store(relay.url, pool_size=1) as other:
        ours, theirs = await one.new_session("chat"), await other.session("chat")
        for _ in range(3):
            await theirs.append(user("Theirs."))
            before = relay.trips
            await ours.append(user("Ours."))

        assert relay.trips - before == 3
        assert [m.text for m in await ours.history()] == ["Theirs.", "Ours."] * 3


async def test_an_id_that_another_worker_reused_opens_the_new_session(store, target):
    await (await store.session("chat", create=True, user_id="ann")).append(user("Ann's."))
    async with Store(target) as other:
        await other.delete_session("chat")
        await (await other.new_session("chat", user_id="bob")).append(user("Bob's."))

    session = await store.session("chat")

    assert session.user_id == "bob"
    assert (await session.context()).messages == [user("Bob's.")]
