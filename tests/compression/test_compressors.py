"""What a compressor is given, and what happens when it fails."""

import asyncio
import threading

import pytest

from devkit.build import user
from sessions import CompressionError, Message, Store
from tests.compression.support import Recorder, compressed, words
from tests.support.chat import shown, small_talk


async def test_a_compressor_is_a_function_or_an_object_sync_or_async(store):
    async def async_function(messages):
        return f"- {len(messages)} messages"

    class Plain:
        def compress(self, messages):
            assert all(isinstance(message, Message) for message in messages)
            return f"- {len(messages)} messages"

    class Async:
        compress = staticmethod(async_function)

    class AsyncCallable:
        async def __call__(self, messages):
            return await async_function(messages)

    for compressor in (Plain().compress, async_function, Plain(), Async(), AsyncCallable()):
        session = await compressed(store, threshold=10, compressor=compressor)
        await session.append(*small_talk(6))
        [checkpoint] = await session.checkpoints()
        assert (checkpoint.summary, checkpoint.fallback) == ("- 8 messages", None)


async def test_a_compressor_gets_only_the_keywords_that_it_declares(store):
    def sized(messages, max_tokens):
        return f"size {max_tokens > 100}"

    def guided(messages, *, instructions="its own"):
        return f"guide {instructions}"

    def anything(messages, **options):
        return " ".join(sorted(options))

    def unrelated(messages, count=3):
        return f"count {count}"

    for compressor, instructions, summary in (
        (sized, "Keep dates.", "size True"),
        (guided, "Keep dates.", "guide Keep dates."),
        (guided, None, "guide its own"),
        (anything, None, "instructions max_tokens"),
        (unrelated, None, "count 3"),
    ):
        session = await compressed(store, compressor=compressor)
        await session.append(*small_talk(10))
        assert (await session.compress(instructions=instructions)).summary == summary


async def test_a_sync_compressor_leaves_the_loop_free_and_no_transaction_open(store, target):
    entered, released = threading.Event(), threading.Event()

    def blocking(messages):
        entered.set()
        return "- Released" if released.wait(30) else ""

    session = await compressed(store, compressor=blocking)
    await session.append(*small_talk(10))
    running = asyncio.create_task(session.compress())
    await asyncio.to_thread(entered.wait)
    async with Store(target) as other:
        await (await other.session(session.id)).append(user("Meanwhile."))
    released.set()
    assert (await running).summary == "- Released"


def raises(error):
    def compressor(messages):
        raise error

    return compressor


async def hangs(messages):
    await asyncio.Event().wait()


FAILURES = {
    "timeout error": (raises(TimeoutError("the secret words")), "TimeoutError"),
    "error": (raises(RuntimeError("the secret words")), "RuntimeError"),
    "stop iteration": (raises(StopIteration()), "RuntimeError"),
    "cancelled within": (raises(asyncio.CancelledError()), "cancelled"),
    "hangs": (hangs, "timed out"),
    "empty": (lambda messages: "", "empty"),
    "blank": (lambda messages: " \n\t", "empty"),
    "no text": (lambda messages: None, "NoneType"),
    "far too much": (lambda messages: words(20_000), "far too many"),
}


@pytest.mark.parametrize("failure", FAILURES)
async def test_key_facts_stands_in_automatically_and_compress_raises(store, caplog, failure):
    compressor, reason = FAILURES[failure]
    timeout = 0.01 if compressor is hangs else 120
    session = await compressed(store, threshold=20, compressor=compressor, timeout=timeout)

    await session.append(user("My order number is 48213."), *small_talk(10))

    [checkpoint] = await session.checkpoints()
    assert reason in checkpoint.fallback
    assert "48213" in checkpoint.summary
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert "secret" not in checkpoint.summary + caplog.text

    before = await session.events(), await shown(session)
    with pytest.raises(CompressionError, match=reason) as raised:
        await session.compress()
    assert "secret" not in str(raised.value)
    assert (await session.events(), await shown(session)) == before


async def test_a_compressor_that_failed_is_tried_again_in_the_next_run(store):
    answers = iter(["", "- Recovered"])
    session = await compressed(store, threshold=10, compressor=lambda messages: next(answers))
    await session.append(*small_talk(6))
    await session.append(*small_talk(6))
    first, second = await session.checkpoints()
    assert first.fallback
    assert (second.summary, second.fallback) == ("- Recovered", None)


async def test_a_summary_that_is_somewhat_too_long_is_cut_at_the_end_of_a_line(store):
    lines = [f"- Point {n} of the plan is settled." for n in range(30)]
    session = await compressed(store, max_tokens=800, compressor=lambda _: "\n".join(lines))
    await session.append(*small_talk(30))
    [checkpoint] = await session.checkpoints()
    kept = checkpoint.summary.splitlines()
    assert checkpoint.fallback is None
    assert 10 < len(kept) < 30
    assert kept == lines[: len(kept)]


async def test_a_compressor_cannot_change_the_session_through_its_messages(store):
    def meddles(messages):
        messages[-1].payload["content"] = "changed"
        messages.clear()
        return "- Done"

    session = await compressed(store, compressor=meddles)
    await session.append(*small_talk(10))
    await session.rewind((await session.compress()).before)
    assert await shown(session) == small_talk(10)


async def test_a_dry_run_reports_the_checkpoint_and_writes_nothing(store):
    announced = []
    session = await compressed(store, on_compress=announced.append)
    await session.append(*small_talk(20))

    dry = await session.compress(dry_run=True)
    assert (len(await session.events()), announced) == (40, [])

    real = await session.compress()
    for name in ("summary", "strategy", "tokens_before", "tokens_after", "messages_removed"):
        assert getattr(dry, name) == getattr(real, name)


async def test_instructions_reach_the_compressor_for_that_run_only(store):
    session = await compressed(store, threshold=20, compressor=(recorder := Recorder()))
    await session.append(*small_talk(10))
    await session.compress(instructions="Keep the gates.")
    await session.append(*small_talk(10))
    assert recorder.instructions == ["Keep the gates.", None]
