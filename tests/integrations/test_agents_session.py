"""AgentsSession as a store of items."""

import asyncio
import random
import threading
from contextlib import closing

import pytest
from agents import SQLiteSession
from agents.memory import Session

from sessions import Compression, InvalidArgument, InvalidMessage, SessionNotFound, Store
from sessions.integrations.openai_agents import AgentsSession
from tests.integrations.agents_script import user
from tests.support.rules import violations


def batch(chance, number):
    call = {"type": "function_call", "call_id": f"c{number}", "name": "f", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": f"c{number}", "output": f"{number}\x00"}
    reply = {"role": "assistant", "content": f"Réponse {number}"}
    reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
    thought = [reasoning, call | {"id": f"fc_{number}"}, result]
    return [user(f"Question {number}"), *chance.choice([[], [reply], [call, result], thought])]


@pytest.mark.parametrize("compression", [None, Compression(threshold=8)], ids=["whole", "cut"])
@pytest.mark.parametrize("seed", range(2))
async def test_random_operations_give_the_same_answers_as_sqlite_session(store, seed, compression):
    chance, views = random.Random(seed), 0
    ours = AgentsSession("chat", store, compression=compression)
    with closing(SQLiteSession("chat")) as theirs:
        for number in range(150):
            name, *arguments = chance.choices(
                [
                    ("add_items", batch(chance, number)),
                    ("add_items", []),
                    ("pop_item",),
                    ("get_items", chance.choice([0, 1, 2, 5, 1_000])),
                    ("clear_session",),
                ],
                [10, 1, 10, 6, 1],
            )[0]
            assert await getattr(ours, name)(*arguments) == await getattr(theirs, name)(*arguments)
            view, raw = await ours.get_items(), await theirs.get_items()
            assert not violations("responses", {"input": view})
            if not compression and not violations("responses", {"input": raw}):
                assert view == raw
                views += 1
    kinds = {event.kind for event in await (await ours.open()).events()}
    assert "checkpoint" in kinds if compression else views > 20


async def test_tokens_are_counted_only_once_they_are_needed_and_then_off_the_loop(target):
    threads = []

    class Words:
        def count(self, text):
            threads.append(threading.current_thread())
            return len(text.split())

    async with Store(target, counter=Words()) as store:
        session, items = AgentsSession("chat", store), [user("word " * 10_000)] * 5
        await session.add_items(items)
        threads.clear()
        assert await session.get_items() == items
        assert not threads

        underneath = await session.open()
        assert (await underneath.context()).tokens.total > 50_000
        assert threading.current_thread() not in threads


async def test_a_read_with_no_counts_is_not_taken_for_what_was_billed(store):
    session = AgentsSession("chat", store)
    await session.add_items([user("word " * 1_000)])
    underneath = await session.open()
    await session.get_items()
    reply = {"role": "assistant", "content": "Yes."}
    await underneath.append(reply, usage={"input_tokens": 1_500})

    assert 1_500 < (await underneath.context()).tokens.total < 1_520


@pytest.mark.parametrize("budget", [None, 1_000])
async def test_a_bad_reserve_is_refused_with_or_without_a_budget(store, budget):
    with pytest.raises(InvalidArgument, match="reserve_for_output"):
        await AgentsSession("chat", store, budget=budget, reserve_for_output=-1).get_items()


async def test_it_is_a_session_and_touches_nothing_until_it_is_used(store):
    assert isinstance(AgentsSession("chat", store), Session)
    assert await store.list_sessions() == []


async def test_what_was_popped_can_be_brought_back_until_it_is_erased(store):
    session, items = AgentsSession("chat", store), [user("One"), user("Two")]
    await session.add_items(items)
    await session.pop_item()
    await session.pop_item()
    assert await session.get_items() == []

    await (await session.open()).rewind(2)
    assert await session.get_items() == items

    await store.delete_session("chat")
    with pytest.raises(SessionNotFound):
        await session.get_items()
    assert await AgentsSession("chat", store).get_items() == []


async def test_concurrent_pops_each_take_a_different_item(store):
    await AgentsSession("chat", store).add_items([user(str(number)) for number in range(5)])
    popped = await asyncio.gather(*(AgentsSession("chat", store).pop_item() for _ in range(6)))
    assert sorted(item["content"] for item in popped if item) == list("01234")


async def test_a_cancelled_write_has_settled_by_the_time_it_raises(store):
    session = AgentsSession("chat", store)
    await session.open()
    writing = asyncio.create_task(session.add_items([user("One")]))
    await asyncio.sleep(0)
    writing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await writing
    assert await session.get_items() == [user("One")]


@pytest.mark.parametrize("other", ["bob", None])
async def test_only_the_owner_can_use_a_session(store, other):
    await AgentsSession("chat", store, user_id="ada").add_items([user("Secret")])
    theirs = AgentsSession("chat", store, user_id=other)
    for call in theirs.get_items, theirs.pop_item, theirs.clear_session:
        with pytest.raises(SessionNotFound):
            await call()
    with pytest.raises(SessionNotFound):
        await theirs.add_items([user("Hi")])
    assert await AgentsSession("chat", store, user_id="ada").get_items() == [user("Secret")]


async def test_tenants_may_use_the_same_id(store):
    await AgentsSession("chat", store.scoped("acme")).add_items([user("Acme")])
    assert await AgentsSession("chat", store.scoped("initech")).get_items() == []


async def test_a_session_of_another_format_is_shown_as_responses_items(store, session):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c1", "content": "42"}
    await session.append(user("Hi"), {"role": "assistant", "tool_calls": [call]}, result)
    items = await AgentsSession("chat", store).get_items()
    assert [item.get("type") for item in items] == [None, "function_call", "function_call_output"]


async def test_mistakes_are_named(store):
    with pytest.raises(InvalidArgument, match=r"takes a sessions\.Store, not str"):
        AgentsSession("chat", "chat.db")
    with pytest.raises(InvalidArgument, match="no option 'userid'"):
        AgentsSession("chat", store, userid="ada")
    with pytest.raises(InvalidMessage, match="Message 2 of 2"):
        await AgentsSession("chat", store).add_items([user("Hi"), {"role": "robot"}])
    assert await AgentsSession("chat", store).get_items() == []


@pytest.mark.parametrize("seed", range(3))
async def test_popping_from_a_partly_read_window_equals_rewinding(store, target, seed):
    chance = random.Random(seed)
    rare = [
        {"role": "system", "content": "Be brief."},
        {"type": "compaction", "encrypted_content": "x"},
        {"role": "assistant", "content": ""},
    ]
    replies = [{"role": "assistant", "content": f"Step {number}"} for number in range(40)]
    items = []
    for number in range(25):
        items += [*batch(chance, number), *chance.choice([[], replies[:2], [chance.choice(rare)]])]
        items += replies if number == 20 else []
    billed = {"usage": {"input_tokens": 5_000}}
    options = [chance.choices([{}, {"pin": True}, billed], [20, 1, 1])[0] for _ in items]
    pair = [await store.new_session(id, format="responses") for id in ("popped", "rewound")]
    for session in pair:
        for item, own in zip(items, options, strict=True):
            await session.append(item, **own)

    async with Store(target) as popping, Store(target) as reading:
        ours = AgentsSession("popped", popping)
        await (await ours.open()).append(user("Only this is read"))
        await pair[1].append(user("Only this is read"))
        for seq in range(len(items), -1, -1):
            assert await ours.pop_item() == (await pair[1].message(seq + 1)).payload
            await pair[1].rewind(seq)
            handles = [await reading.session(session.id) for session in pair]
            popped, rewound = [await handle.context(budget=40) for handle in handles]
            assert popped == rewound
