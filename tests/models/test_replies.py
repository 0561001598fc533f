"""Reasoning, speakers' names, and replies that would spoil every later request."""

import json

import pytest

from devkit.build import assistant, calls, output, reasoning, result, text, thinking, turns, user
from sessions import Model, Truncate, parse_message, recall_tools
from tests.support.rules import assert_valid

THOUGHT = "A long thought. " * 50
SIGNED = {
    "LiteLLM": {
        "reasoning_content": THOUGHT,
        "thinking_blocks": [{"type": "thinking", "thinking": THOUGHT, "signature": "c2ln"}],
    },
    "OpenRouter": {
        "reasoning_details": [
            {
                "type": "reasoning.text",
                "text": THOUGHT,
                "signature": "c2ln",
                "format": "anthropic-claude-v1",
            }
        ]
    },
    "Bedrock": {
        "content": [
            {
                "type": "reasoning_content",
                "reasoning_content": {"text": THOUGHT, "signature": "c2ln"},
            },
            text("Yes."),
        ]
    },
}


@pytest.mark.parametrize("gateway", SIGNED)
async def test_signed_reasoning_through_a_gateway_is_counted_and_stripped_once_stale(
    holding, gateway
):
    reply = {**assistant("Yes."), **SIGNED[gateway]}
    session = await holding([*turns(30), user("Go."), reply, user("And?")])
    whole = await session.context()
    assert whole.messages[-2] == reply and 200 < whole.items[-2].tokens < 300

    assert "c2ln" not in str((await session.context(budget=600)).messages)
    await session.compress(Truncate(keep=4))
    await session.append(reply)

    stale, fresh = [m for m in (await session.context()).messages if "Yes." in str(m)]
    assert "thought" not in str(stale) and fresh == reply
    assert (await session.context(model="anthropic/claude-sonnet-4.5")).messages.count(reply) == 2


async def test_geminis_reasoning_through_a_gateway_does_not_go_stale(holding):
    details = [{"type": "reasoning.encrypted", "data": "c2ln", "format": "google-gemini-v1"}]
    reply = {**assistant("Yes."), "reasoning_details": details}

    assert (await (await holding([*turns(30), reply])).context(budget=200)).messages[-1] == reply


@pytest.mark.parametrize(
    ("model", "keeps"), [("claude-sonnet-4-5", True), ("claude-opus-5-5", False), (None, False)]
)
async def test_only_models_that_bind_their_thinking_lose_it_after_a_cut(holding, model, keeps):
    asking = thinking("Hm.", calls("a", format="anthropic")[0]["content"][0])
    session = await holding(
        [*turns(30), user("Go."), asking, result("a", "Sleet", "anthropic")], "anthropic"
    )

    context = await session.context(model=model, budget=300)

    assert context.omitted and (asking in context.messages) == keeps
    assert context.has_stale_thinking(62) != keeps


async def test_a_model_that_refuses_reasoning_gets_the_reply_without_it_or_its_ids(holding):
    session = await holding(
        [user("Go."), reasoning("1"), output("1", "Yes."), user("And?")], "responses"
    )

    assert "rs_1" in str((await session.context(model="gpt-5")).messages)
    shown = str((await session.context(model="gpt-4.1")).messages)
    assert "Yes." in shown and "rs_1" not in shown and "msg_1" not in shown


async def test_a_model_that_needs_reasoning_gets_some_beside_every_call(holding):
    own = {**calls("b")[0], "reasoning_content": "Mine."}
    session = await holding([user("Go."), *calls("a"), result("a", "x"), own, result("b", "y")])

    messages = (await session.context(model="deepseek-reasoner")).messages

    assert messages[1]["reasoning_content"] and messages[3] == own
    assert "reasoning_content" not in (await session.message(2)).payload
    assert "Mine." not in str(
        (await session.context(model=Model("ours", reasoning="refused"))).messages
    )


@pytest.mark.parametrize(
    "arguments", ['{"city": "Os', "", "[1]", "null", '{"a": NaN}', '{"a":1}{"a":2}']
)
@pytest.mark.parametrize("source", ["openai", "responses"])
async def test_arguments_that_are_no_json_object_are_wrapped(holding, format, source, arguments):
    [asking] = calls("a", format=source)
    (asking["tool_calls"][0]["function"] if source == "openai" else asking)["arguments"] = arguments
    session = await holding([user("Go."), asking, result("a", "Bad call", source)], source)

    context = await session.context(format=format)

    assert_valid(format, context.request(), strict=True)
    [call] = parse_message(context.messages[1], format).calls
    assert json.loads(call.arguments) == ({"input": arguments} if arguments else {})
    assert (await session.message(2)).payload == asking


@pytest.mark.parametrize("name", ["multi_tool_use.parallel", "look up<|channel|>", "x" * 300])
async def test_a_made_up_tool_name_and_a_doubled_id_are_mended(holding, name):
    [asking] = json.loads(json.dumps(calls("a", "a")).replace("look_up", name))
    answer = {**result("a", "No such tool"), "name": name}
    session = await holding([user("Go."), asking, answer, answer])

    context = await session.context()

    assert_valid("openai", context.request())
    assert name not in str(context.messages) and str(context.messages).count("No such tool") == 2


async def test_what_a_model_wrote_before_it_fell_back_is_not_sent_or_answered(holding):
    [call] = calls("a", format="anthropic")[0]["content"]
    fallback = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
    session = await holding(
        [user("Go."), thinking("Hm.", text("Well,"), call, fallback, text("no."))], "anthropic"
    )

    context = await session.context()

    assert context.messages[1]["content"] == [text("Well,"), fallback, text("no.")]
    assert not context.pending_calls


async def test_a_reply_does_not_end_in_thinking_and_a_failure_is_not_empty(holding):
    cut_off = {"role": "assistant", "content": [text("So"), *thinking("Hm.")["content"]]}
    failed = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "a", "is_error": True}],
    }
    given = [user("Go."), *calls("a", format="anthropic"), failed, cut_off, user("And?")]

    context = await (await holding(given, "anthropic")).context()

    assert_valid("anthropic", context.request())
    assert context.messages[3]["content"] == [text("So")]


async def test_fields_that_only_an_output_has_are_not_sent_back(holding):
    compaction = {"type": "compaction", "id": "c", "encrypted_content": "x", "created_by": "me"}

    assert (
        "created_by" not in (await (await holding([compaction], "responses")).context()).messages[0]
    )


async def test_a_json_schema_in_a_gemini_result_is_sent_as_text(holding):
    answer = result("a", {"$ref": "#/defs/x"}, "gemini")
    session = await holding([user("Go.", "gemini"), *calls("a", format="gemini"), answer], "gemini")

    [part] = (await session.context()).messages[2]["parts"]

    assert part["functionResponse"]["response"] == {"output": '{"$ref":"#/defs/x"}'}


@pytest.mark.parametrize(
    "target",
    [
        {"format": "responses"},
        {"format": "anthropic"},
        {"format": "gemini"},
        {"model": "gemini/gemini-2.5-pro"},
    ],
)
async def test_where_a_name_would_vanish_it_stands_before_the_text(holding, target):
    given = [
        {**user("Tea."), "name": "Ada"},
        {**assistant("No."), "name": "Bot"},
        {**user("Gin."), "name": "Bo\n[x]"},
    ]
    session = await holding(given)

    shown = str((await session.context(**target)).messages)

    assert "Ada: Tea." in shown and "Bot: No." in shown and "Bo [x]: Gin." in shown
    assert (await session.context(model="gpt-5")).messages == [*given[:2], user("Bo [x]: Gin.")]


@pytest.mark.parametrize(
    "other", [{"system_prompt": "Be kind."}, {"tools": recall_tools()}, {"budget": 200}]
)
async def test_thinking_from_a_request_with_another_prefix_is_stripped(holding, other):
    session = await holding(turns(20), "anthropic")
    for n, options in enumerate(({}, other, {})):
        await session.append(user("And?"))
        context = await session.context(**options)
        assert "thought-" not in str(context.messages)
        await session.append(thinking(f"thought-{n}", text("Yes.")), context=context)
        assert n or "thought-0" in str((await session.context()).messages)

    shown = str((await session.context()).messages)

    assert [f"thought-{n}" in shown for n in range(3)] == [False, False, True]


async def test_a_spoken_reply_goes_to_a_model_without_audio_as_its_transcript(holding):
    spoken = {"role": "assistant", "audio": {"id": "audio_1", "transcript": "Hello."}}
    session = await holding([user("Hi"), spoken])

    assert (await session.context(model="gpt-5")).messages[1] == assistant("Hello.")
    assert (await session.context(model="gpt-audio")).messages[1]["audio"] == {"id": "audio_1"}
