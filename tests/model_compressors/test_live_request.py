"""A summariser that is the conversation's own model is sent the request that it has cached."""

from datetime import UTC, datetime, timedelta

import pytest

from devkit.build import assistant, user
from devkit.summary_costs import blocks_of, input_cost
from sessions import (
    AnthropicCompressor,
    Archive,
    Compression,
    Memory,
    OpenAICompressor,
    Store,
    Truncate,
)
from tests.model_compressors.conftest import SUMMARY
from tests.model_compressors.support import prompt_of
from tests.support.provider import OVERFLOW, RATE_LIMIT, Reply

TOOL = {"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}
OPTIONS = {"model": "a-model", "budget": 50_000, "system_prompt": "Be a guide.", "tools": [TOOL]}
TALK = [user("Tell me about the city. " * 20), assistant("It has a harbour. " * 20)] * 20


@pytest.fixture(params=["openai", "responses", "anthropic"])
def format(request):
    return request.param


@pytest.fixture
async def compressor(provider, format):
    is_anthropic = format == "anthropic"
    async with provider.anthropic() if is_anthropic else provider.openai() as client:
        yield (AnthropicCompressor if is_anthropic else OpenAICompressor)(client, "a-model")


async def until_compressed(store, compressor, format, created_at=None, **options):
    """A session just after its first checkpoint, and the last request made before that."""
    compression = Compression(max_tokens=12_000, compressor=compressor)
    session = await store.new_session(format=format, compression=compression)
    request = None
    for day in range(1_000):
        await session.append(user(f"What is there to see on day {day}?"))
        if await session.checkpoints():
            break
        request = (await session.prepare(**OPTIONS | options)).request(cache=True)
        reply = assistant("There are museums, a harbour, and long walks in the forest. " * 20)
        await session.append(reply, created_at=created_at)
        if await session.checkpoints():
            break
    return session, request


async def test_it_repeats_the_last_request_and_adds_one_instruction(
    store, compressor, provider, format
):
    session, last = await until_compressed(store, compressor, format)

    [request] = provider.requests
    *repeated, instruction = blocks_of(request.body)
    assert request.format == format
    assert repeated == blocks_of(last)
    assert "summarize" in instruction
    assert (await session.context()).summary == SUMMARY


async def test_its_input_costs_a_fifth_of_a_fresh_quotation(store, compressor, provider, format):
    _, last = await until_compressed(store, compressor, format)
    await until_compressed(store, compressor, format, model="another-model")

    live, fresh = (input_cost(request.body, last) for request in provider.requests)
    assert live <= 0.2 * fresh


@pytest.mark.parametrize(
    "options",
    [
        {"model": None},
        {"model": "another-model"},
        {"created_at": datetime.now(UTC) - timedelta(hours=1)},
    ],
    ids=["no model named", "another model", "the cache has lapsed"],
)
async def test_without_a_cached_prefix_the_messages_are_quoted(
    store, compressor, provider, format, options
):
    await until_compressed(store, compressor, format, **options)

    [request] = provider.requests
    assert "<transcript>" in prompt_of(request)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(calls=[("look_up", {})]),
        Reply("On that day you could see:\n- the harbour\n- the forest"),
        Reply("Goal:\n- Pl", stop="length"),
        OVERFLOW,
    ],
    ids=["a call", "an answer", "cut off", "too long"],
)
async def test_a_reply_that_is_no_summary_is_followed_by_a_quotation(
    store, compressor, provider, format, reply
):
    provider.script.append(reply)

    session, _ = await until_compressed(store, compressor, format)

    [checkpoint] = await session.checkpoints()
    assert "<transcript>" in prompt_of(provider.requests[1])
    assert (checkpoint.summary, checkpoint.fallback) == (SUMMARY, None)
    assert len(checkpoint.usage) == (1 if reply is OVERFLOW else 2)


async def test_a_rate_limit_is_not_met_with_a_second_request(store, compressor, provider, format):
    provider.then = RATE_LIMIT

    session, _ = await until_compressed(store, compressor, format)

    assert len(provider.requests) == 1
    assert "RateLimitError" in (await session.checkpoints())[0].fallback


@pytest.mark.parametrize(("model", "is_erased"), [("a-model", True), ("another-model", False)])
async def test_erasing_a_step_that_stayed_voids_a_summary_whose_model_saw_it(
    store, compressor, format, model, is_erased
):
    session, _ = await until_compressed(store, compressor, format, model=model)

    await session.redact((await session.context()).items[-4].seq)

    assert ((await session.context()).summary is None) == is_erased


async def test_erasing_what_memory_quoted_voids_a_summary_whose_model_saw_it(
    store, compressor, provider, format
):
    compression = Compression(threshold=1_000, compressor=compressor)
    session = await store.new_session(format=format, compression=compression, memory=Memory())
    await session.append(user("My locker code is 7731."), *TALK)
    await session.compress(Truncate())
    await session.append(*TALK, user("What is my locker code?"))
    last = await session.prepare(**OPTIONS)
    await session.append(assistant("I found it."))
    await session.compress()
    assert "7731" in last.quotation
    assert blocks_of(provider.requests[-1].body)[:-1] == blocks_of(last.request(cache=True))

    async with Store(":memory:") as elsewhere:
        await elsewhere.import_sessions([Archive.of_records(await session.export())])
        for each in (session, await elsewhere.session(session.id)):
            await each.redact(1)
            assert (await each.context()).summary is None


async def test_a_quotation_of_another_session_is_never_shown_to_the_summariser(
    store, compressor, provider, format
):
    await (await store.new_session(user_id="ann")).append(user("My locker code is 7731."))
    compression = Compression(threshold=1_000, compressor=compressor)
    session = await store.new_session(
        user_id="ann", format=format, compression=compression, memory=Memory(scope="user")
    )
    await session.append(*TALK, user("What is my locker code?"))
    assert "7731" in (await session.prepare(**OPTIONS)).quotation
    await session.append(assistant("I found it."))

    await session.compress()

    assert "7731" not in prompt_of(provider.requests[-1])


async def test_messages_that_the_last_request_left_out_are_added_to_it(
    store, compressor, provider, format
):
    compression = Compression(enabled=False, compressor=compressor)
    options = {"format": format, "compression": compression, "memory": Memory(enabled=False)}
    session = await store.new_session(**options)
    await session.append(user("My locker code is 7731."), *TALK, user("Go on."))
    whole = (await session.prepare(**OPTIONS)).tokens.total
    assert (await session.prepare(**OPTIONS | {"budget": whole - 200})).omitted
    await session.append(assistant("I will."))

    await session.compress()

    *repeated, instruction = blocks_of(provider.requests[-1].body)
    assert "7731" in instruction and "Be a guide." in str(repeated)


async def test_what_the_model_used_is_recorded_and_outlasts_erasure_and_export(
    store, compressor, provider, format
):
    provider.then = Reply(SUMMARY, prompt_tokens=1_234)
    session, _ = await until_compressed(store, compressor, format)
    [checkpoint] = await session.checkpoints()
    [usage] = checkpoint.usage
    assert usage["model"] == "a-model"
    assert usage["prompt_tokens" if format == "openai" else "input_tokens"] == 1_234

    for _ in ("whole", "erased"):
        async with Store(":memory:") as elsewhere:
            await elsewhere.import_sessions([Archive.of_records(await session.export())])
            copy = await elsewhere.session(session.id)
            assert (await copy.export())[checkpoint.seq]["usage"] == [usage]
        await session.redact(1)
