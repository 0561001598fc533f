"""An ADK agent with a scripted model, under ADK's own runner."""

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.events import Event, EventActions
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.tools import ToolContext
from google.genai.types import Content, FunctionCall, Part

KEYS = {"app_name": "depot", "user_id": "ada", "session_id": "chat"}


class Model(BaseLlm):
    """Calls `track` once for each parcel that the user names, then says that it is done."""

    model: str = "scripted"
    requests: list = []  # noqa: RUF012 - pydantic copies it
    waiting: list = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        contents = llm_request.contents
        self.requests.append([each.model_dump(mode="json", exclude_none=True) for each in contents])
        if text := contents[-1].parts[0].text:
            self.waiting = [word for word in text.split() if word.startswith("P-")]
        if self.waiting:
            call = FunctionCall(name="track", args={"parcel": self.waiting.pop(0)})
            part = Part(function_call=call, thought_signature=b"\xff signed")
        else:
            part = Part(text=f"Done, in request {len(self.requests)}.")
            if stream:
                yield LlmResponse(content=said("Do", "model"), partial=True)
        yield LlmResponse(content=Content(role="model", parts=[part]))


def track(parcel: str, tool_context: ToolContext) -> dict:
    """Find a parcel."""
    tool_context.state["last"] = parcel
    scans = 400 if parcel.endswith("long") else 1
    return {"route": " ".join(f"{parcel} was scanned at gate {n}." for n in range(scans))}


class Chat:
    def __init__(self, service, *, agent=None, compaction=None, **options):
        self.service, self.model = service, Model()
        agent = agent or LlmAgent(name="clerk", model=self.model, tools=[track], **options)
        app = App(name="depot", root_agent=agent, events_compaction_config=compaction)
        self.runner = Runner(app=app, session_service=service, auto_create_session=True)

    async def say(self, text, **options):
        """The invocation's id."""
        run = self.runner.run_async(
            user_id="ada", session_id="chat", new_message=said(text), **options
        )
        return [event async for event in run][-1].invocation_id

    async def rewind(self, invocation):
        await self.runner.rewind_async(
            user_id="ada", session_id="chat", rewind_before_invocation_id=invocation
        )

    @property
    def sent(self):
        return self.model.requests[-1]


def said(text, role="user"):
    return Content(role=role, parts=[Part(text=text)])


def event(text=None, *, delta=None, **fields):
    fields = {"author": "user", "actions": EventActions(state_delta=delta or {}), **fields}
    return Event(**{"content": text and said(text), **fields})
