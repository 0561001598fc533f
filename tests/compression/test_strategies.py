"""What each strategy does, but for Topics and Hierarchical."""

import pytest

from devkit.build import assistant, user
from sessions import (
    ClipToolResults,
    CompressionError,
    Hierarchical,
    Hybrid,
    Importance,
    InvalidArgument,
    Progressive,
    Summary,
    Topics,
    Truncate,
)
from tests.compression.support import Recorder, compressed, one_by_one, text_of, tool_turn, words
from tests.support.chat import shown, small_talk
from tests.support.rules import assert_valid


async def test_truncate_keeps_the_newest_messages_down_to_the_target_or_to_keep(store):
    for strategy, kept in ((Truncate(), 20), (Truncate(keep=6), 6), (Truncate(keep=0), 2)):
        session = await store.new_session()
        await session.append(*small_talk(20))
        assert (await session.compress(strategy)).summary is None
        assert await shown(session) == small_talk(20)[-kept:]


async def test_truncate_drops_no_summary(session):
    await session.append(*small_talk(20))
    summary = (await session.compress(Summary(max_tokens=100))).summary
    assert (await session.compress(Truncate(keep=2))).summary == summary
    assert (await session.context()).summary == summary


async def test_a_keep_above_the_limit_gives_way_to_it_and_still_writes_no_summary(store):
    session = await compressed(store, threshold=10, strategy=Truncate(keep=100))
    await session.append(*small_talk(20))
    context = await session.context()
    assert (context.summary, context.messages[-5:]) == (None, small_talk(20)[-5:])
    assert sum(item.seq is not None for item in context.items) == 5


async def test_a_summary_keeps_to_its_own_max_tokens(session):
    await session.append(*small_talk(40))
    await session.compress(Summary(max_tokens=120))
    assert 60 < (await session.context()).items[0].tokens <= 120


async def test_clipping_leaves_head_tail_and_seq_and_spares_the_last_step(session):
    messages = [*tool_turn(1), *tool_turn(2)[:-1]]
    await session.append(*messages)

    checkpoint = await session.compress(ClipToolResults(max_tokens=60))

    context = await session.context()
    assert checkpoint.messages_removed == 0
    assert [item.seq for item in context.items if item.clipped] == [3]
    assert all(part in context.messages[2]["content"] for part in ("head1", "tail1", "seq 3"))
    assert context.messages[-1] == messages[-1]


async def test_the_default_summarises_only_when_clipping_is_not_enough(store):
    session = await compressed(store, max_tokens=4_000, compressor=(recorder := Recorder()))
    await session.append(*tool_turn(1, tokens=5_000))
    assert (len(await shown(session)), recorder.given) == (4, [])

    await session.append(*small_talk(100))
    assert (await session.context()).summary == "- Summary 1"
    assert recorder.given[0][2].payload == tool_turn(1, tokens=5_000)[2]


async def test_hybrid_runs_any_strategies_in_order_until_the_target_is_met(store):
    session = await compressed(store, compressor=(recorder := Recorder()))
    await session.append(*small_talk(20))
    await session.compress(Hybrid(Truncate(keep=30), Summary(), Truncate(keep=2)))
    assert recorder.seqs == list(range(11, 22))
    assert len(await shown(session)) == 20


async def test_what_a_strategy_leaves_past_the_limit_is_summarised(store):
    session = await compressed(store, threshold=10, strategy=ClipToolResults())
    await session.append(user("My order number is 48213."), *small_talk(10))
    [checkpoint] = await session.checkpoints()
    assert (checkpoint.strategy, checkpoint.fallback) == ("ClipToolResults+Hybrid", None)
    assert "48213" in checkpoint.summary


async def test_progressive_picks_the_highest_level_reached_or_else_the_lowest(store):
    strategy = Progressive(
        {2_000: Truncate(keep=2), 500: Truncate(keep=6), 1_000: Truncate(keep=4)}
    )
    for turns, kept in ((5, 6), (15, 6), (25, 4), (60, 2)):
        session = await store.new_session()
        await session.append(*small_talk(turns))
        assert (await session.compress(strategy)).strategy == "Progressive"
        assert len(await shown(session)) == kept


def by_metadata(message):
    return message.metadata["score"]


async def by_metadata_later(message):
    return by_metadata(message)


@pytest.mark.parametrize("scorer", [by_metadata, by_metadata_later])
async def test_importance_drops_what_is_below_the_minimum_then_the_lowest(store, scorer):
    for least, left in ((0, [1, 4, 6, 8]), (0.75, [1, 6, 8]), (2, [8])):
        session = await store.new_session()
        for score in (0.9, 0.1, 0.5, 0.5, 0.2, 0.8, 0.3, 0.0):
            await session.append(user(words(20)), metadata={"score": score})
        assert (await session.compress(Importance(scorer, least))).summary is None
        assert [item.seq for item in (await session.context()).items] == left


async def test_a_step_is_as_important_as_its_best_message(session):
    await session.append(*tool_turn(1), *tool_turn(2), *small_talk(1))
    await session.compress(Importance(lambda message: "tail1" in message.text, 1))
    context = await session.context()
    assert [item.seq for item in context.items] == [None, 2, 3, 9, 10]
    assert_valid("openai", context.request(), strict=True)


@pytest.mark.parametrize(
    ("fact", "chatter"),
    [
        ("Never ship order 48213 by air.", "Great, thank you!"),
        ("订单48213不要空运。", "好的，谢谢。"),
    ],
)
async def test_by_default_an_old_fact_is_more_important_than_new_chatter(store, fact, chatter):
    session = await compressed(store, threshold=10, strategy=Importance())
    await one_by_one(session, [user(fact), *[assistant(chatter), user(chatter)] * 15])
    assert fact in text_of(await session.context())


@pytest.mark.parametrize("score", [None, "high", float("nan")])
async def test_a_scorer_that_gives_no_number_is_a_failure(session, score):
    await session.append(*small_talk(5))
    with pytest.raises(CompressionError, match="no number for message 1"):
        await session.compress(Importance(lambda message: score))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Progressive({}),
        lambda: Progressive({"large": Summary()}),
        lambda: Progressive({100: "summary"}),
        lambda: Importance("length"),
        lambda: Importance(min_importance="high"),
        lambda: Topics("gpt-5"),
        lambda: Topics(max_topics=0),
        lambda: Hierarchical(recent=-1),
        lambda: Truncate(keep=1.5),
        lambda: Summary(max_tokens=0),
    ],
)
def test_a_strategy_refuses_arguments_that_cannot_work(make):
    with pytest.raises(InvalidArgument):
        make()
