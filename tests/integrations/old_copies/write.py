"""Wrote the exports beside it. It must be run with release 0.1 installed, so they never change."""

import asyncio
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pydantic_ai as pai
from google.adk.events import Event, EventActions
from google.adk.events.event_actions import EventCompaction
from google.genai.types import Content, FunctionCall, Part
from pydantic_ai.models.function import FunctionModel

from sessions import Store
from sessions.integrations.adk import SessionService
from sessions.integrations.pydantic_ai import SessionConversationStore, SessionHistory


async def write_pydantic_ai(store):
    def model(messages, info):
        card = f"CARD-{messages[-1].parts[-1].content}"
        calls = [pai.ToolCallPart("track", {}), pai.ToolCallPart("pay", {"card": card})]
        return pai.ModelResponse(calls)

    def track() -> str:
        return "It is in Leeds."

    def pay(card: str) -> str:
        raise pai.ApprovalRequired({"card": card})

    agent = pai.Agent(
        FunctionModel(model),
        tools=[track, pay],
        output_type=[str, pai.DeferredToolRequests],
        capabilities=[SessionHistory(store)],
    )
    conversations = SessionConversationStore(store)
    await agent.run("LEFT", conversation_id="chat")
    revision = (await conversations.read_record("chat")).revision
    await conversations.branch("chat", at=0, expected_revision=revision)
    await agent.run("WAITING", conversation_id="chat")


async def write_adk(store):
    def event(invocation, role=None, part=None, **actions):
        content = role and Content(role=role, parts=[part])
        author = "clerk" if role == "model" else "user"
        return Event(
            invocation_id=invocation,
            author=author,
            content=content,
            actions=EventActions(**actions),
        )

    text = Content(role="model", parts=[Part(text="The user gave CODE-SAID.")])
    summary = EventCompaction(start_timestamp=0, end_timestamp=1, compacted_content=text)
    call = {"id": "c1", "name": "pay", "args": {"card": "CARD-CONFIRMED"}}
    asked = FunctionCall(name="adk_request_confirmation", args={"originalFunctionCall": call})
    service = SessionService(store)
    session = await service.create_session(app_name="depot", user_id="ada", session_id="chat")
    for each in (
        event("a", "user", Part(text="CODE-SAID")),
        event("a", compaction=summary),
        event("b", "user", Part(text="Pay."), state_delta={"card": "VALUE-RESTORED"}),
        event("b", "model", Part(function_call=call)),
        event("b", "model", Part(function_call=asked)),
        event("c", "user", Part(text="Change it."), state_delta={"card": "other"}),
        event("d", rewind_before_invocation_id="c", state_delta={"card": "VALUE-RESTORED"}),
    ):
        await service.append_event(session, each)
    await service.list_sessions(app_name="depot")  # which copies the state into the metadata


async def main(database):
    async with Store(database) as store:
        await write_pydantic_ai(store)
        await write_adk(store)
    for name, id in ("pydantic_ai", "chat"), ("adk", "depot/ada/chat"):
        file = Path(__file__).with_name(f"{name}.jsonl")
        export = ["export", id, "--full", "--db", database, "--output", file]
        subprocess.run([sys.executable, "-m", "sessions", *export], check=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder) / "old.db"))
