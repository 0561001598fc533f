"""AgentsSession under the SDK's own runner."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    RunState,
    SessionSettings,
    SQLiteSession,
    function_tool,
)

from sessions import Compression, Store
from sessions.integrations.openai_agents import AgentsSession
from tests.integrations.agents_script import calls, says, scripted, sent, track, user, words
from tests.support.provider import Provider, Reply


async def run(agent, given, session, streamed=False, **options):
    if not streamed:
        return await Runner.run(agent, given, session=session, **options)
    result = Runner.run_streamed(agent, given, session=session, **options)
    async for _ in result.stream_events():
        pass
    return result


async def ask_about(order, session, streamed=False):
    agent = scripted(calls("track", order=order), says("It is on its way."))
    await run(agent, f"Where is order {order}?", session, streamed)
    return sent(agent)


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_conversation_is_compressed_survives_a_restart_and_rewinds(target, streamed):
    compression = Compression(threshold=12)
    async with Store(target, compression=compression) as store:
        session = AgentsSession("chat", store)
        for order in range(48213, 48221):
            first, second = await ask_about(str(order), session, streamed)
            assert len(first) <= 13
            assert second[-1]["output"] == f"Order {order} is in the Leeds depot."
        before_restart = await session.get_items()

    async with Store(target, compression=compression) as store:
        session = AgentsSession("chat", store)
        first, _ = await ask_about("99999", session, streamed)
        assert first == [*before_restart, user("Where is order 99999?")]
        assert first[0]["content"].startswith("[Summary") and "48213" in first[0]["content"]
        assert len(await session.get_items(limit=1_000)) == 36

        await (await session.open()).rewind(undo=8)
        first, _ = await ask_about("11111", session, streamed)
        assert first == [*(await session.get_items(limit=8))[:4], user("Where is order 11111?")]
        assert "48214" not in words(first)


@pytest.mark.parametrize("streamed", [False, True])
async def test_until_it_compresses_the_model_is_sent_what_sqlite_session_sends(store, streamed):
    steps = [[*says("Looking."), *calls("track", order="1"), *calls("track", order="2")]]
    steps += [says("Both are in Leeds."), says("You're welcome.")]
    inputs, theirs = [], SQLiteSession("chat")
    for session in AgentsSession("chat", store), theirs:
        agent = scripted(*steps)
        await run(agent, "Where are 1 and 2?", session, streamed)
        await run(agent, "Thanks.", session, streamed)
        inputs.append((sent(agent), await session.get_items()))
    theirs.close()
    assert inputs[0] == inputs[1]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("approves", [True, False])
async def test_an_approval_resumes_after_a_restart_and_a_compression(target, approves, streamed):
    refunds = []

    @function_tool(needs_approval=True)
    def refund(order: str) -> str:
        refunds.append(order)
        return "Refunded."

    agent = scripted(calls("refund", order="48213"), says("Done."), says("Bye."), tools=[refund])
    async with Store(target, compression=Compression(threshold=6)) as store:
        session = AgentsSession("chat", store)
        for order in "1", "2", "3":
            await ask_about(order, session)
        paused = (await run(agent, "Refund 48213.", session, streamed)).to_state().to_string()
        await (await session.open()).compress()

    async with Store(target, compression=Compression(threshold=6)) as store:
        session = AgentsSession("chat", store)
        state = await RunState.from_string(agent, paused)
        [asked] = state.get_interruptions()
        (state.approve if approves else state.reject)(asked)
        await run(agent, state, session, streamed)
        await run(agent, "Thanks.", session, streamed)
        kinds = [item.get("type", "user") for item in await session.get_items(limit=6)]

    assert refunds == ["48213"] * approves
    assert kinds == ["user", "function_call", "function_call_output", "message", "user", "message"]
    assert (sent(agent)[1][-1]["output"] == "Refunded.") is approves
    assert "interrupted" not in words(sent(agent))


async def test_an_approval_that_was_never_answered_is_shown_as_interrupted(store):
    @function_tool(needs_approval=True)
    def refund() -> str:
        raise AssertionError

    agent, session = (
        scripted(calls("refund"), says("OK."), tools=[refund]),
        AgentsSession("c", store),
    )
    await run(agent, "Refund it.", session)
    await run(agent, "Never mind.", session)

    assert "interrupted" in sent(agent)[1][-2]["output"]
    assert "interrupted" not in words(await session.get_items(limit=10))


async def test_a_result_given_as_the_next_input_answers_the_open_call(store):
    session, agent = AgentsSession("chat", store), scripted(says("Thanks."))
    call = {"type": "function_call", "call_id": "c1", "name": "track", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c1", "output": "Leeds"}
    await session.add_items([user("Where is it?"), call])

    await run(agent, [result], session)

    assert sent(agent) == [[user("Where is it?"), call, result]]


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_handoff_carries_the_compressed_history_to_the_next_agent(store, streamed):
    session = AgentsSession("chat", store, compression=Compression(threshold=10))
    for order in range(48213, 48218):
        await ask_about(str(order), session)
    billing = scripted(says("Billing here."), says("Bye."), name="billing")
    triage = scripted(calls("transfer_to_billing"), handoffs=[billing])

    result = await run(triage, "I was charged twice.", session, streamed)
    await run(result.last_agent, "Thanks.", session, streamed)

    handed, later = sent(billing)
    assert handed[:-2] == sent(triage)[0] and "48213" in handed[0]["content"]
    assert words(later).count("transfer_to_billing") == words(later).count("Billing here.") == 1


@pytest.mark.parametrize("model", [OpenAIResponsesModel, OpenAIChatCompletionsModel])
async def test_reasoning_stays_with_its_call_on_the_wire(store, model):
    turn = Reply(calls=[("track", {"order": "7"})], reasoning="Look."), Reply("Leeds.", (), "Say.")
    session = AgentsSession("chat", store, compression=Compression(threshold=14))
    with Provider(*turn * 6) as provider:
        async with provider.openai() as client:
            agent = Agent(name="support", model=model("gpt-5", client), tools=[track])
            for number in range(6):
                await run(agent, f"Where is order {number}?", session)

    assert [request.violations for request in provider.requests] == [[]] * 12
    assert "[Summary" in words(provider.requests[-1].body)
    if model is OpenAIResponsesModel:
        *_, reasoning, call, _ = provider.requests[-1].body["input"]
        assert reasoning["encrypted_content"] and call["type"] == "function_call"
        assert words(provider.requests[-2].body).count("encrypted_content") >= 2


async def test_a_budget_compresses_the_history_that_a_run_starts_from(store):
    session = AgentsSession("chat", store, budget=300)
    for order in range(48213, 48233):
        first, _ = await ask_about(str(order), session)
    assert len(first) < 25 and first[0]["content"].startswith("[Summary")


async def test_a_limit_in_the_settings_gives_the_raw_tail(store):
    session = AgentsSession("chat", store, session_settings={"limit": 4})
    for order in "1", "2", "3":
        first, _ = await ask_about(order, session)
    assert first[0] == user("Where is order 2?") and len(first) == 5

    agent = scripted(says("OK."))
    await run(agent, "Hi.", session, run_config=RunConfig(session_settings=SessionSettings(0)))
    assert sent(agent) == [[user("Hi.")]]


def test_run_sync_works_with_a_store_made_outside_any_loop(tmp_path):
    store = Store(tmp_path / "chat.db")
    session, agent = AgentsSession("chat", store), scripted(says("Hello."), says("Again."))
    for text in "Hi.", "Hi again.":
        with ThreadPoolExecutor(1) as thread:  # each has an event loop of its own
            thread.submit(Runner.run_sync, agent, text, session=session).result()
    asyncio.run(store.close())
    assert len(sent(agent)[1]) == 3
