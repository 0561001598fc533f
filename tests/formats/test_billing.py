"""Counts against what providers bill."""

import pytest

from devkit import build
from devkit.build import assistant, turns, user
from devkit.data import recorded_requests, use_bundled_vocabularies
from sessions import Store, Tiktoken, Truncate, compile_budget
from tests.formats.histories import IMAGES, said
from tests.support.marks import needs_data


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 800}},
        {"input_tokens": 900, "input_tokens_details": {"cached_tokens": 800}},
        {"input_tokens": 4, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 96},
        {"input_tokens": 900, "cache_read_input_tokens": None},
        {"promptTokenCount": 900, "cachedContentTokenCount": 800},
        {"prompt_token_count": 900, "cached_content_token_count": 800},
        {"promptTokenCount": 900, "toolUsePromptTokenCount": 5_000},
    ],
)
async def test_usage_in_any_providers_shape_corrects_later_counts(holding, usage):
    session = await holding([user("Hi")])

    seq = await session.append(assistant("Hello."), usage=usage)

    context = await session.context()
    assert context.tokens.total == 900 + context.items[-1].tokens
    assert (await session.message(seq)).usage == usage
    assert not (await session.context(budget=900)).fits


@pytest.mark.parametrize("figure", [10**20, 10**400, 1e300], ids=["large", "vast", "float"])
async def test_an_impossible_usage_is_stored_and_corrects_nothing(holding, figure):
    session = await holding([user("Hi")])

    seq = await session.append(assistant("Hello."), usage={"prompt_tokens": figure})

    assert (await session.message(seq)).usage == {"prompt_tokens": figure}
    assert (await session.context(budget=100)).fits


async def test_the_correction_lasts_until_the_next_usage_or_checkpoint(target, session):
    async def surplus():
        async with Store(target) as other:
            context = await (await other.session("chat")).context()
        return context.tokens.messages - sum(item.tokens for item in context.items) - 3

    async def reply(beyond):
        await session.append(*turns(20), user("So?"))
        counted = (await session.context()).tokens.total - await surplus()
        return await session.append(assistant("So."), usage={"prompt_tokens": counted + beyond})

    first = await reply(beyond=500)
    await session.append(user("And?"), assistant("Unbilled."), usage={"prompt_tokens": None})
    assert await surplus() == 500
    await reply(beyond=-50)
    assert await surplus() == 0
    await session.rewind(first)
    assert await surplus() == 500
    await session.compress(Truncate(keep=4))
    assert await surplus() == 0


async def test_tools_that_were_counted_are_not_added_again(holding):
    session, tools = await holding([user("Hi")]), [{"description": "word " * 500}]
    billed = (await session.prepare(tools=tools)).tokens.total + 10

    await session.append(assistant("Hello."), usage={"prompt_tokens": billed})

    context = await session.context(tools=tools)
    assert 0 <= context.tokens.total - billed - context.items[-1].tokens <= 1


async def test_a_reply_that_used_a_hosted_tool_corrects_nothing(holding):
    session = await holding([user("Search.")], "responses")
    search = {"type": "web_search_call", "id": "ws_1"}

    await session.append(search, build.output("1", "Found."), usage={"input_tokens": 43_902})

    assert (await session.context()).tokens.total < 100


async def test_an_image_counts_by_its_pixels_in_every_format(holding, format):
    context = await (await holding([said("user", format, [IMAGES[format]])], format)).context()

    one_pixel = {"anthropic": 5, "gemini": 1_120}.get(format, 255)
    assert context.items[0].tokens == 4 + one_pixel


async def test_the_thinking_in_a_gemini_signature_counts(holding):
    [reply] = build.calls("a", format="gemini")
    reply["parts"][0]["thoughtSignature"] = "AAAA" * 2_000

    context = await (await holding([reply], "gemini")).context()

    assert 1_500 < context.tokens.total < 2_000


async def test_the_count_before_each_large_reply_is_close_to_what_was_billed(holding, dataset):
    session, ratios = await holding([], "anthropic"), []
    fields = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")

    for message, usage in dataset.coding():
        billed = sum((usage or {}).get(field) or 0 for field in fields)
        if billed > 20_000:
            ratios.append((await session.context()).tokens.total / billed)
        await session.append(message, usage=usage)

    assert len(ratios) > {"samples": 100, "public": 400}[dataset.name]
    assert 0.95 <= min(ratios) <= max(ratios) <= 1.3


@needs_data
async def test_tiktoken_matches_what_openai_billed_for_plain_requests():
    use_bundled_vocabularies()
    errors, counter = [], Tiktoken("gpt-4o")
    for row in recorded_requests("openai"):
        if row["first_party"] and not row["flags"] and "tools" not in row["request"]:
            messages = row["request"]["messages"]
            compiled = await compile_budget(messages, budget=10**6, counter=counter)
            errors += [compiled.tokens.total - row["prompt_tokens"]] if row["prompt_tokens"] else []

    assert sum(abs(error) <= 1 for error in errors) >= 0.85 * len(errors) > 0
