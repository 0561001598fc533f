"""What a context keeps, what it repairs, and what it says of itself."""

import json
import threading
from copy import deepcopy
from types import SimpleNamespace

import pytest

from devkit import build
from devkit.build import assistant, calls, result, system, turns, user
from devkit.data import FORMATS
from sessions import ContextTooLarge, Summary, compile_budget
from tests.support.rules import assert_valid


def seqs(context):
    return [item.seq for item in context.items]


async def test_the_system_prompt_goes_where_each_provider_takes_it(holding):
    session = await holding([system("Be brief."), system("Be kind."), user("Hi")])
    prompt = [system("Be brief."), system("Be kind.")]

    requests = {f: (await session.context(format=f)).request() for f in FORMATS}

    assert requests == {
        "openai": {"messages": [*prompt, user("Hi")]},
        "responses": {"input": [*prompt, user("Hi")]},
        "anthropic": {"system": "Be brief.\n\nBe kind.", "messages": [user("Hi")]},
        "gemini": {
            "config": {"system_instruction": "Be brief.\n\nBe kind."},
            "contents": [user("Hi", "gemini")],
        },
    }


async def test_a_given_system_prompt_replaces_the_stored_one(holding, format):
    session = await holding([system("Stored."), user("Hi", format)], format)

    given, none = [await session.context(system_prompt=text) for text in ("Given.", "")]

    assert (given.system_prompt, none.system_prompt, none.tokens.system) == ("Given.", None, 0)
    assert "Given." in str(given.request()) and "Stored." not in str(given.request())


async def test_a_later_system_message_stays_in_place(holding, format):
    session = await holding([*turns(1), system("Now in French."), user("Hi")])

    context = await session.context(format=format)

    marked = user("[System message]\nNow in French.", format)
    assert context.messages[2] in (system("Now in French."), marked)
    assert (context.messages[2] == marked) == (format in ("anthropic", "gemini"))
    assert context.system_prompt is None


async def test_empty_messages_are_left_out_and_the_model_never_speaks_first(holding, format):
    hello, bye = assistant("Hello.", format), assistant("Bye.", format)
    empty = [user("", format), assistant(" \n", format)]
    session = await holding([*empty, hello, user("Hi", format), *empty, bye], format)

    context = await session.context()

    assert context.messages[0]["role"] == "user"
    assert context.messages[1:] == [hello, user("Hi", format), bye]
    assert (seqs(context), context.omitted) == ([None, 3, 4, 7], 0)


async def test_pending_calls_are_listed_until_their_results_come_one_by_one(holding, format):
    session = await holding([user("Go.", format), *calls("a", "b", format=format)], format)

    for waiting in (["a", "b"], ["a"], []):
        context = await session.context()
        assert_valid(format, context.request(), sending=True)
        assert [call.id for call in context.pending_calls] == waiting
        assert json.dumps(context.messages).count("interrupted") == len(waiting)
        for call in context.pending_calls[-1:]:
            assert (call.name, json.loads(call.arguments)) == ("look_up", {"city": "Oslo"})
            assert call.id in json.dumps((await session.message(call.seq)).payload)
            await session.append(result(call.id, "Sleet", format))


async def test_a_result_that_comes_too_late_or_twice_is_quoted_where_it_arrived(holding):
    late = [user("Go."), *calls("a"), user("Well?"), result("a", "Sleet")]
    twice = [*calls("b"), result("b", "Sun"), result("b", "Fog")]

    messages = (await (await holding([*late, *twice])).context()).messages

    assert [m["role"][0] for m in messages] == list("uatuuatu")
    assert messages[4]["content"].endswith("> Sleet") and messages[7]["content"].endswith("> Fog")


async def test_what_is_always_kept_stays_at_any_budget(holding):
    compaction = {"type": "compaction", "encrypted_content": "c2VhbGVk"}
    session = await holding([system("First."), user("Old")], "responses")
    await session.append(compaction, user("Hi"), system("Older."), compaction, system("Newer."))
    await session.append(user("Pinned"), pin=True)
    await session.append(*turns(2), *calls("a", format="responses"), result("a", "-", "responses"))
    await session.append(assistant("Done."))

    context = await session.context(budget=1)

    assert (seqs(context), context.omitted, context.fits) == ([1, 6, 7, 8, 11, 15], 9, False)
    assert context.originals == {seq: await session.message(seq) for seq in seqs(context)}
    with pytest.raises(ContextTooLarge, match="Raise the budget"):
        context.request()


async def test_the_oldest_steps_go_first_and_the_summary_last(holding):
    session = await holding([system("Be brief."), *turns(30)])
    await session.compress(Summary())
    context, states = await session.context(), []

    while context.fits:
        states.append((context.summary is not None, [seq for seq in seqs(context) if seq]))
        context = await session.context(budget=context.tokens.total - 1)

    assert states[-2:] == [(True, [1, 62, 60, 61]), (False, [1, 60, 61])]
    assert all(shown[2:] == list(range(shown[2], 62)) for _, shown in states[:-1])


async def test_a_summary_is_marked_user_text_where_the_first_replaced_message_stood(holding):
    session = await holding([system("Be brief.")])
    await session.append(user("Pinned"), pin=True)
    await session.append(user("My order is 48213."), *turns(30))
    checkpoint = await session.compress(Summary())

    for format in FORMATS:
        context = await session.context(format=format)
        pinned, summary = [m for m in context.messages if m["role"] != "system"][:2]
        assert (pinned, summary["role"]) == (user("Pinned", format), "user")
        assert "[Summary" in str(summary) and "48213" in str(summary)
        assert (context.system_prompt, context.summary) == ("Be brief.", checkpoint.summary)
        assert context.key_points == checkpoint.key_points != []


async def test_the_figures_add_up(holding, format):
    session = await holding([system("Be brief."), *turns(30)])
    tools = [{"name": "look_up", "description": "Finds a city's weather."}]

    context = await session.context(
        format=format, budget=1_100, reserve_for_output=200, tools=tools
    )

    tokens, shown = context.tokens, [item for item in context.items if item.seq != 1]
    assert tokens.total == tokens.system + tokens.messages + tokens.tools <= tokens.budget == 900
    assert tokens.total > 850 and tokens.system > 0 and tokens.tools > 10
    assert tokens.messages == sum(item.tokens for item in shown) + 3  # for priming the reply
    assert context.omitted == 60 - len([item for item in shown if item.seq]) > 0
    assert (context.seq, context.format) == (61, format)


async def test_changing_a_context_changes_no_later_one(holding, format):
    messages = [user("Go.", format), *calls("a", format=format), result("a", "Sleet", format)]
    session = await holding(messages, format)

    for message in (await session.context()).messages:
        for value in message.values():
            if isinstance(value, list):
                value[0].clear()
        message.clear()

    assert (await session.context()).messages == messages


async def test_a_reply_stays_behind_what_was_recalled_for_it(holding):
    session = await holding([user("My order is 48213."), *turns(30)], "anthropic")
    await session.compress(Summary())
    assert await session.recall("48213")
    before = (await session.context()).messages

    await session.append(*calls("a", format="anthropic"))

    assert (await session.context()).messages[: len(before)] == before


@pytest.mark.parametrize("results", [1, 3])
async def test_prepare_clips_a_last_step_that_is_too_large_by_itself(holding, format, results):
    ids = "abc"[:results]
    long = [result(id, f"head-{id} {'word ' * 5_000} tail-{id}", format) for id in ids]
    session = await holding([user("Go.", format), *calls(*ids, format=format), *long], format)
    assert not (await session.context(budget=1_000)).fits

    context = await session.prepare(budget=1_000)

    assert_valid(format, context.request(), strict=True, sending=True)
    assert 800 < context.tokens.total <= 1_000
    assert all(f"{end}-{id}" in str(context.messages) for id in ids for end in ("head", "tail"))
    assert context.items[-1].clipped and not context.items[0].clipped
    assert [message.payload for message in await session.history()][-results:] == long


async def test_prepare_never_clips_what_the_user_wrote(holding):
    messages = [user("word " * 2_000), *calls("a"), result("a", "word " * 2_000)]

    context = await (await holding(messages)).prepare(budget=1_000)

    assert (context.fits, context.messages) == (False, messages)


async def test_an_approval_stays_with_its_request(holding):
    asking = {"type": "mcp_approval_request", "id": "mcpr_1", "name": "pay", "arguments": "{}"}
    approval = {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True}
    session = await holding([user("Pay."), asking], "responses")

    waiting = await session.context()
    await session.append(approval)

    assert [call.id for call in waiting.pending_calls] == ["mcpr_1"]
    assert waiting.messages[-1] == approval | {"approve": False}
    assert (await session.context(budget=1)).messages == [user("Pay."), asking, approval]


@pytest.mark.parametrize("follower", [build.output("1", ""), assistant("Let me see.")])
async def test_reasoning_that_lost_its_follower_goes_with_the_ids_after_it(holding, follower):
    [call], answer = calls("a", format="responses"), result("a", "Sleet", "responses")
    reply = [build.reasoning("1"), follower, {**call, "id": "fc_1"}]

    context = await (await holding([user("Go."), *reply, answer], "responses")).context()

    assert context.messages[-2:] == [call, answer]
    assert "rs_1" not in str(context.messages)


async def test_a_deep_copy_is_equal_and_independent(holding):
    counter = SimpleNamespace(count=len, lock=threading.Lock())  # which can't be copied
    messages = [system("Be brief."), user("Hi"), *calls("a")]
    session = await holding(messages)
    compiled = await compile_budget(messages, budget=1_000, counter=counter)
    for context in (await session.context(), compiled):
        copied = deepcopy(context)
        assert (copied, copied.request()) == (context, context.request())

        copied.messages[1]["content"] = "Changed"
        copied.pending_calls.clear()

        assert context.messages[1] == user("Hi")
        assert context.pending_calls
