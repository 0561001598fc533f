"""What is told of a compression: checkpoints, key points, metrics and the callback."""

from datetime import UTC, datetime

from devkit.build import system, user
from sessions import Summary, Truncate
from tests.compression.support import compressed
from tests.support.chat import small_talk


async def window_tokens(session):
    return sum(item.tokens for item in (await session.context()).items[1:] if item.seq)


async def test_a_checkpoint_tells_what_it_did(store):
    summary = "Plans so far.\n- Walk by the river\n* Take the tram"
    session = await compressed(store, compressor=lambda messages: summary)
    await session.append(system("Be brief."), *small_talk(20))
    before, started = await window_tokens(session), datetime.now(UTC)

    checkpoint = await session.compress(Summary())

    context = await session.context()
    assert (checkpoint.seq, checkpoint.before, checkpoint.strategy) == (42, 41, "Summary")
    assert (checkpoint.tokens_before, checkpoint.messages_removed) == (before, 21)
    assert checkpoint.tokens_after == await window_tokens(session)
    assert checkpoint.summary == context.summary == summary
    assert checkpoint.key_points == context.key_points == ["Walk by the river", "Take the tram"]
    assert checkpoint.fallback is None
    assert started <= checkpoint.created_at <= datetime.now(UTC)
    assert await session.checkpoints() == [checkpoint]


async def test_compress_gives_none_where_there_is_nothing_to_save(session):
    assert await session.compress() is None
    await session.append(system("Be brief."))
    assert await session.compress() is None
    await session.append(*small_talk(1))
    assert await session.compress() is None
    assert len(await session.events()) == 3


async def test_metrics_and_checkpoints_add_up_and_follow_the_branch(store, session):
    assert (await session.metrics()).compression_ratio == 1
    plain, made = await store.new_session(), []
    for each in (session, plain):
        await each.append(system("Be brief."))
    for strategy in (Summary(), Truncate(), Summary()):
        for each in (session, plain):
            await each.append(*small_talk(10))
        made.append((await session.compress(strategy), await session.metrics()))

    metrics = await session.metrics()
    assert await session.checkpoints() == [checkpoint for checkpoint, _ in made]
    assert metrics.original_tokens == await window_tokens(plain)
    assert metrics.compressed_tokens == await window_tokens(session)
    assert metrics.compression_ratio == metrics.compressed_tokens / metrics.original_tokens
    assert metrics.messages_removed == 60 - len((await session.context()).messages[2:])
    assert metrics.summaries_created == 2

    await session.rewind(made[0][0])
    assert (await session.checkpoints(), await session.metrics()) == ([made[0][0]], made[0][1])


async def test_on_compress_sync_or_async_gets_each_stored_checkpoint_and_may_use_the_session(store):
    seen = []

    async def reads_back(checkpoint):
        seen.append((await session.checkpoints())[-1])
        await session.prepare()

    for callback in (seen.append, reads_back):
        seen.clear()
        session = await compressed(store, threshold=10, on_compress=callback)
        await session.append(*small_talk(6))
        await session.append(*small_talk(2))
        await session.compress()
        assert len(seen) == 2
        assert seen == await session.checkpoints()


async def test_a_callback_that_raises_is_logged_and_the_append_succeeds(store, caplog):
    session = await compressed(store, threshold=10, on_compress=lambda checkpoint: 1 / 0)
    assert await session.append(*small_talk(6), user("Go on.")) == 13
    assert len(await session.checkpoints()) == 1
    assert "on_compress raised ZeroDivisionError" in caplog.text
