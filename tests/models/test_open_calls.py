"""Hosted calls that span replies, and calls whose results come later."""

import pytest

from devkit.build import assistant, calls, output, reasoning, result, text, turns, user
from sessions import Archive, Store, Truncate, compile_budget
from tests.support.rules import assert_valid

SEARCH = {
    "type": "server_tool_use",
    "id": "srvtoolu_1",
    "name": "web_search",
    "input": {"query": "q"},
}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
CALL = calls("a", format="anthropic")[0]["content"][0]
MIXED = [
    {"role": "assistant", "content": [SEARCH, CALL]},
    result("a", "Sleet", "anthropic"),
    {"role": "assistant", "content": [FOUND, text("Sleet, they say.")]},
]
CALLER = {"caller": {"type": "program", "caller_id": "p"}}
PROGRAM = [
    reasoning("1"),
    {"type": "program", "id": "prog_1", "call_id": "p", "code": "run()", "fingerprint": "f"},
    *(
        {**message, **CALLER}
        for id in "abc"
        for message in (*calls(id, format="responses"), result(id, "Sleet", "responses"))
    ),
    {"type": "program_output", "id": "po_1", "call_id": "p", "result": "3", "status": "completed"},
    output("1", "Three."),
]
SPANNING = [("anthropic", MIXED), ("responses", PROGRAM)]


def running(id, words, status="running"):
    return {
        "role": "user",
        "content": [{**result(id, words, "anthropic")["content"][0], "status": status}],
    }


@pytest.mark.parametrize(("format", "step"), SPANNING)
async def test_a_hosted_call_and_its_result_in_a_later_reply_are_one_step(holding, format, step):
    given = [user("Go."), *step, *turns(2)]
    session = await holding(given, format)
    whole = await session.context()
    assert whole.messages == given

    for budget in range(60, whole.tokens.total, 3):
        context = await session.context(budget=budget)
        assert sum(message in context.messages for message in step) in (0, len(step))
        assert (
            await compile_budget(given, budget=budget, format=format)
        ).messages == context.messages


@pytest.mark.parametrize(("format", "step"), SPANNING)
async def test_it_stays_open_while_it_goes_on_and_is_closed_once_interrupted(holding, format, step):
    begun = [user("Go."), *step[: 2 if format == "anthropic" else 4]]
    session = await holding(begun, format)
    assert (await session.context()).messages == begun

    await session.append(user("Never mind."))

    context = await session.context()
    assert context.messages[: len(begun)] == begun and len(context.messages) == len(begun) + 2
    assert_valid(format, context.request(), sending=True)


@pytest.mark.parametrize(("format", "step"), SPANNING)
async def test_it_stays_valid_whichever_of_its_messages_is_erased(holding, format, step):
    for seq in range(2, len(step) + 2):
        session = await holding([user("Go."), *step, user("And?")], format)
        await session.redact(seq)
        assert_valid(format, (await session.context()).request(), sending=True)


@pytest.mark.parametrize(
    ("format", "given", "window"),
    [
        ("anthropic", MIXED, [[1], [2, 3], [4]]),
        ("responses", PROGRAM, [[1], [2, 3, 4, 5], [6, 7], [8, 9], [10, 11]]),
        (
            "responses",
            [
                {"type": "configuration_update", "reasoning": {"effort": "low"}},
                *calls("a", format="responses"),
                result("a", "Sleet", "responses"),
            ],
            [[1], [2, 3, 4]],
        ),
    ],
)
async def test_a_checkpoint_that_lists_steps_as_the_first_release_did_gives_valid_requests(
    holding, format, given, window
):
    records = await (await holding([user("Go."), *given], format)).export()
    figures = {"strategy": "Truncate", "tokens_before": 9, "tokens_after": 5, "messages_removed": 0}
    time, seq = records[-1]["created_at"], len(records)
    records.append(
        {"seq": seq, "kind": "checkpoint", "created_at": time, "window": window, **figures}
    )
    records[0]["events"] = seq

    async with Store(":memory:") as store:
        [info] = await store.import_sessions([Archive.of_records(records)])
        session = await store.session(info.id)
        await session.append(user("And?"))
        for target in ("openai", "responses", "anthropic", "gemini"):
            context = await session.context(format=target)
            assert_valid(target, context.request(), sending=True)
            assert "Sleet" in str(context.messages)


LATE = [
    (
        "anthropic",
        [*calls("a", format="anthropic"), running("a", "Started")],
        running("a", "Built", "completed"),
    ),
    (
        "responses",
        [{**calls("a", format="responses")[0], "async": True}],
        result("a", "Built", "responses"),
    ),
]


@pytest.mark.parametrize(("format", "begun", "late"), LATE)
async def test_a_result_that_comes_turns_later_is_sent_as_its_provider_defines(
    holding, format, begun, late
):
    given = [user("Build."), *begun, assistant("It runs."), *turns(2)]
    session = await holding(given, format)
    assert (await session.context()).messages == given

    await session.append(late)

    whole = await session.context()
    assert whole.messages == [*given, late]
    for budget in range(80, whole.tokens.total, 5):
        context = await session.context(budget=budget)
        assert_valid(format, context.request(), sending=True)
        assert "Built" in str(context.messages[-1])
    await session.compress(Truncate(keep=2))
    assert_valid(format, (await session.context()).request(), sending=True)


@pytest.mark.parametrize(("format", "begun", "late"), LATE)
async def test_elsewhere_it_is_neither_interrupted_nor_an_orphan(holding, format, begun, late):
    session = await holding(
        [user("Build."), *begun, assistant("It runs."), *turns(1), late], format
    )

    for target in {"openai", "responses", "anthropic", "gemini"} - {format}:
        context = await session.context(format=target)
        assert_valid(target, context.request(), strict=True, sending=True)
        shown = str(context.messages)
        assert "Built" in shown and "interrupted" not in shown and "without its call" not in shown
