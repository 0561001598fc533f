"""What Anthropic's cache still serves when a quotation comes or goes."""

import pytest

from devkit.build import assistant, system, tool, user
from devkit.prompt_cache import ClaudeCache, blocks_of, tokens_in
from sessions import Compression, Store
from tests.recall.support import FACT, asked, chatter
from tests.support.rules import assert_valid

SUMMARY = "They talked about this and that. " * 180


@pytest.fixture
async def session():
    """Its summary is long enough to be cached, and hides the fact."""
    compression = Compression(max_tokens=6_000, compressor=lambda _: SUMMARY)
    async with Store(":memory:", compression=compression) as store:
        session = await store.new_session()
        await session.append(system("Be brief."), user(FACT), *chatter(200))
        yield session


def served(cache, context):
    """The tokens that are read from the cache."""
    request, before = context.request(cache=True), cache.read
    assert_valid("anthropic", request)
    assert str(request).count("cache_control") <= 4
    cache.price(blocks_of(request["messages"]), 0)
    return cache.read - before


async def test_what_came_before_a_quotation_stays_cached_after_a_long_turn(session):
    cache, context = ClaudeCache(), await asked(session, format="anthropic")
    assert context.quotation and not context.omitted
    served(cache, context)
    for number in range(15):
        await session.append(*tool(f"step_{number}", "Done."))
        assert served(cache, await session.prepare(format="anthropic"))
    await session.append(assistant("It is open."))

    after = await asked(session, "Thanks!", format="anthropic")

    assert served(cache, after) == tokens_in(blocks_of(context.messages[:-2]))


async def test_the_summary_stays_cached_when_steps_give_way_to_a_quotation(session):
    while (await session.context()).tokens.messages < 5_900:
        await session.append(*chatter(1))
    cache = ClaudeCache()
    served(cache, await session.prepare(format="anthropic"))

    context = await asked(session, format="anthropic")

    assert context.omitted
    assert served(cache, context) == tokens_in(blocks_of(context.messages[:1]))
