"""SessionService beside ADK's own SQL services. Every commit reaches the disk, on both sides.

python -m benchmarks.adapter_adk [sqlite] [postgresql] [--quick] [--cpu]
"""

from functools import partial
from itertools import count

from benchmarks.side_by_side import OURS, main
from benchmarks.timing import after_restart, endless_messages

# isort: split
from google.adk.agents import LlmAgent
from google.adk.events import Event, EventActions
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import Content, Part

from sessions import Compression, Store
from sessions.integrations.adk import SessionService

OWNER = {"app_name": "airline", "user_id": "ada"}
KEYS = {**OWNER, "session_id": "chat"}
RECENT = GetSessionConfig(num_recent_events=100)


class Model(BaseLlm):
    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        usage = {"prompt_token_count": 0, "candidates_token_count": 0}
        yield LlmResponse(
            content=text_content("model", "Your flight is booked."), usage_metadata=usage
        )


def text_content(role, text):
    return Content(role=role, parts=[Part(text=text)])


def events():
    users, replies = endless_messages("user"), endless_messages("assistant")
    for turn in count():
        for author, role, texts in (("user", "user", users), ("agent", "model", replies)):
            content = text_content(role, next(texts)["content"])
            yield Event(author=author, invocation_id=f"turn-{turn}", content=content)


class Rival:
    def __init__(self, service):
        self.service, self.events = service, events()
        agent = LlmAgent(name="agent", model=Model())
        self.runner = Runner(app_name="airline", agent=agent, session_service=service)

    async def fill(self, size):
        for _ in range(20):
            await self.service.create_session(**OWNER, state={"title": "Another trip"})
        self.session = await self.service.create_session(**KEYS, state={"user:name": "Ada"})
        await self.service.append_events(self.session, [next(self.events) for _ in range(size)])

    async def append(self, **delta):
        event = next(self.events)
        event.actions = EventActions(state_delta=delta)
        await self.service.append_event(self.session, event)

    async def append_and_list(self):
        await self.append()
        await self.service.list_sessions(**OWNER)

    async def first_read(self):
        """Our service caches the events that it has read, so this uses a new one."""
        is_ours = isinstance(self.service, SessionService)
        await (SessionService(self.service.store) if is_ours else self.service).get_session(**KEYS)

    async def turn(self):
        question = text_content("user", "Book the next flight.")
        async for _ in self.runner.run_async(
            user_id="ada", session_id="chat", new_message=question
        ):
            pass


JOBS = {
    "get_session": lambda rival: rival.service.get_session(**KEYS),
    "get_session, after a restart": Rival.first_read,
    "get_session, newest 100": lambda rival: rival.service.get_session(**KEYS, config=RECENT),
    "list_sessions, 21 of them": lambda rival: rival.service.list_sessions(**OWNER),
    "append_event": Rival.append,
    "append_event, then list_sessions": Rival.append_and_list,
    "append_event with state": lambda rival: rival.append(step=1, **{"user:step": 1}),
    "A Runner's turn": Rival.turn,
    "create_session": lambda rival: rival.service.create_session(**OWNER),
}


async def measure(kind, new_url, size):
    url = new_url()
    async_url = new_url().replace("sqlite:", "sqlite+aiosqlite:").replace("ql:", "ql+asyncpg:")
    async with Store(url) as store, DatabaseSessionService(async_url) as database:
        rivals = {OURS: Rival(SessionService(store)), "DatabaseSessionService": Rival(database)}
        if kind == "sqlite":
            rivals["SqliteSessionService"] = Rival(SqliteSessionService(new_url()))
        for rival in rivals.values():
            await rival.fill(size)
        for job, work in JOBS.items():
            racing = {name: partial(work, rival) for name, rival in rivals.items()}
            if work is Rival.first_read:
                racing[OURS] = after_restart(store, racing[OURS])
            yield job, racing
        async with Store(url, compression=Compression()) as compressing:
            rivals[OURS] = Rival(SessionService(compressing))
            yield "A Runner's turn, ours compressed", {name: r.turn for name, r in rivals.items()}


if __name__ == "__main__":
    main(__doc__, measure)
