"""Whole conversations, message by message, with automatic compression on."""

import pytest

from sessions import Compression, Store
from tests.support.chat import payloads
from tests.support.rules import assert_valid

LIMITS = {"airline": Compression(max_tokens=1_500), "chinese": Compression(threshold=8)}


@pytest.mark.parametrize("name", LIMITS)
async def test_every_conversation_replays_reopens_and_rewinds_to_each_checkpoint(
    target, name, dataset
):
    seen = {}
    async with Store(target, compression=LIMITS[name]) as store:
        for number, messages in enumerate(dataset.conversations(name)):
            session = await store.new_session(str(number))
            for message in messages:
                await session.append(message)
                context = await session.context()
                assert_valid("openai", context.request())
                seen[number, context.seq] = context.messages

    rewinds = 0
    async with Store(target) as store:
        for number, messages in enumerate(dataset.conversations(name)):
            session = await store.session(str(number))
            assert [message.payload for message in await session.history()] == messages
            for checkpoint in await session.checkpoints():
                assert checkpoint.fallback is None
                assert checkpoint.tokens_after < checkpoint.tokens_before
                await session.rewind(checkpoint)
                assert (await session.context()).messages == seen[number, checkpoint.seq]
                rewinds += 1
    assert rewinds > len(dataset.conversations(name))


async def test_a_coding_agent_stays_within_30_000_tokens_and_resumes_in_mid_call(target, dataset):
    messages = [message for message, _ in dataset.coding()]
    second_half = range(len(messages) // 2, len(messages))
    middle = next(at for at in second_half if "tool_use_id" in str(messages[at]["content"]))
    for start, end in ((0, middle), (middle, len(messages))):
        async with Store(target, compression=Compression(max_tokens=24_000)) as store:
            session = await store.session("agent", create=True, format="anthropic")
            assert bool((await session.context()).pending_calls) == bool(start)
            for message in messages[start:end]:
                if message["role"] == "assistant":
                    context = await session.prepare(budget=30_000)
                    assert context.tokens.total <= 30_000
                    assert_valid("anthropic", context.request())
                await session.append(message)
            assert await payloads(session) == messages[:end]
