"""recover(), with the exceptions that the real SDKs raise."""

import pytest

from devkit.build import assistant, calls, result, turns, user
from devkit.pictures import picture, showing
from sessions import Archive, Compression, InvalidArgument, Refusal, Store
from tests.support.provider import OVERFLOW, RATE_LIMIT, Failure, Provider

MODELS = {
    "openai": "gpt-5",
    "responses": "gpt-5",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-flash",
}


async def send(provider, context):
    model, request = MODELS[context.format], context.request()
    if context.format == "anthropic":
        return await provider.anthropic().messages.create(model=model, max_tokens=99, **request)
    if context.format == "gemini":
        client = provider.gemini()
        return await client.models.generate_content(model=model, **request)
    client = provider.openai()
    api = client.responses if context.format == "responses" else client.chat.completions
    return await api.create(model=model, **request)


async def refusal(failure, context):
    with Provider(failure) as provider, pytest.raises(Exception) as raised:
        await send(provider, context)
    return raised.value


@pytest.mark.parametrize("model", [False, True])
async def test_after_a_refusal_the_next_request_is_accepted(holding, format, model):
    session = await holding([*turns(200, format), user("And?", format)], format)
    options = {"model": MODELS[format]} if model else {}

    def refuse_large(request):
        words = {
            "openai": "This model's maximum context length is 6000 tokens. However, your "
            f"messages resulted in {request.tokens} tokens.",
            "responses": "Your input exceeds the context window of this model.",
            "anthropic": f"prompt is too long: {request.tokens} tokens > 6000 maximum",
            "gemini": f"The input token count ({request.tokens}) exceeds the maximum "
            "number of tokens allowed (6000).",
        }
        return Failure(400, words[format]) if request.tokens > 6_000 else "OK."

    with Provider(then=refuse_large) as provider:
        with pytest.raises(Exception) as raised:
            await send(provider, await session.prepare(**options))
        assert await session.recover(raised.value) is True

        for _ in range(12):  # and so are those of the turns that follow
            context = await session.prepare(**options)
            await send(provider, context)
            await session.append(assistant("Yes.", format), context=context)
            await session.append(*turns(4, format), user("And?", format))

    assert context.summary and not context.omitted


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        (
            "This model's maximum context length is 4096 tokens. However, you "
            "requested 9000 tokens (8000 in the messages, 1000 in the "
            "completion).",
            3_096,
        ),
        (
            "This model's maximum context length is 4096 tokens. However, your "
            "request has 8000 input tokens.",
            4_096,
        ),
        (
            "This model's maximum context length is 4096 tokens. However, your "
            "request has 8000 input tokens plus 500 'max_tokens'.",
            3_596,
        ),
        (
            "The decoder prompt (length 8000) is longer than the maximum model length of 4096.",
            4_096,
        ),
        (
            "request (8000 tokens) exceeds the available context size (4096 "
            "tokens), try increasing it",
            4_096,
        ),
        ("Requested tokens (8000) exceed context window of 4096", 4_096),
        (
            "Input tokens exceed the configured limit of 4,096 tokens. Your "
            "messages resulted in 8,000 tokens.",
            4_096,
        ),
        ("input length and `max_tokens` exceed context limit: 8000 + 1000 > 4096", 3_096),
        (
            "Prompt contains 8000 tokens, too large for model with 4096 maximum context length",
            4_096,
        ),
    ],
)
async def test_a_servers_own_figures_set_the_limit(holding, words, limit):
    session = await holding(turns(220))

    assert await session.recover(await refusal(Failure(400, words), await session.prepare()))

    [event] = await session.events(after=440)
    assert isinstance(event, Refusal) and event.tokens == int(0.9 * limit)
    assert (await session.prepare()).tokens.total < limit


async def test_litellms_exception_is_recognised(holding, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    import litellm

    session = await holding([*turns(50), user("And?")])
    before = await session.prepare()
    with (
        Provider(OVERFLOW) as provider,
        pytest.raises(litellm.ContextWindowExceededError) as raised,
    ):
        litellm.completion(
            "openai/gpt-4o", before.messages, api_base=f"{provider.url}/v1", api_key="test"
        )

    assert await session.recover(raised.value)
    assert len((await session.prepare()).messages) < len(before.messages)


async def test_other_errors_change_nothing(holding, format):
    session = await holding([*turns(5, format), user("And?", format)], format)
    context = await session.prepare()
    per_minute = Failure(413, "Request too large on tokens per minute (TPM): Limit 6000")

    for failure in (RATE_LIMIT, per_minute, Failure(500), Failure(400, "max_tokens is too large")):
        assert await session.recover(await refusal(failure, context)) is False
    assert (await session.prepare()).seq == context.seq
    with pytest.raises(InvalidArgument, match="exception"):
        await session.recover("prompt is too long")


async def test_the_lesson_reaches_other_processes_and_exports_and_a_wrapped_error_counts(
    target, session
):
    await session.append(*turns(200), user("And?"))
    context = await session.prepare()
    wrapped = RuntimeError("The run failed.")
    wrapped.__cause__ = await refusal(OVERFLOW, context)

    async with Store(target) as other:
        assert await (await other.session("chat")).recover(wrapped)

    async with Store(":memory:") as elsewhere:
        await elsewhere.import_sessions([Archive.of_records(await session.export())])
        for each in (session, await elsewhere.session("chat")):
            assert len((await each.prepare(model="gpt-5")).messages) < 300


async def test_without_compression_or_counting_the_next_request_is_still_smaller(holding):
    given = [user("Read."), *calls("a"), result("a", "A line of a log.\n" * 9_000)]
    session = await holding(given, compression=Compression(enabled=False))

    assert await session.recover(
        ValueError("Input is too long."), context=await session.prepare(count=False)
    )

    assert 0 < len((await session.prepare(count=False)).messages[-1]["content"]) < 80_000


async def test_a_refusal_of_too_many_bytes_names_images_and_keeps_the_text(holding):
    shots = [showing(picture(8, 8, size=300_000, mark=n)) for n in range(8)]
    session = await holding([*turns(5), *shots])

    assert await session.recover(await refusal(Failure(413, "Too large."), await session.prepare()))

    context = await session.prepare()
    assert len(context.messages) == 18 and context.messages[-1] == shots[-1]
    assert len(str(context.messages)) < 1_700_000


async def test_a_refusal_binds_neither_another_model_nor_a_raised_budget(holding):
    session = await holding([*turns(200), user("And?")], compression=Compression(enabled=False))
    error = ValueError("prompt is too long: 7000 tokens > 3000 maximum")

    await session.recover(error, context=await session.prepare(model="gpt-4o"))
    assert (await session.prepare(model="gpt-4o")).omitted
    assert not (await session.prepare(model="gpt-5")).omitted

    await session.recover(error, context=await session.prepare(budget=9_000))
    await session.append(assistant("Yes."))
    assert (await session.prepare(budget=9_000)).omitted
    assert not (await session.prepare(budget=20_000)).omitted


async def test_a_refusal_never_makes_a_request_impossible(holding):
    session = await holding([user("Hi")])

    await session.recover(ValueError("prompt is too long: 215000 tokens > 200000 maximum"))

    assert (await session.prepare()).request() == {"messages": [user("Hi")]}
