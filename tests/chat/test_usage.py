"""Tokens and cost, whatever the provider."""

from datetime import UTC, datetime, timedelta

import genai_prices
import pytest

from devkit.build import assistant, user
from sessions import Archive, InvalidArgument, Usage

# Each is 1,000 tokens in, 600 of them cached, and 50 out.
SHAPES = [
    {
        "prompt_tokens": 1000,
        "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": 600},
    },
    {"input_tokens": 1000, "output_tokens": 50, "input_tokens_details": {"cached_tokens": 600}},
    {
        "input_tokens": 100,
        "cache_read_input_tokens": 600,
        "cache_creation_input_tokens": 300,
        "output_tokens": 50,
    },
    {
        "promptTokenCount": 1000,
        "cachedContentTokenCount": 600,
        "candidatesTokenCount": 20,
        "thoughtsTokenCount": 30,
    },
    {
        "prompt_token_count": 1000,
        "cached_content_token_count": 600,
        "candidates_token_count": 50,
        "thoughts_token_count": None,
    },
    {"inputTokens": 400, "cacheReadInputTokens": 600, "outputTokens": 50},
    {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 600, "completion_tokens": 50},
    {
        "prompt_tokens": 1000,
        "cache_read_input_tokens": 600,
        "completion_tokens": 20,
        "total_tokens": 1050,
    },
    {"input_tokens": 1000, "output_tokens": 50, "input_token_details": {"cache_read": 600}},
    {"input_tokens": 1000, "output_tokens": 50, "cache_read_tokens": 600},
]


def price(model, **counts):
    return float(genai_prices.calc_price(genai_prices.Usage(**counts), model).total_price)


ONE = price("gpt-5", input_tokens=1000, cache_read_tokens=600, output_tokens=50)


async def turn(session, model="gpt-5", usage=SHAPES[0], **options):
    await session.append(user("Hi"))
    context = await session.prepare(model=model)
    return await session.append(assistant("Hello"), usage=usage, context=context, **options)


async def test_every_providers_shape_gives_the_same_figures(store):
    for shape in SHAPES:
        session = await store.new_session()
        await session.append(user("Hi"), assistant("Hello"), usage=shape)
        found = await session.usage()
        assert Usage(1000, 600, 50, 1, None, found.by_model) == found, shape


@pytest.mark.parametrize(
    "name", ["claude-sonnet-4-5", "anthropic/claude-sonnet-4.5", "anthropic:claude-sonnet-4-5"]
)
async def test_each_request_is_priced_at_its_own_tier(session, name):
    sizes = 150_000, 150_000, 250_000
    for size in sizes:
        await session.append(
            assistant("Hi"), usage={**SHAPES[2], "input_tokens": size, "model": name}
        )
    cached = {"cache_read_tokens": 600, "cache_write_tokens": 300, "output_tokens": 50}
    each = [price("claude-sonnet-4-5", input_tokens=size + 900, **cached) for size in sizes]
    assert (await session.usage()).cost == pytest.approx(sum(each))


async def test_an_unknown_models_cost_is_none_and_the_others_are_still_known(session):
    assert await session.usage() == Usage(0, 0, 0, 0, 0.0)
    await turn(session)
    await session.append(assistant("Hi"), usage=SHAPES[0], metadata={"model": "our-own-7b"})

    found = await session.usage()
    assert found.cost is found.by_model["our-own-7b"].cost is None
    assert found.requests == 2 and found.by_model["gpt-5"].cost == pytest.approx(ONE)


async def test_rewound_and_redacted_replies_count_and_shared_ones_count_once(store):
    session = await store.new_session("chat", user_id="ann")
    await session.redact(await turn(session))
    await turn(session)
    await session.rewind(undo=1)
    await turn(session)
    fork, rolled = await session.fork(), await session.rollover()
    await turn(fork)
    await turn(await store.new_session(user_id="bob"))
    await turn(await store.scoped("t").new_session(user_id="ann"))

    family = session, fork, rolled
    assert [(await each.usage()).requests for each in family] == [3, 1, 0]
    total = await store.usage(user_id="ann")
    assert total.input_tokens == 4000 and total.cost == pytest.approx(4 * ONE)
    assert (await store.usage()).requests == 5 and (await store.usage(user_id=None)).requests == 0
    await store.scoped("copy").import_sessions(
        [Archive.of_records(await s.export()) for s in family]
    )
    assert await store.scoped("copy").usage() == total
    await store.delete_session("chat", forks="keep")
    assert await store.usage(user_id="ann") == total


async def test_since_leaves_out_earlier_replies_of_a_long_session(store, session):
    await turn(session, created_at=datetime.now(UTC) - timedelta(days=40))
    await session.append(*[user("Hi")] * 5_000)
    await turn(session)

    assert (await store.usage()).requests == 2
    for since in (timedelta(days=30), datetime.now(UTC) - timedelta(days=30)):
        assert (await store.usage(since=since)).requests == 1
    with pytest.raises(InvalidArgument, match="time zone"):
        await store.usage(since=datetime(2026, 1, 1))


async def test_a_usage_that_makes_no_sense_has_no_cost(session):
    for usage in ({"tokens": "many"}, {"prompt_tokens": 1, "cached_tokens": 500, "model": "gpt-5"}):
        await session.append(assistant("Hi"), usage={**usage, "model": "gpt-5"})
        assert (await session.usage(since=timedelta(hours=1))).cost is None
        await session.clear()
