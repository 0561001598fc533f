"""`prepare()`: the context, compressed first where that is needed."""

from devkit.build import assistant, system, user
from sessions import Compression, Truncate
from tests.compression.support import compressed, text_of, tool_turn, words
from tests.support.chat import payloads, small_talk
from tests.support.rules import assert_valid


async def test_within_its_budget_prepare_writes_nothing(session):
    await session.append(*small_talk(40))
    assert await session.prepare(budget=100_000) == await session.context(budget=100_000)
    assert len(await session.events()) == 80


async def test_over_its_budget_prepare_compresses_rarely_and_omits_nothing(session):
    await session.append(system(words(300)), user("My order number is 48213."), assistant("Noted."))
    for message in small_talk(50):
        await session.append(message)
        context = await session.prepare(budget=1_500, reserve_for_output=400)
        assert (context.fits, context.omitted) == (True, 0)
    assert "48213" in context.summary
    assert 3 <= len(await session.checkpoints()) <= 8


async def test_prepare_compresses_a_window_that_another_handle_took_past_the_limit(store, session):
    await session.append(*small_talk(10))
    limited = await store.session("chat", compression=Compression(threshold=10))
    assert len((await limited.prepare()).messages) == 5


async def test_with_compression_disabled_prepare_only_fits_the_budget(store):
    session = await compressed(store, enabled=False)
    await session.append(*small_talk(40))
    context = await session.prepare(budget=500)
    assert (context.fits, context.omitted > 0, await session.checkpoints()) == (True, True, [])


async def test_prepare_clips_a_last_step_that_is_too_large_alone(session):
    messages = [*small_talk(3), *tool_turn(1, tokens=50_000)[:-1]]
    await session.append(*messages)
    assert not (await session.context(budget=2_000)).fits

    context = await session.prepare(budget=2_000)

    assert_valid("openai", context.request(), strict=True, sending=True)
    assert context.items[-1].clipped
    assert all(part in text_of(context) for part in ("head1", "tail1", "seq 9"))
    assert await payloads(session) == messages


async def test_a_clipped_last_step_leaves_room_for_what_came_before(session):
    await session.append(user("My order number is 48213."), assistant("Noted."), *small_talk(2))
    await session.append(*tool_turn(1, tokens=50_000)[:-1])
    context = await session.prepare(budget=2_000)
    assert (context.fits, context.omitted) == (True, 0)
    assert "48213" in text_of(context)


async def test_a_summary_written_for_a_larger_window_is_shortened_to_fit_the_budget(session):
    await session.append(user("My order number is 48213."), *small_talk(100))
    await session.compress()
    await session.append(*small_talk(1))
    context = await session.prepare(budget=400)
    assert (context.fits, context.omitted) == (True, 0)
    assert "48213" in context.summary


async def test_a_budget_that_the_system_prompt_alone_passes_costs_no_history(session):
    await session.append(system(words(1_000)), *small_talk(10))
    assert not (await session.prepare(budget=500)).fits
    assert await session.checkpoints() == []


async def test_a_recall_outlives_a_checkpoint_that_comes_before_the_model_has_seen_it(store):
    session = await compressed(store, threshold=12, strategy=Truncate())
    await session.append(user("My order number is 48213."), *small_talk(10))
    await session.append(*small_talk(3))
    await session.recall("order number")
    await session.append(user("What was my order number?"))

    assert len(await session.checkpoints()) == 2
    assert "48213" in text_of(await session.prepare())

    await session.append(assistant("I have it."), *small_talk(4))
    assert "48213" not in text_of(await session.prepare())
