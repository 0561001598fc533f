import pytest

from devkit.build import assistant, user
from sessions import Hierarchical, Summary
from tests.compression.support import Recorder, compressed, words
from tests.support.chat import shown, small_talk


async def test_recent_turns_are_verbatim_middle_ones_a_paragraph_and_distant_ones_facts(store):
    session = await compressed(store, compressor=(recorder := Recorder()), enabled=False)
    await session.append(*small_talk(50))

    checkpoint = await session.compress(Hierarchical())

    middle, distant = ([message.seq for message in call] for call in recorder.given)
    assert (distant, middle) == (list(range(1, 41)), list(range(41, 81)))
    assert "paragraph" in recorder.instructions[0]
    assert "key facts" in recorder.instructions[1]
    assert checkpoint.summary == "- Summary 2\n\nThe next 20 turns, in brief:\nSummary 1"
    assert (await shown(session))[1:] == small_talk(50)[-20:]


async def test_a_paragraph_grows_to_its_number_of_turns_and_then_joins_the_facts(store):
    session = await compressed(store, compressor=(recorder := Recorder()))
    await session.append(*small_talk(2))
    summaries = []
    for _ in range(3):
        await session.append(*small_talk(5))
        summaries.append((await session.compress(Hierarchical(recent=2, middle=10))).summary)

    assert summaries == [
        "The next 5 turns, in brief:\nSummary 1",
        "The next 10 turns, in brief:\nSummary 2",
        "- Summary 2\n\nThe next 5 turns, in brief:\nSummary 3",
    ]
    assert recorder.given[1][0].text == "- Summary 1"


async def test_the_tiers_shrink_where_the_target_needs_it(store):
    session = await compressed(store, max_tokens=600, strategy=Hierarchical())
    await session.append(*small_talk(50))
    context = await session.context()
    assert context.tokens.messages <= 300
    assert context.summary
    assert context.messages[-4:] == small_talk(50)[-4:]


async def test_an_early_fact_passes_down_the_tiers_from_any_kind_of_summary(store):
    session = await compressed(store, strategy=Hierarchical())
    await session.append(user("My order number is 48213."), assistant("Noted."), *small_talk(8))
    await session.compress(Summary())
    await session.append(user("The invoice is INV-77120."), assistant("Noted."))
    for start in range(0, 120, 8):
        await session.append(*small_talk(8, start))
    summary = (await session.context()).summary
    assert "48213" in summary
    assert "INV-77120" in summary


def fifty_turns(conversations):
    messages = [m for talk in conversations for m in talk if m["role"] != "system"]
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    return messages[: starts[50]]


@pytest.mark.parametrize("name", ["airline", "chinese"])
@pytest.mark.parametrize("limit", [{"enabled": False}, {}, {"max_tokens": 10**6}])
async def test_it_saves_70_percent_by_turn_50(store, name, limit, dataset):
    session = await compressed(store, strategy=Hierarchical(), **limit)
    messages = fifty_turns(dataset.conversations(name))
    for start in range(0, len(messages), 10):
        await session.append(*messages[start : start + 10])
    await session.compress()
    assert (await session.metrics()).compression_ratio <= 0.3


async def test_unusually_large_recent_turns_give_way_in_a_long_window(session):
    await session.append(*small_talk(42), user(words(800)), *small_talk(7))
    await session.compress(Hierarchical())
    assert (await session.metrics()).compression_ratio <= 0.3
    assert (await shown(session))[1:] == small_talk(7)


async def test_its_size_grows_sublinearly_even_where_no_limit_holds_it(store):
    def fills_its_room(messages, max_tokens):
        return "word " * max_tokens

    sizes = []
    for turns in (200, 800):
        session = await compressed(store, max_tokens=10**9, compressor=fills_its_room)
        await session.append(*small_talk(turns))
        sizes.append((await session.compress(Hierarchical())).tokens_after)
    assert sizes[0] < sizes[1] < 2.5 * sizes[0]
