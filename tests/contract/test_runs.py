"""What holds of a run in every framework: long runs, failure, restart, sub-agents and owners."""

from contextlib import suppress
from itertools import pairwise, takewhile

import pytest
from google.adk.agents import ParallelAgent

from sessions import Compression, Estimate, SessionNotFound, Store
from tests.contract.frameworks import (
    FRAMEWORKS,
    Adk,
    LangChain,
    OpenAIAgents,
    PydanticAI,
    page_text,
)

TOO_LONG = "This model's maximum context length is 2000 tokens."


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return request.param


def cacheable_share(requests):
    """Of all input, the characters in whole messages that begin the request before too."""
    pairs = (zip(before, after, strict=False) for before, after in pairwise(requests))
    same = (takewhile(lambda pair: pair[0] == pair[1], each) for each in pairs)
    return sum(len(text) for each in same for text, _ in each) / len(
        "".join(map("".join, requests))
    )


async def test_a_long_run_uses_the_applications_compressor_and_keeps_the_prompt_cache(
    tmp_path, framework, record_property
):
    summaries = []

    def compressor(messages):
        summaries.append(f"Our summary number {len(summaries)}.")
        return summaries[-1]

    settings = Compression(threshold=1_000, compressor=compressor)
    async with Store(tmp_path / "chat.db", compression=settings) as store:
        agent = framework(store, budget=20_000)
        await agent.say("List the invoices.", *([page] for page in range(100)), "Done.")

        session = await agent.session()
        assert 1 < len(summaries) <= len(await session.checkpoints()) < 10
        assert len(await session.history()) == 202
        assert summaries[-1] in str(agent.requests[-1])
        assert await session.sent((await session.history())[-1].seq)
    for page, request in enumerate(agent.requests[1:]):
        assert f"INV-{7000 + page}" in request[-1] and "List the invoices." in str(request)
    most_pages = max(str(request).count("Line 20 ") for request in agent.requests)
    assert most_pages * Estimate().count(page_text(50)) <= 20_000
    record_property("cacheable", share := cacheable_share(agent.requests))
    assert share >= 0.9


async def test_the_steps_before_a_providers_failure_are_there_after_a_restart(store, framework):
    with pytest.raises(Exception, match="Overloaded"):
        await framework(store).say(
            "Read.", *([n] for n in range(30)), ConnectionError("Overloaded")
        )

    await (later := framework(store)).say("Go on.")

    assert [str(later.requests).count(f"INV-{7000 + n}") for n in range(30)] == [1] * 30
    assert len(await later.said()) == 33


async def test_the_steps_before_a_tools_failure_are_there_after_a_restart(store, framework):
    async def fail_on_the_third(page):
        if page == 2:
            raise OSError("The disk is full.")
        return page_text(page)

    agent = framework(store)
    agent.during_tool = fail_on_the_third
    with pytest.raises(Exception, match="disk is full"):
        await agent.say("Read.", [0], [1], [2])

    await (later := framework(store)).say("Go on.")

    assert "INV-7000" in str(later.requests) and "INV-7001" in str(later.requests)


async def test_a_request_that_is_refused_as_too_long_is_retried_and_later_ones_fit(
    store, framework
):
    agent = framework(store)
    await agent.say("Read.", *([n] for n in range(8)), RuntimeError(TOO_LONG), [8], "Done.")
    await (later := framework(store)).say("And?")

    refused, *accepted = map(str, [*agent.requests[8:], *later.requests])
    assert len(accepted) == 3 and all(len(each) < 0.7 * len(refused) for each in accepted)


async def test_parallel_calls_are_each_stored_once(store, framework):
    await (agent := framework(store)).say("Read.", [1, 2, 3], "Done.")

    for invoice in ("INV-7001", "INV-7002", "INV-7003"):
        assert len(await (await agent.session()).find(invoice)) == 1
        assert str(agent.requests[-1]).count(invoice) == 1


async def test_a_sub_agent_and_its_caller_see_nothing_of_each_other(store, framework):
    agent, helper = framework(store, budget=9_000), framework(store, budget=9_000, chat="helper")

    async def delegate(_):
        await helper.say("Read.", [5], "The helper's own conclusion.")
        return "Delegated."

    await agent.say("Business of the caller.")
    agent.during_tool = delegate
    await agent.say("Read.", [1], "Done.")

    assert "of the caller" not in str(helper.requests) and len(helper.requests) == 2
    assert "of the caller" in str(agent.requests[-1]) and "Delegated." in str(agent.requests[-1])
    assert "INV-7005" not in str([agent.requests, await agent.said()])


async def test_another_user_cannot_read_or_continue_a_session(store, framework):
    await (agent := framework(store)).say("Private business.")

    other = framework(store, user="bob")
    with suppress(SessionNotFound):  # in ADK, each user has ids of their own
        await other.say("What was that?")

    assert "Private" not in str(other.requests)
    assert await agent.said() == ["Private business.", "Fine."]
    assert (await agent.session()).user_id == "ada"


async def test_a_run_under_way_stops_sending_a_result_that_is_redacted(store, framework):
    agent = framework(store)

    async def redact_the_first(page):
        for message in await (await agent.session()).find("INV-7000") if page else ():
            await (await agent.session()).redact(message.seq)
        return page_text(page)

    agent.during_tool = redact_the_first
    await agent.say("Read.", [0], [1], "Done.")

    assert "INV-7000" in str(agent.requests[1]) and "INV-7000" not in str(agent.requests[2])
    assert "INV-7000" not in str(await (await agent.session()).export())


@pytest.mark.parametrize("framework", [OpenAIAgents, LangChain, PydanticAI])
async def test_history_that_a_client_sends_again_is_stored_once_and_a_real_repeat_twice(
    store, framework
):
    """ADK takes one message at a time, and a graph's state is its reducer's business."""
    history = []
    for text in ("yes", "yes", "no"):
        history.append({"role": "user", "content": text})
        await (agent := framework(store)).say(list(history), "Noted.")
        history.append({"role": "assistant", "content": "Noted."})
    assert str(agent.requests).count("Noted.") == 2

    await agent.say("no", "Noted.")
    assert await agent.said() == [*(each["content"] for each in history), "no", "Noted."]


async def test_parallel_branches_stay_apart_when_they_are_compressed(tmp_path):
    async with Store(tmp_path / "chat.db", compression=Compression(threshold=12)) as store:
        left, right = Adk(store), Adk(store)
        team = ParallelAgent(name="team", sub_agents=[left.agent("left"), right.agent("right")])
        for turn in range(3):
            left.script = [*([100 + 3 * turn + n] for n in range(3)), "Left is done."]
            right.script = [*([200 + 3 * turn + n] for n in range(3)), "Right is done."]
            await left.run(f"Round {turn}.", team)

        assert await (await left.session()).checkpoints()
    for own, page, other in ((left, "INV-7100", "INV-72"), (right, "INV-7200", "INV-71")):
        assert other not in str(own.requests) and page in str(own.requests[-1])
        assert str(own.requests[-1]).count("Line 20 ") < 9
