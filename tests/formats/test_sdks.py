"""Requests through the real SDKs, and their reply objects back into the session."""

import json

import pytest
from anthropic.types import Message as AnthropicMessage
from google.genai import types
from openai import pydantic_function_tool
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from pydantic import BaseModel

from devkit import build
from devkit.data import FORMATS, messages_of, recorded_requests
from sessions import InvalidMessage
from tests.formats.histories import IMAGES, said
from tests.support.marks import needs_data
from tests.support.provider import Provider, Reply
from tests.support.rules import assert_valid

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "look_up", "parameters": SCHEMA}
TOOLS = {
    "openai": [{"type": "function", "function": FUNCTION}],
    "responses": [{"type": "function", **FUNCTION}],
    "anthropic": [{"name": "look_up", "input_schema": SCHEMA}],
    "gemini": [types.Tool(function_declarations=[FUNCTION])],
}
CALLING = Reply("Let me see.", [("look_up", {"city": c}) for c in ("Oslo", "Rome")], "Rain?")
ANSWER = Reply('{"city": "Oslo"}', reasoning="Only one.", prompt_tokens=5_000)


class Place(BaseModel):
    city: str


def unpacked(format, reply):
    """What to append of a reply, and its usage."""
    match format:
        case "openai":
            return [reply.choices[0].message], reply.usage
        case "responses":
            return reply.output, reply.usage
        case "anthropic":
            return [reply], reply.usage
    return [reply.candidates[0].content], reply.usage_metadata


async def created(provider, format, request):
    match format:
        case "openai":
            return await provider.openai().chat.completions.create(model="any", **request)
        case "responses":
            return await provider.openai().responses.create(model="any", **request)
        case "anthropic":
            return await provider.anthropic().messages.create(model="any", max_tokens=9, **request)
    client = provider.gemini()
    return await client.models.generate_content(model="gemini-3-pro", **request)


async def streamed(provider, format, request):
    if format == "openai":
        start, usage = provider.openai().chat.completions.stream, {"include_usage": True}
        async with start(model="any", stream_options=usage, **request) as stream:
            return await stream.get_final_completion()
    async with provider.anthropic().messages.stream(model="any", max_tokens=9, **request) as stream:
        return await stream.get_final_message()


async def parsed(provider, format, request):
    tool = pydantic_function_tool(Place, name="look_up")
    request = {**request, "model": "any"}
    if format == "anthropic":
        parse = provider.anthropic().messages.parse
        return await parse(max_tokens=9, output_format=Place, **request)
    request["tools"] = [tool]
    if format == "openai":
        return await provider.openai().chat.completions.parse(response_format=Place, **request)
    return await provider.openai().responses.parse(text_format=Place, **request)


@pytest.mark.parametrize(
    ("format", "send"),
    [
        *((format, created) for format in FORMATS),
        *((format, streamed) for format in ("openai", "anthropic")),
        *((format, parsed) for format in ("openai", "responses", "anthropic")),
    ],
)
async def test_an_agent_loop_runs_on_the_sdks_own_objects(holding, format, send):
    session = await holding([build.system("Be brief."), build.user("Weather?", format)], format)
    calling = Reply("", CALLING.calls, CALLING.reasoning) if send is parsed else CALLING

    async def ask():
        context = await session.prepare(budget=9_000, tools=TOOLS[format])
        messages, usage = unpacked(format, await send(provider, format, context.request()))
        await session.append(*messages, usage=usage)

    with Provider(calling, then=ANSWER) as provider:
        await ask()
        pending = (await session.context()).pending_calls
        for call in pending:
            await session.append(build.result(call.id, f"Rain in {call.arguments}", format))
        await ask()
        await session.append(build.user("Thanks.", format))
        await ask()

    assert [json.loads(call.arguments) for call in pending] == [{"city": "Oslo"}, {"city": "Rome"}]
    sent = json.dumps(provider.requests[-1].body)
    assert (sent.count("Be brief."), sent.count("Rain in")) == (1, 2)
    assert "parsed" not in sent and "interrupted" not in sent
    if format != "openai":  # the first reply's signature went back as it came
        assert "4gc2lnbmF0dXJlIDE=" in sent
    assert (await session.context(tools=TOOLS[format])).tokens.total > 5_000


@pytest.mark.parametrize("source", FORMATS)
async def test_a_conversation_moves_from_one_provider_to_the_next(holding, source):
    session = await holding([said("user", source, [IMAGES[source]])], source)

    with Provider(then=CALLING) as provider:
        for format in (*FORMATS, source):
            context = await session.context(format=format, tools=TOOLS[format])
            reply = await created(provider, format, context.request())
            await session.append(*unpacked(format, reply)[0], format=format)
            for call in (await session.context()).pending_calls:
                await session.append(build.result(call.id, "Sleet", format), format=format)

    assert [json.dumps(each.body).count("Sleet") for each in provider.requests] == [0, 2, 4, 6, 8]


async def test_a_long_conversation_goes_through_each_sdk_whole_and_cut(holding, format, dataset):
    messages = max(dataset.conversations("airline"), key=len)
    session = await holding([*messages, build.user("Is that all?")])

    with Provider() as provider:
        for budget in (None, 2_500):
            context = await session.context(format=format, budget=budget)
            await created(provider, format, context.request(cache=True))

    whole, cut = provider.requests
    assert whole.violations == cut.violations == []
    assert cut.tokens < whole.tokens


@needs_data
async def test_recorded_replies_can_be_appended_as_sdk_objects_and_sent_on(holding, format):
    appended = 0
    for row in recorded_requests(format)[::2]:
        if not (row["first_party"] and (reply := as_sdk_object(format, row["response"]))):
            continue
        session = await holding(messages_of(format, row["request"]), format)
        messages, usage = unpacked(format, reply)

        await session.append(*messages, build.user("And then?", format), usage=usage)

        for other in FORMATS:
            assert_valid(other, (await session.context(format=other)).request(), sending=True)
        appended += 1
    assert appended > 30


def as_sdk_object(format, body):
    """None for a recording that holds no reply."""
    key = {"openai": "choices", "responses": "output", "anthropic": "content"}.get(format)
    if key:
        kinds = {"openai": ChatCompletion, "responses": Response, "anthropic": AnthropicMessage}
        return kinds[format].construct(**body) if body and body.get(key) else None
    if body and body.get("candidates") and body["candidates"][0].get("content"):
        return types.GenerateContentResponse._from_response(response=body, kwargs={})
    return None


@pytest.mark.parametrize(
    ("format", "advice"),
    [
        ("openai", r"reply\.choices\[0\]\.message"),
        ("responses", r"\*reply\.output"),
        ("gemini", r"reply\.candidates\[0\]\.content"),
    ],
)
async def test_a_whole_response_is_refused_with_what_to_append_instead(holding, format, advice):
    session = await holding([build.user("Hi", format)], format)
    with Provider() as provider:
        reply = await created(provider, format, (await session.context()).request())

    with pytest.raises(InvalidMessage, match=advice):
        await session.append(reply)
