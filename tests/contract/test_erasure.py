"""What is erased from a second Store is gone from each adapter, its model and the file."""

import asyncio
from contextlib import suppress

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from pydantic_ai.conversation_store import ConversationConflict

from sessions import Compression, EventNotFound, SessionNotFound, Store
from tests.contract.secret_agents import AGENTS, Adk, LangChain, LangGraph, OpenAIAgents, PydanticAI

# How each framework's run ends when its session goes from under it.
GONE = SessionNotFound, SessionNotFoundError, StaleSessionError, ConversationConflict


@pytest.fixture(params=AGENTS)
async def agent(request, target):
    async with Store(target, compression=Compression(threshold=14, keep_recent=1)) as store:
        agent = request.param(store)
        for _ in range(4):
            await agent.turn()
        await agent.reads()  # fills any cache
        assert await (await store.session(agent.session_id)).checkpoints()
        yield agent


@pytest.fixture
async def eraser(target):
    async with Store(target) as store:
        yield store


@pytest.fixture
def readable(agent, tmp_path):
    """All that can be read, as one text."""

    async def read():
        found = [path.read_bytes() for path in tmp_path.iterdir()]
        for info in await agent.store.list_sessions():
            session = await agent.store.session(info.id)
            found += [info.metadata, await session.export(), (await session.context()).messages]
            found += [await session.state(), await agent.reads()]
        return str(found)

    return read


def among(secrets, text):
    return [secret for secret in secrets if secret in text]


async def redact_all(store, id, secrets):
    session = await store.session(id)
    for secret in secrets:
        for message in await session.find(secret):
            await session.redact(message.seq)


async def next_requests(agent):
    agent.requests.clear()
    await agent.turn()
    assert agent.requests
    return str(agent.requests)


async def test_redacting_what_find_returns_erases_that_secret_and_spares_others(
    agent, eraser, readable
):
    secrets, a_turn = list(agent.secrets), len(agent.secrets) // 4
    erased, spared = secrets[:a_turn] + secrets[-a_turn:], secrets[a_turn:-a_turn]
    assert among(secrets, await readable()) == secrets

    await redact_all(eraser, agent.session_id, erased)

    assert among(secrets, await readable()) == spared
    assert among(erased, await next_requests(agent) + await readable()) == []


async def test_redacting_only_the_message_that_first_held_a_secret_erases_it(
    agent, eraser, readable
):
    await agent.ask()  # and the approval is still awaited
    session, secrets = await eraser.session(agent.session_id), list(agent.secrets)
    for secret in reversed(secrets):
        for first in (await session.find(secret))[:1]:
            await session.redact(first.seq)
        assert secret not in await readable()
    assert among(secrets, await next_requests(agent)) == []


@pytest.mark.parametrize("erasure", ["redact", "clear", "delete_session", "delete_user"])
@pytest.mark.parametrize("moment", ["between runs", "inside a tool", "racing a run"])
async def test_nothing_that_was_erased_comes_back(agent, eraser, readable, erasure, moment):
    secrets = list(agent.secrets)

    async def erase():
        if erasure == "redact":
            await redact_all(eraser, agent.session_id, secrets)
        elif erasure == "clear":
            await (await eraser.session(agent.session_id)).clear()
        else:
            await getattr(eraser, erasure)("ada" if erasure == "delete_user" else agent.session_id)

    async def run():
        if erasure == "redact":
            await agent.turn()
        else:
            may_hold_old_seqs = erasure == "clear" or isinstance(agent, OpenAIAgents)
            with suppress(*GONE, *[EventNotFound] * may_hold_old_seqs):
                await agent.ask()

    if moment == "inside a tool":
        agent.during_tool = erase
        await run()
        assert agent.during_tool is None
    else:
        await asyncio.gather(erase(), *[run()] if moment == "racing a run" else [])

    agent.start_again()
    assert among(secrets, await readable()) == []
    assert among(secrets, await next_requests(agent) + await readable()) == []


@pytest.mark.parametrize("kind", [Adk, LangChain, LangGraph, PydanticAI])
async def test_a_run_under_way_stops_sending_what_is_redacted(store, eraser, kind):
    """The Agents SDK reads its history once, unless the run has the filter."""
    agent = kind(store)
    await agent.turn()
    secrets = list(agent.secrets)

    async def erase():
        await redact_all(eraser, agent.session_id, secrets)
        agent.requests.clear()

    agent.during_tool = erase
    await agent.turn()
    assert agent.requests and among(secrets, str(agent.requests[1:])) == []


async def test_clearing_an_agents_session_erases_it_and_spares_its_fork(store, tmp_path):
    agent = OpenAIAgents(store)
    await agent.turn()
    shared, session = list(agent.secrets), await agent.session.open()
    fork = await session.fork()
    await agent.turn()

    await agent.session.clear_session()

    assert await agent.reads() == ([], []) and (await session.info()).user_id == "ada"
    left = [
        await session.export(),
        await fork.export(),
        *map(type(tmp_path).read_bytes, tmp_path.iterdir()),
    ]
    assert among(agent.secrets, str(left)) == shared
    await agent.turn()
    assert len(await session.history()) == len(await fork.history())
