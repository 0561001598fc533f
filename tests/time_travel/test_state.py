"""State follows rewind and fork, and metadata does not."""

import asyncio

import pytest

from devkit.build import user
from sessions import Conflict, InvalidArgument, Store


async def test_state_is_right_at_every_point_of_a_long_chain_of_changes(store, target):
    session = await store.new_session("chat", state={"first": 0})
    expected, state = {}, {"first": 0}
    for n in range(80):
        state = {k: v for k, v in state.items() if k != f"k{n - 3}"} | {f"k{n}": [n]}
        expected[await session.update_state({f"k{n}": [n]}, remove=[f"k{n - 3}"])] = state

    async with Store(target) as other:
        opened = await other.session("chat")
        for seq, state in expected.items():
            assert await opened.state(at=seq) == state
        await opened.rewind(40)
    assert await session.state() == expected[40]


async def test_concurrent_changes_to_different_keys_all_hold(session):
    await asyncio.gather(*(session.update_state({str(n): n}) for n in range(50)))
    assert await session.state() == {str(n): n for n in range(50)}


async def test_expect_stops_a_change_from_undoing_a_later_one(session):
    seen = (await session.context()).seq
    await session.update_state({"count": 1}, expect=seen)
    with pytest.raises(Conflict):
        await session.update_state({"count": 1}, expect=seen)


@pytest.mark.parametrize("options", [{"values": [1]}, {"values": {1: 2}}, {"remove": [1]}])
async def test_a_change_that_is_no_json_is_refused(session, options):
    with pytest.raises(InvalidArgument):
        await session.update_state(**options)
    assert await session.events() == []


async def test_metadata_is_merged_and_outlives_a_rewind(store, session):
    seq = await session.append(user("Hi"), metadata={"source": "web"})
    await session.update_metadata({"title": "Oslo"})
    await session.update_metadata({"rating": 1}, seq=seq)
    await session.update_metadata({"rating": 5}, seq=seq)

    await session.rewind(0)

    assert session.metadata == (await store.list_sessions())[0].metadata == {"title": "Oslo"}
    assert (await session.message(seq)).metadata == {"source": "web", "rating": 5}


async def test_a_fork_rates_an_inherited_message_for_itself(session):
    seq = await session.append(user("Hi"))
    await session.update_metadata({"rating": 1}, seq=seq)
    fork = await session.fork()

    await fork.update_metadata({"flagged": True}, seq=seq)

    assert (await fork.history())[0].metadata == {"rating": 1, "flagged": True}
    assert (await session.history())[0].metadata == {"rating": 1}


async def test_only_if_keeps_a_generated_title_from_replacing_the_users(session):
    assert await session.update_metadata({"title": "Mine"}, only_if={"title": None})
    assert not await session.update_metadata({"title": "Generated"}, only_if={"title": None})
    assert (await session.info()).metadata == {"title": "Mine"}


async def test_only_if_tells_true_from_one_as_a_listing_does(store, session):
    await session.update_metadata({"claimed": 1})

    assert await store.list_sessions(where={"claimed": True}) == []
    assert not await session.update_metadata({"by": "me"}, only_if={"claimed": True})
    assert await session.update_metadata({"by": "me"}, only_if={"claimed": 1})


async def test_keys_are_removed_from_metadata_before_others_are_set(session):
    await session.update_metadata({"a": 1, "b": 2, "c": 3})
    await session.update_metadata({"b": 4}, remove=["a", "b", "unknown"])
    assert (await session.info()).metadata == {"b": 4, "c": 3}
