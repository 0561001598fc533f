"""The local provider that the other tests rely on, as the real SDKs see it."""

import anthropic
import openai
import pytest

from devkit.build import result, user
from tests.support.provider import OVERFLOW, RATE_LIMIT, Provider, Reply

ASK = {"model": "any", "messages": [user("Hi")]}
BUSY = Reply("Let me see.", [("look_up", {"city": "Oslo"})], "Hm, rain?", prompt_tokens=77)


async def test_an_invalid_request_is_refused_and_takes_nothing_from_the_script():
    with Provider("First.") as provider:
        create = provider.openai().chat.completions.create
        with pytest.raises(openai.BadRequestError, match="result with no call"):
            await create(model="any", messages=[result("a", "Rain")])

        assert (await create(**ASK)).choices[0].message.content == "First."
        assert [bool(request.violations) for request in provider.requests] == [True, False]


async def test_failures_arrive_as_the_sdks_own_errors():
    with Provider(OVERFLOW, RATE_LIMIT, Reply(delay=30)) as provider:
        create = provider.anthropic().messages.create
        with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
            await create(**ASK, max_tokens=9)
        with pytest.raises(anthropic.RateLimitError):
            await create(**ASK, max_tokens=9)
        with pytest.raises(anthropic.APITimeoutError):
            await create(**ASK, max_tokens=9, timeout=0.05)


async def test_a_chat_completions_stream_adds_up_to_the_reply():
    with Provider(BUSY) as provider:
        start = provider.openai().chat.completions.stream
        async with start(**ASK, stream_options={"include_usage": True}) as stream:
            reply = await stream.get_final_completion()

    message = reply.choices[0].message
    assert (message.content, reply.usage.prompt_tokens) == ("Let me see.", 77)
    assert message.tool_calls[0].function.arguments == '{"city": "Oslo"}'


async def test_an_anthropic_stream_adds_up_to_the_reply():
    with Provider(BUSY) as provider:
        async with provider.anthropic().messages.stream(**ASK, max_tokens=9) as stream:
            reply = await stream.get_final_message()

    thinking, text, call = reply.content
    assert (thinking.thinking, text.text) == ("Hm, rain?", "Let me see.")
    assert (call.input, reply.stop_reason) == ({"city": "Oslo"}, "tool_use")


async def test_responses_and_gemini_replies_parse():
    with Provider(then=BUSY) as provider:
        response = await provider.openai().responses.create(model="any", input="Hi")
        client = provider.gemini()
        generated = await client.models.generate_content(model="gemini-3-pro", contents="Hi")

    assert [item.type for item in response.output] == ["reasoning", "message", "function_call"]
    assert generated.function_calls[0].args == {"city": "Oslo"}
