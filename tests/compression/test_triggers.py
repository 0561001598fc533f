"""When compression starts, how deep it goes, and when it holds back."""

import threading
from itertools import pairwise

import pytest

from devkit.build import assistant, calls, result, system, user
from sessions import Compression, Estimate, InvalidArgument, Store, Summary, Truncate
from tests.compression.support import Recorder, compressed, one_by_one, tool_turn, words
from tests.support.chat import payloads, shown, small_talk


async def test_the_51st_message_halves_the_window_and_the_system_prompt_is_not_counted(store):
    session = await compressed(store)
    messages = [system("Be brief."), *small_talk(26)[:51]]
    await session.append(*messages[:-1])
    assert await session.checkpoints() == []

    await session.append(messages[-1])

    context = await session.context()
    assert context.messages[0] == messages[0]
    assert context.summary in context.messages[1]["content"]
    assert context.messages[2:] == messages[-24:]
    assert await payloads(session) == messages


async def test_max_tokens_is_the_most_that_a_context_shows_without_its_system_prompt(store):
    messages = [system(words(2_000)), *small_talk(40)]
    plain = await store.new_session()
    await plain.append(*messages)
    size = (await plain.context()).tokens.messages

    for limit, checkpoints in ((size, 0), (size - 1, 1)):
        session = await compressed(store, max_tokens=limit)
        await session.append(*messages)
        assert len(await session.checkpoints()) == checkpoints


@pytest.mark.parametrize("limits", [(10, 10**6), (10**6, 300)])
async def test_either_of_two_limits_starts_a_run(store, limits):
    session = await compressed(store, threshold=limits[0], max_tokens=limits[1])
    await session.append(*small_talk(8))
    assert len(await session.checkpoints()) == 1


async def test_the_target_is_the_ratio_of_the_limit_or_of_a_smaller_present_size(store):
    for ratio, turns, left in ((0.25, 21, 10), (0.75, 21, 30), (0.5, 12, 12), (0.99, 21, 36)):
        session = await compressed(store, threshold=40, ratio=ratio, strategy=Summary())
        await session.append(*small_talk(turns))
        if turns <= 20:
            await session.compress()
        assert len(await shown(session)) == left


async def test_a_summary_may_take_half_the_token_target_or_1000_tokens(store):
    def fills_its_room(messages, max_tokens):
        return words(2 * max_tokens)

    long_talk = [make(words(100)) for _ in range(30) for make in (user, assistant)]
    for limit, most in (({"max_tokens": 2_000}, 500), ({"threshold": 50}, 1_000)):
        session = await compressed(store, compressor=fills_its_room, **limit)
        await session.append(*long_talk)
        context = await session.context()
        assert 0.9 * most < context.items[0].tokens <= most
        assert context.tokens.messages <= limit.get("max_tokens", 10**6) / 2 + 3


async def test_a_summary_is_always_shorter_than_what_it_replaces(store):
    session = await compressed(store, threshold=8, compressor=lambda messages: words(80))
    await session.append(*[user(f"Point {n} is noted.") for n in range(9)])
    [checkpoint] = await session.checkpoints()
    assert checkpoint.summary
    assert checkpoint.tokens_after < checkpoint.tokens_before


async def test_nothing_is_compressed_without_a_compression_or_with_a_disabled_one(store):
    for session in (await store.new_session(), await compressed(store, enabled=False)):
        await session.append(*small_talk(40))
        await session.prepare()
        assert await session.checkpoints() == []
        assert (await session.compress()).strategy == "Hybrid"


async def test_a_handle_uses_its_own_compression_or_else_the_stores(target):
    async with Store(target, compression=Compression(threshold=10)) as store:
        own = await store.new_session("own", compression=Compression(threshold=100))
        await own.append(*small_talk(10))
        assert await own.checkpoints() == []
        await (await store.session("own")).append(user("One more."))
        assert len(await own.checkpoints()) == 1


async def test_a_saving_under_a_tenth_makes_no_checkpoint_and_calls_no_compressor(store):
    session = await compressed(store, max_tokens=1_000, compressor=(recorder := Recorder()))
    await session.append(*small_talk(3), user(words(5_000)))
    assert await session.compress() is None
    assert (await session.checkpoints(), recorder.given) == ([], [])


async def test_past_the_threshold_a_tenth_of_the_messages_is_saving_enough(store):
    session = await compressed(store, threshold=10)
    await session.append(*small_talk(5), user(words(20_000)))
    [checkpoint] = await session.checkpoints()
    assert 0.9 * checkpoint.tokens_before < checkpoint.tokens_after < checkpoint.tokens_before


@pytest.mark.parametrize("limit", [{"threshold": 10}, {"max_tokens": 250}])
async def test_pins_that_crowd_the_limit_do_not_cause_a_run_on_every_turn(store, limit):
    session = await compressed(store, compressor=(recorder := Recorder()), **limit)
    await session.append(system("Be brief."))
    await session.append(*small_talk(6, start=100), pin=True)

    await one_by_one(session, small_talk(20))

    checkpoints = await session.checkpoints()
    assert 4 <= len(checkpoints) == len(recorder.given) <= 10
    assert len(await shown(session)) <= 1 + 12 + 1 + 2 + 6
    assert not (await session.context(budget=200)).fits


async def test_the_wait_after_a_crowded_run_is_judged_from_the_branch_alone(target):
    settings = Compression(threshold=10, strategy=Truncate())
    async with Store(target, compression=settings) as store:
        steady, reopened = await store.new_session(), await store.new_session("reopened")
        for session in (steady, reopened):
            await session.append(*small_talk(6, start=100), pin=True)
        for message in small_talk(8):
            await steady.append(message)
            async with Store(target, compression=settings) as other:
                await (await other.session("reopened")).append(message)
        seqs = [[each.seq for each in await s.checkpoints()] for s in (steady, reopened)]
    assert seqs[0] == seqs[1]
    assert [later - earlier - 1 for earlier, later in pairwise(seqs[0])] == [
        5,
        5,
    ]


async def test_a_huge_result_is_whole_until_it_is_read_and_then_it_is_clipped(store):
    session = await compressed(store, max_tokens=2_000)
    *asked, answer = tool_turn(1, tokens=200_000)
    await one_by_one(session, asked)
    assert await shown(session) == asked

    await session.append(answer)

    assert (await session.context()).tokens.total < 1_000
    assert await payloads(session) == [*asked, answer]


async def test_a_huge_user_message_is_summarised_once_another_follows(store):
    session = await compressed(store, max_tokens=2_000)
    await one_by_one(session, [user("Order 48213 is late. " + words(100_000)), assistant("I see.")])
    await session.append(user("Where is it?"))
    context = await session.context()
    assert context.tokens.total <= 1_000
    assert "48213" in context.summary


async def test_a_calls_arguments_count_towards_the_limit(store):
    session = await compressed(store, max_tokens=2_000)
    await session.append(user("Write it."), *calls("a", arguments={"text": words(10_000)}))
    await session.append(result("a", "Done."), assistant("It is written."))
    assert (await session.context()).tokens.total <= 1_000


async def test_each_message_is_counted_a_few_times_at_most_however_long_the_window(target):
    class Counting:
        characters = 0

        def count(self, text):
            self.characters += len(text)
            return Estimate().count(text)

    messages, counter = small_talk(150), Counting()
    async with Store(target, counter=counter) as store:
        await one_by_one(await compressed(store, max_tokens=10**6), messages)
    assert counter.characters < 1.1 * sum(len(message["content"]) for message in messages)


@pytest.mark.parametrize("bulk", [small_talk(400), tool_turn(1, tokens=100_000)])
async def test_a_large_append_is_counted_and_clipped_off_the_event_loop(target, bulk):
    class Counting:
        on_loop = 0

        def count(self, text):
            self.on_loop += len(text) * (threading.current_thread() is threading.main_thread())
            return len(text) // 4

    async with Store(target, counter=(counter := Counting())) as store:
        session = await compressed(store, max_tokens=1_000)
        await session.append(*bulk)
        assert len(await session.checkpoints()) == 1
    assert counter.on_loop < 20_000


async def test_a_fork_and_its_parent_each_keep_their_own_count(store):
    parent = await compressed(store, max_tokens=600)
    await one_by_one(parent, small_talk(8))
    fork = await parent.fork()
    await parent.compress(Truncate(keep=4))
    await fork.compress(Truncate(keep=12))
    for message in small_talk(12):
        for session in (parent, fork):
            await session.append(message)
            assert (await session.context()).tokens.messages <= 600


@pytest.mark.parametrize(
    "options",
    [
        {"ratio": 2},
        {"ratio": 0},
        {"ratio": float("nan")},
        {"threshold": 0},
        {"max_tokens": "1000"},
        {"keep_recent": -1},
        {"timeout": 0},
        {"strategy": "summary"},
        {"strategy": Summary},
        {"compressor": "gpt-5"},
        {"preserve": ["everything"]},
        {"on_compress": 1},
        {"enabled": "false"},
        {"background": "no"},
    ],
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(InvalidArgument, match=next(iter(options))):
        Compression(**options)
