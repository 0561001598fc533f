"""Calls that wait for an approval, when messages around them are redacted."""

from copy import deepcopy

import pytest
from pydantic_ai.conversation_store import ConversationConflict

from tests.contract.secret_agents import PydanticAI


@pytest.fixture
async def agent(store):
    agent = PydanticAI(store)
    await agent.turn()
    agent.waiting = await agent.ask()
    agent.session = await store.session("chat")
    *_, agent.call, agent.result = await agent.session.history()
    agent.card = agent.waiting.approvals[0].args["card"]
    return agent


async def waiting(agent):
    return (await agent.conversations.load("chat")).deferred_tool_requests


async def branch(agent, **where):
    revision = (await agent.conversations.read_record("chat")).revision
    return await agent.conversations.branch("chat", **where, expected_revision=revision)


async def test_redacting_a_waiting_call_leaves_no_copy_and_the_conversation_goes_on(agent):
    assert [message.seq for message in await agent.session.find(agent.card)] == [agent.call.seq]

    await agent.session.redact(agent.call.seq)

    assert agent.card not in str(await agent.session.export())
    assert await waiting(agent) is None
    assert (await agent.session.message(agent.result.seq)).text == agent.result.text
    await agent.turn()
    assert "interrupted" in agent.requests[-1] and agent.card not in agent.requests[-1]
    assert len(await agent.session.find(agent.result.text)) == 1


async def test_a_branch_that_was_left_keeps_its_approval_but_no_copy_of_the_call(agent):
    head = (await agent.conversations.read_record("chat")).head_id
    await branch(agent, at=0)
    await agent.turn()
    assert (await branch(agent, from_entry=head)).deferred_tool_requests == agent.waiting
    assert await waiting(agent) == agent.waiting
    await branch(agent, at=0)

    await agent.session.redact(agent.call.seq)

    assert agent.card not in str([await agent.session.export(), await agent.reads()])


async def test_requests_that_change_after_their_call_was_saved_are_erased_with_it(agent):
    conversation = await agent.conversations.load("chat")
    changed = conversation.deferred_tool_requests = deepcopy(agent.waiting)
    changed.metadata[changed.approvals[0].tool_call_id]["checked"] = agent.card
    await agent.conversations.save(conversation)
    assert await waiting(agent) == changed

    await agent.session.redact(agent.call.seq)

    assert agent.card not in str(await agent.session.export())


async def test_redacting_the_other_tools_result_spares_the_approval(agent):
    await agent.session.redact(agent.result.seq)

    assert await waiting(agent) == agent.waiting
    await agent.approve(agent.waiting)
    assert await waiting(agent) is None


async def test_a_copy_that_was_loaded_before_an_erasure_cannot_bring_the_text_back(agent):
    held = await agent.conversations.load("chat")
    await agent.session.redact(agent.call.seq)

    with pytest.raises(ConversationConflict):
        await agent.conversations.save(held)
    await agent.conversations.save(await agent.conversations.load("chat"))


async def test_redacting_a_conversation_reaches_its_fork_which_outlives_it(store):
    agent = PydanticAI(store)
    await agent.turn()
    secret = agent.secrets[0]
    await agent.conversations.fork("chat", new_conversation_id="copy")
    assert secret in str(await agent.conversations.load("copy"))

    session = await store.session("chat")
    for message in await session.find(secret):
        await session.redact(message.seq)
    await store.delete_session("chat", forks="keep")

    left = str(await agent.conversations.load("copy"))
    assert secret not in left and agent.secrets[-1] in left
