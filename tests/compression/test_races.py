"""What happens while a compressor is at work, in the foreground or the background."""

import asyncio

import pytest

from devkit.build import calls, result, user
from sessions import Compression, Store, Truncate
from sessions.actions import backend
from tests.compression.support import Gate, compressed, one_by_one
from tests.support.chat import payloads, shown, small_talk
from tests.support.rules import assert_valid


async def held_up(store, messages, *, automatic):
    """A session whose compressor has started on these messages."""
    gate = Gate()
    session = await compressed(store, threshold=29, compressor=gate, enabled=automatic)
    await session.append(*messages[:-1])
    if not automatic:
        await session.append(messages[-1])
    task = asyncio.create_task(session.append(messages[-1]) if automatic else session.compress())
    await gate.entered.wait()
    return session, gate, task


@pytest.mark.parametrize("automatic", [True, False])
async def test_a_message_appended_meanwhile_appears_once_after_the_summary(store, automatic):
    session, gate, task = await held_up(store, small_talk(15), automatic=automatic)
    await session.append(late := user("Meanwhile."))
    gate.opened.set()
    await task

    summary, *rest = await shown(session)
    [checkpoint] = await session.checkpoints()
    assert "The slow summary" in summary["content"]
    assert rest == [*small_talk(15)[checkpoint.messages_removed :], late]
    assert gate.calls == 1


async def test_a_result_that_arrives_meanwhile_joins_its_call(store):
    messages = [*small_talk(14), user("Look it up."), *calls("a")]
    session, gate, task = await held_up(store, messages, automatic=True)
    await session.append(result("a", "Found."))
    gate.opened.set()
    await task
    context = await session.context()
    assert context.summary
    assert context.messages[-2:] == [*calls("a"), result("a", "Found.")]
    assert_valid("openai", context.request(), strict=True, sending=True)


@pytest.mark.parametrize("automatic", [True, False])
async def test_a_rewind_made_meanwhile_holds(store, automatic):
    session, gate, task = await held_up(store, small_talk(15), automatic=automatic)
    await session.rewind(10)
    gate.opened.set()
    assert await task == (30 if automatic else None)
    assert await shown(session) == await shown(session, at=10) == small_talk(5)
    assert await session.checkpoints() == []


@pytest.mark.parametrize("automatic", [True, False])
async def test_a_plan_that_another_checkpoint_overtook_is_dropped(store, automatic):
    session, gate, task = await held_up(store, small_talk(15), automatic=automatic)
    winner = await session.compress(Truncate())
    gate.opened.set()
    await task
    assert await session.checkpoints() == [winner]


async def test_appends_that_pass_the_limit_during_a_run_are_compressed_after_it(store):
    session, gate, task = await held_up(store, small_talk(15), automatic=True)
    await asyncio.gather(*map(session.append, small_talk(20)))
    gate.opened.set()
    await task
    assert len(await shown(session)) <= 29
    assert (gate.calls, gate.most_running) == (2, 1)


async def test_a_cancelled_run_writes_nothing_and_the_next_append_starts_another(store):
    session, gate, task = await held_up(store, small_talk(15), automatic=True)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await payloads(session), await session.checkpoints()) == (small_talk(15), [])
    gate.opened.set()
    await session.append(user("Go on."))
    assert len(await session.checkpoints()) == 1


async def test_in_the_background_appends_do_not_wait_and_one_run_is_in_flight(target):
    gate, announced, tasks = Gate(), [], asyncio.all_tasks()
    settings = Compression(
        threshold=10, compressor=gate, background=True, on_compress=announced.append
    )
    async with Store(target, compression=settings) as store:
        session = await store.new_session("chat")
        await session.append(*small_talk(6))
        await gate.entered.wait()
        await one_by_one(await store.session("chat"), small_talk(10))
        assert len((await session.prepare()).messages) == 32
        gate.opened.set()

    assert asyncio.all_tasks() == tasks
    assert (gate.calls, gate.most_running, len(announced)) == (2, 1, 2)
    async with Store(target) as store:
        session = await store.session("chat")
        assert await session.checkpoints() == announced
        assert len(await shown(session)) <= 10


async def test_close_cancels_a_background_run_that_does_not_finish(target, monkeypatch):
    monkeypatch.setattr(backend, "CLOSING_GRACE", 0.01)
    gate, tasks = Gate(), asyncio.all_tasks()
    async with Store(target) as store:
        session = await compressed(store, threshold=10, compressor=gate, background=True)
        await session.append(*small_talk(6))
        await gate.entered.wait()

    assert (asyncio.all_tasks(), gate.running) == (tasks, 0)
    async with Store(target) as store:
        assert await shown(await store.session(session.id)) == small_talk(6)


async def test_over_its_budget_prepare_waits_for_the_background_run(store):
    session = await compressed(store, threshold=10, compressor=(gate := Gate()), background=True)
    await session.append(*small_talk(10))
    await gate.entered.wait()
    preparing = asyncio.create_task(session.prepare(budget=300))
    gate.opened.set()
    context = await preparing
    assert (context.summary, context.omitted, gate.calls) == ("- The slow summary", 0, 1)


async def test_a_session_deleted_during_a_background_run_ends_it_quietly(target, caplog):
    async with Store(target) as store:
        gate = Gate()
        session = await compressed(store, threshold=10, compressor=gate, background=True)
        await session.append(*small_talk(6))
        await gate.entered.wait()
        await store.delete_session(session.id)
        gate.opened.set()
    assert caplog.records == []


@pytest.mark.parametrize("background", [False, True])
async def test_a_compressor_may_prepare_its_own_session(store, background):
    async def compressor(messages):
        inner = await session.prepare(budget=200)
        return f"- It fits: {inner.fits}"

    session = await compressed(
        store, threshold=500, compressor=compressor, background=background, timeout=20
    )
    await session.append(*small_talk(40))

    assert (await session.prepare(budget=600)).summary == "- It fits: True"


async def test_a_compressor_that_compresses_its_own_session_overtakes_its_run(store):
    texts = ["- Outer", "- Inner"]

    async def compressor(messages):
        text = texts.pop(0)
        if texts:
            await session.compress()
        return text

    session = await compressed(
        store, threshold=500, compressor=compressor, background=True, timeout=20
    )
    await session.append(*small_talk(40))

    assert await session.compress() is None
    assert [each.summary for each in await session.checkpoints()] == ["- Inner"]
