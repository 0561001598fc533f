"""Anthropic's signed thinking and its prompt cache."""

import json

import pytest

from devkit.build import calls, result, system, text, thinking, turns, user
from sessions import Truncate
from tests.support.rules import assert_valid

MARKER = {"type": "ephemeral"}
TOOLS = [{"name": "look_up", "input_schema": {"type": "object"}}]


def thoughtful(*numbers):
    return [
        message
        for n in numbers
        for message in (user("word " * 50), thinking(f"thought-{n}", text("word " * 50)))
    ]


def thoughts(context):
    assert_valid("anthropic", context.request(), strict=True)
    blocks = [b for m in context.messages if isinstance(m["content"], list) for b in m["content"]]
    return [block.get("thinking") for block in blocks if "thinking" in block["type"]]


async def test_thinking_from_before_a_checkpoint_is_stripped_and_later_thinking_stays(holding):
    session = await holding(thoughtful(1, 2, 3), "anthropic")
    assert thoughts(await session.context()) == ["thought-1", "thought-2", "thought-3"]

    checkpoint = await session.compress(Truncate(keep=4))
    await session.append(*thoughtful(4))

    assert thoughts(await session.context()) == ["thought-4"]
    assert len(thoughts(await session.context(keep_reasoning=True))) == 3
    await session.rewind(checkpoint.before)
    assert (await session.context()).messages == thoughtful(1, 2, 3)


async def test_all_thinking_is_stripped_while_the_budget_omits_anything(holding):
    hidden = {"type": "redacted_thinking", "data": "c2VhbGVk"}
    loop = thinking("thought-3", hidden, *calls("a", format="anthropic")[0]["content"])
    messages = [*thoughtful(1, 2), user("Go."), loop, result("a", "Sleet", "anthropic")]
    session = await holding(messages, "anthropic")
    whole = (await session.context()).tokens.total

    cut = await session.context(budget=whole - 100)
    kept = await session.context(budget=whole - 100, keep_reasoning=True)

    assert (await session.context(budget=whole)).messages == messages
    assert cut.omitted > 0 and thoughts(cut) == []
    assert thoughts(kept) == ["thought-2", "thought-3", None]


async def test_thinking_that_led_to_nothing_or_was_never_signed_is_left_out(holding):
    unsigned = thinking("Cut short", text("Hi"))
    unsigned["content"][0]["signature"] = ""
    session = await holding([user("A"), unsigned, user("B"), thinking("Alone")], "anthropic")

    context = await session.context()

    assert context.messages == [
        user("A"),
        {"role": "assistant", "content": [text("Hi")]},
        user("B"),
    ]


def marked(request):
    places = [("system", request.get("system", [])), ("tools", request.get("tools", []))]
    places += enumerate(message["content"] for message in request["messages"])
    return [place for place, blocks in places if "cache_control" in json.dumps(blocks)]


async def test_cache_marks_the_prompt_the_last_requests_end_and_this_ones(holding):
    session = await holding([system("Be brief."), *turns(3), user("So?")], "anthropic")
    context = await session.context(tools=TOOLS)

    request = context.request(cache=True)

    assert_valid("anthropic", request, strict=True)
    assert marked(request) == ["system", 4, 6]
    assert request["messages"][6]["content"] == [{**text("So?"), "cache_control": MARKER}]
    assert marked(context.request()) == []
    unprompted = await session.context(tools=TOOLS, system_prompt="")
    assert marked(unprompted.request(cache=True)) == ["tools", 4, 6]


async def test_markers_that_were_appended_never_pass_the_limit_of_four(holding):
    hour = {**text("Hi"), "cache_control": {**MARKER, "ttl": "1h"}}
    turn = [{"role": "user", "content": [hour]}, thinking("Hm.", text("Hello."))]
    messages = [{"role": "system", "content": [hour]}, *turn * 6]
    context = await (await holding(messages, "anthropic")).context()

    assert marked(context.request()) == ["system", 6, 8, 10]
    moved = context.request(cache=True)
    assert marked(moved) == ["system", 10, 11]
    assert json.dumps(moved).count('"ttl": "1h"') == 3
    assert_valid("anthropic", moved)
    assert context.messages == messages[1:]


@pytest.mark.parametrize("format", ["openai", "responses", "gemini"])
async def test_cache_changes_nothing_where_the_cache_is_automatic(holding, format):
    context = await (await holding([system("Be brief."), *turns(2)])).context(format=format)

    assert context.request(cache=True) == context.request()
