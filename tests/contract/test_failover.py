"""An adapter that keeps running while the database goes back in time serves only what it holds."""

import pytest
from google.adk.sessions.base_session_service import GetSessionConfig

from sessions import Store
from sessions.integrations.adk import SessionService
from tests.contract.secret_agents import AGENTS
from tests.integrations.adk_script import KEYS, event
from tests.production.test_failover import primary, setback  # noqa: F401 - fixtures


@pytest.mark.parametrize("count", [1, 2, 3], ids=["fewer", "as many", "more"])
async def test_adks_caches_serve_no_event_or_state_that_was_lost(setback, count):  # noqa: F811
    async def add(service, word, times):
        added = [event(word, delta={"word": word}) for _ in range(times)]
        await service.append_events(await service.get_session(**KEYS), added)

    async def reads(service):
        recent = GetSessionConfig(num_recent_events=1)
        found = [await service.get_session(**KEYS, config=each) for each in (None, recent)]
        found += (await service.list_sessions(app_name="depot")).sessions
        return [session.model_dump() for session in found]

    url, steps = setback
    async with Store(url) as ours, Store(url) as theirs:
        running = SessionService(ours)
        await running.create_session(**KEYS)
        await add(running, "old", 50)
        next(steps)
        await add(running, "apple", 2)
        assert "apple" in str(await reads(running))
        next(steps)

        await add(SessionService(theirs), "lemon", count)
        await SessionService(theirs).list_sessions(app_name="depot")

        found = await reads(running)
        assert "apple" not in str(found) and found == await reads(SessionService(theirs))


async def test_no_runner_sends_the_model_a_turn_that_was_lost(setback):  # noqa: F811
    url, steps = setback
    async with Store(url) as ours, Store(url) as theirs:
        running = [kind(ours.scoped(kind.__name__)) for kind in AGENTS]
        for agent in running:
            for _ in range(6):
                await agent.turn()
        kept = [len(agent.secrets) for agent in running]
        next(steps)
        for agent in running:
            await agent.turn()
            await agent.reads()
        next(steps)

        for agent, count in zip(running, kept, strict=True):
            lost, other = agent.secrets[count:], type(agent)(theirs.scoped(type(agent).__name__))
            other.secrets = ["unused"] * 500  # so that its own differ
            await other.turn()
            agent.requests.clear()
            await agent.turn()

            sent = str([agent.requests, await agent.reads()])
            assert other.secrets[-1] in sent and not any(secret in sent for secret in lost)
