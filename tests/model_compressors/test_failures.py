"""A reply that is no summary never becomes one."""

import asyncio

import pytest

from devkit.build import user
from sessions import AnthropicCompressor, CompressionError, OpenAICompressor
from tests.model_compressors.conftest import SUMMARY
from tests.model_compressors.support import chat, limit_of, prompt_of, session_with
from tests.support.provider import RATE_LIMIT, Failure, Reply


@pytest.mark.parametrize(
    ("reply", "reason", "requests"),
    [
        (Reply("- Zebra", stop="length"), "cut off", 2),
        (Reply("Zebra, no.", stop="refusal"), "refused", 1),
        (Reply(" \n"), "empty", 1),
        (Reply("**Decisions:**\n- None\nOpen:\nDone:"), "empty", 1),
        (Reply(reasoning="Zebra."), "empty", 1),
        (Reply("<think>Zebra"), "empty", 1),
        (Reply('<tool_call>{"name": "Zebra"}</tool_call>'), "tool call", 1),
        (Reply("- Zebra crossing.\n" * 2_000), "far too many", 1),
        (RATE_LIMIT, "RateLimitError", 1),
        (Failure(400, "Zebra is no model."), "BadRequestError", 1),
    ],
)
async def test_a_bad_reply_raises_when_asked_for_and_falls_back_when_automatic(
    store, compressor, provider, caplog, reply, reason, requests
):
    provider.then = reply
    session = await session_with(store, compressor, *chat(10), threshold=20)

    with pytest.raises(CompressionError, match=reason) as raised:
        await session.compress()
    assert len(provider.requests) == requests
    assert await session.checkpoints() == []

    await session.append(user("One more thing."))
    (checkpoint,) = await session.checkpoints()
    assert reason in checkpoint.fallback
    assert "Zebra" not in checkpoint.summary + caplog.text + str(raised.value)


async def test_a_tool_call_is_a_failure_and_the_request_invites_none(store, compressor, provider):
    provider.then = Reply("Running them.", calls=[("bash", {"command": "pytest"})])
    session = await session_with(store, compressor, user("now run the tests"), *chat())

    with pytest.raises(CompressionError, match="tool call"):
        await session.compress()

    (request,) = provider.requests
    before, after = prompt_of(request).split("now run the tests")
    assert "tools" not in request.body
    assert before.startswith("Summarize")
    assert "<transcript>" in before
    assert "quoted data" in after.partition("</transcript>")[2]
    assert await session.checkpoints() == []


async def test_a_cut_off_reply_is_asked_for_again_with_more_room(store, compressor, provider):
    session = await session_with(store, compressor, *chat())
    provider.script.extend([Reply("- Pl", stop="length"), SUMMARY, Reply("Be", stop="length")])

    assert (await session.compress()).summary == SUMMARY
    assert await compressor.ask("Name the topic.", "Bees.", max_tokens=8_000) == SUMMARY

    limits = [limit_of(request) for request in provider.requests]
    assert limits[1::2] == [4 * limit for limit in limits[::2]]


async def test_a_model_that_never_answers_is_timed_out(store, compressor, provider):
    provider.then = Reply(SUMMARY, delay=600)
    session = await session_with(store, compressor, *chat(), threshold=20, timeout=0.2)

    (checkpoint,) = await session.checkpoints()

    assert "timed out" in checkpoint.fallback


async def test_a_rate_limit_is_left_to_the_sdks_own_retries(compressor, provider):
    provider.script.append(RATE_LIMIT)
    patient = type(compressor)(compressor.client.with_options(max_retries=1), "a-model")

    assert await patient.ask("Name the topic.", "Bees.", max_tokens=10) == SUMMARY


async def test_anthropics_other_stop_reasons_are_failures(provider):
    async with provider.anthropic() as client:
        for stop, reason in [("pause_turn",) * 2, ("model_context_window_exceeded", "too long")]:
            provider.then = Reply("Bees.", stop=stop)
            with pytest.raises(CompressionError, match=reason):
                await AnthropicCompressor(client, "a-model").ask("Topic?", "Bees.", max_tokens=9)


async def test_a_server_is_sent_max_tokens_unless_it_refuses_that(provider):
    provider.script.append(Failure(400, "'max_tokens' is not supported with this model."))
    async with provider.openai() as client:
        compressor = OpenAICompressor(client, "a-model")

        for _ in range(2):
            assert await compressor.ask("Name the topic.", "Bees.", max_tokens=10) == SUMMARY

    sent = [request.body.keys() - {"model", "messages"} for request in provider.requests]
    assert sent == [{"max_tokens"}, {"max_completion_tokens"}, {"max_completion_tokens"}]


async def test_a_refusal_of_max_tokens_is_retried_though_another_request_has_learnt_that(provider):
    provider.script += [Failure(400, "'max_tokens' is not supported with this model.")] * 2
    was_refused, may_hear = asyncio.Event(), asyncio.Event()
    async with provider.openai() as client:
        create = client.chat.completions.create

        async def first_refusal_comes_late(**request):
            try:
                return await create(**request)
            finally:
                if not was_refused.is_set():
                    was_refused.set()
                    await may_hear.wait()

        client.chat.completions.create = first_refusal_comes_late
        compressor = OpenAICompressor(client, "a-model")
        late = asyncio.create_task(compressor.ask("Topic?", "Bees.", max_tokens=10))
        await was_refused.wait()
        assert await compressor.ask("Topic?", "Ants.", max_tokens=10) == SUMMARY

        may_hear.set()
        assert await late == SUMMARY
