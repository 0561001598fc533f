"""`SessionService`, and the faster of ADK's own services for each database."""

from functools import partial

from google.adk.agents import LlmAgent
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import Content, Part

from benchmarks.adapters import QUESTIONS, REPLIES
from sessions.integrations.adk import SessionService


def said(role):
    return Content(role=role, parts=[Part(text=next(QUESTIONS if role == "user" else REPLIES))])


class Model(BaseLlm):
    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        usage = {"prompt_token_count": 0, "candidates_token_count": 0}
        yield LlmResponse(content=said("model"), usage_metadata=usage)


async def start(service, size):
    agent = LlmAgent(name="agent", model=Model())
    runner = Runner(app_name="airline", agent=agent, session_service=service)
    session = await service.create_session(app_name="airline", user_id="ada")
    events = [
        Event(author=author, invocation_id=f"turn-{turn}", content=said(role))
        for turn in range(size // 2)
        for author, role in (("user", "user"), ("agent", "model"))
    ]
    await service.append_events(session, events)

    async def run():
        keys = {"user_id": "ada", "session_id": session.id}
        async for _ in runner.run_async(**keys, new_message=said("user")):
            pass

    return run


def ours(store):
    return partial(start, SessionService(store))


async def peer(url, stack):
    if url.startswith("sqlite"):
        return partial(start, SqliteSessionService(url))
    service = DatabaseSessionService(url.replace("://", "+asyncpg://"))
    return partial(start, await stack.enter_async_context(service))
