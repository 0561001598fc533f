"""The filter that keeps one long run within a budget."""

import pytest
from agents import RunConfig, function_tool
from pydantic import BaseModel, Field

from sessions import ContextTooLarge, compile_budget
from sessions.integrations.openai_agents import AgentsSession, within_budget
from tests.integrations.agents_script import calls, says, scripted, sent, user, words
from tests.integrations.test_agents_runner import ask_about, run

LONG = "Mind the gap between the train and the platform. " * 100


@function_tool
def read(page: int, lines: int = 20) -> str:
    return f"Page {page} has invoice INV-{7000 + page}.\n" + "Nothing else of note here.\n" * lines


def budget(tokens, **options):
    return {"run_config": RunConfig(call_model_input_filter=within_budget(tokens, **options))}


async def tokens_of(items):
    return (await compile_budget(items, budget=10**9, format="responses")).tokens.total


@pytest.mark.parametrize("streamed", [False, True])
async def test_every_request_of_a_long_run_fits_and_every_item_is_stored(store, streamed):
    session = AgentsSession("chat", store)
    await ask_about("48213", session)
    steps = [calls("read", page=page) for page in range(12)]
    agent = scripted(*steps, says("Done."), tools=[read], instructions="Be exact.")

    options = budget(1_200, reserve_for_output=200)
    await run(agent, "List the invoices.", session, streamed, max_turns=20, **options)

    for page, items in enumerate(sent(agent)[1:]):
        assert await tokens_of(items) <= 1_000
        assert user("List the invoices.") in items and f"INV-{7000 + page}" in items[-1]["output"]
    assert "[Summary" in items[0]["content"] and "48213" in words(items)
    assert "Be exact." not in words(items)
    assert agent.model.last_call.system_instructions == "Be exact."
    stored = await session.get_items(limit=100)
    assert len(stored) == 4 + 26 and "[Summary" not in words(stored)


async def test_a_result_larger_than_the_budget_is_clipped_for_the_model_only(store):
    session = AgentsSession("chat", store)
    agent = scripted(calls("read", page=1, lines=5_000), says("Done."), tools=[read])

    await run(agent, "Read it.", session, **budget(1_000))

    assert await tokens_of(sent(agent)[1]) <= 1_000 and "INV-7001" in sent(agent)[1][-1]["output"]
    assert words(await session.get_items(limit=2)).count("Nothing else") == 5_000


async def test_system_messages_in_the_input_stay_beside_the_instructions():
    rule = {"role": "developer", "content": "Answer in French."}
    agent = scripted(says("Oui."), instructions="Be exact.")
    await run(agent, [rule, user(LONG), user("Yes?")], None, **budget(400, strategy="drop-oldest"))
    assert sent(agent) == [[rule, user("Yes?")]]


async def test_a_request_that_fits_is_untouched_even_if_the_provider_holds_its_calls():
    agent = scripted(says("Thanks."))
    result = {"type": "function_call_output", "call_id": "c1", "output": "Leeds"}
    await run(agent, [result], None, previous_response_id="resp_1", **budget(1_000))
    assert agent.model.last_call.input == [result]


class Answer(BaseModel):
    text: str = Field(description=LONG)


@pytest.mark.parametrize(
    "large",
    [
        {"instructions": LONG},
        {"tools": [function_tool(lambda: "", name_override="f", description_override=LONG)]},
        {"handoffs": [scripted(name="billing", handoff_description=LONG)]},
        {"output_type": Answer},
    ],
    ids=lambda large: next(iter(large)),
)
async def test_all_that_the_request_holds_is_counted(large):
    agent = scripted(says("Unreached."), **large)
    with pytest.raises(ContextTooLarge):
        await run(agent, "Hi.", None, **budget(500))
    assert agent.model.calls == ()
