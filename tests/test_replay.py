"""Real conversations, message by message, with automatic compression on."""

import pytest

from sessions import Compression, Store
from tests.support.data import conversations, needs_data
from tests.support.rules import assert_valid

LIMITS = {"airline": Compression(max_tokens=1_500), "chinese": Compression(threshold=8)}


@needs_data
@pytest.mark.parametrize("name", LIMITS)
async def test_every_conversation_replays_reopens_and_rewinds_to_each_checkpoint(target, name):
    seen = {}
    async with Store(target, compression=LIMITS[name]) as store:
        for number, messages in enumerate(conversations(name)):
            session = await store.new_session(str(number))
            for message in messages:
                await session.append(message)
                context = await session.context()
                assert_valid("openai", context.request())
                seen[number, context.seq] = context.messages

    rewinds = 0
    async with Store(target) as store:
        for number, messages in enumerate(conversations(name)):
            session = await store.session(str(number))
            assert [message.payload for message in await session.history()] == messages
            for checkpoint in await session.checkpoints():
                assert checkpoint.fallback is None
                assert checkpoint.tokens_after < checkpoint.tokens_before
                await session.rewind(checkpoint)
                assert (await session.context()).messages == seen[number, checkpoint.seq]
                rewinds += 1
    assert rewinds > len(conversations(name))
