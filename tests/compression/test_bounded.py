"""With every strategy, on any conversation: a valid window within its limit, and steady work."""

from random import Random

import pytest

from devkit.build import assistant, user
from devkit.strategies import STRATEGIES, conversation
from sessions import KeyFacts, Store
from tests.compression.support import compressed
from tests.support.rules import assert_valid

every_strategy = pytest.mark.parametrize("name", STRATEGIES)


def size(context):
    return sum(item.seq is not None for item in context.items)


@every_strategy
@pytest.mark.parametrize("limit", [{"threshold": 16}, {"max_tokens": 1_500}])
async def test_the_window_stays_within_its_limit_and_the_work_does_not_grow(store, name, limit):
    given = []

    def measured(messages, max_tokens):
        given.append(sum(len(message.transcript) for message in messages))
        return KeyFacts().compress(messages, max_tokens=max_tokens)

    session = await compressed(store, strategy=STRATEGIES[name], compressor=measured, **limit)
    for message in conversation(150, longest_result=400):
        await session.append(message)
        context = await session.context()
        assert size(context) <= limit.get("threshold", 10**6)
        assert context.tokens.messages <= limit.get("max_tokens", 10**6)
        assert_valid("openai", context.request(), strict=True)

    checkpoints = await session.checkpoints()
    assert 3 <= len(checkpoints) <= 30
    assert not any(checkpoint.fallback for checkpoint in checkpoints)
    assert max(given, default=0) < 12_000


@every_strategy
async def test_tiny_messages_under_tiny_limits_stay_valid_and_never_gain_tokens(name):
    random = Random(name)
    limits = [{"threshold": n} for n in (1, 2, 3, 5, 8)] + [{"max_tokens": n} for n in (1, 30, 90)]
    async with Store(":memory:") as store:
        for limit in limits:
            ratio = random.choice([0.01, 0.5, 0.99])
            session = await compressed(store, strategy=STRATEGIES[name], ratio=ratio, **limit)
            for n in range(24):
                message = (assistant if n % 2 else user)(random.choice(["k", "?", "好", f"m{n}"]))
                await session.append(message)
                context = await session.context()
                assert context.messages[-1] == message
                assert size(context) <= max(6, limit.get("threshold", 18))
                assert_valid("openai", context.request(), strict=True)
            for checkpoint in await session.checkpoints():
                assert checkpoint.fallback is None
                assert checkpoint.tokens_after < checkpoint.tokens_before
